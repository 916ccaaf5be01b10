"""Tells idle-time work when it may run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from recommender.domain.idle import GIVE_WAY

# A platform's calls for one suggestion follow each other within this time.
_QUIET_SECONDS = 0.05


class StoppedError(Exception):
    """Ends idle-time work because the process is ending."""


class Idling:
    """Counts the cores that urgent work needs. Idle-time work runs while it leaves `spare` ones."""

    def __init__(self, spare: int) -> None:
        self._changed, self._spare = threading.Condition(), spare
        self._taken, self._free_at, self._is_stopped = 0, 0.0, False

    @contextmanager
    def urgent(self, *, is_fit: bool = False) -> Iterator[None]:
        """A request takes one core, and a fit all that idle-time work would."""
        cores = self._spare if is_fit else 1
        with self._changed:
            self._taken += cores
        try:
            yield
        finally:
            with self._changed:
                if self._taken >= self._spare:
                    self._free_at = time.monotonic() + _QUIET_SECONDS
                self._taken -= cores
                self._changed.notify_all()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Make the caller's work wait for urgent work, wherever it calls `give_way`."""
        with GIVE_WAY.set(self._wait):
            yield

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def _wait(self) -> None:
        with self._changed:
            while not self._is_stopped:
                if self._taken >= self._spare:
                    self._changed.wait()
                elif (left := self._free_at - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    return
        raise StoppedError
