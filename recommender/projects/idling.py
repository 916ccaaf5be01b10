"""Tells idle-time work and fits when they may run."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recommender.domain.idle import GIVE_WAY

# A platform's calls for one suggestion follow each other within this time.
_QUIET_SECONDS = 0.05
# A fit earns its pauses by running, so under a steady stream of requests it still gets a fifth of the time.
_LONGEST_PAUSE_SECONDS, _PAUSE_PER_SECOND = 1.0, 4


class StoppedError(Exception):
    """Ends idle-time work because the process is ending."""


class Idling:
    """Counts the cores that urgent work needs. Idle-time work runs while it leaves `spare` ones."""

    def __init__(self, spare: int) -> None:
        self._changed, self._spare = threading.Condition(), spare
        self._taken, self._free_at, self._is_stopped = 0, 0.0, False
        self._requests = 0

    @contextmanager
    def urgent(self, *, is_fit: bool = False) -> Iterator[None]:
        """A request takes one core, and a fit all that idle-time work would."""
        cores = self._spare if is_fit else 1
        with self._changed:
            self._taken += cores
            self._requests += not is_fit
        try:
            yield
        finally:
            with self._changed:
                if self._taken >= self._spare:
                    self._free_at = time.monotonic() + _QUIET_SECONDS
                self._taken -= cores
                self._requests -= not is_fit
                self._changed.notify_all()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Make the caller's work wait for urgent work, wherever it calls `give_way`."""
        with GIVE_WAY.set(self._wait):
            yield

    @contextmanager
    def pausing_for_requests(self, unless: Callable[[], bool]) -> Iterator[None]:
        """Make the caller's fit wait briefly, wherever it calls `give_way`, while requests take the spare cores."""
        allowed, resumed = _LONGEST_PAUSE_SECONDS, time.monotonic()

        def pause() -> None:
            nonlocal allowed, resumed
            start = time.monotonic()
            allowed = min(allowed + _PAUSE_PER_SECOND * (start - resumed), _LONGEST_PAUSE_SECONDS)
            with self._changed:
                self._changed.wait_for(lambda: self._requests < self._spare or unless(), allowed)
            resumed = time.monotonic()
            allowed -= resumed - start

        with GIVE_WAY.set(pause):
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
