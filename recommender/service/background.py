"""One thread for the work that no reply waits for."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from recommender.errors import RecommenderError

logger = logging.getLogger(__name__)

# A job waits for a pause in the requests for it, so that the suggestion that follows a label gets the processor
# first, and a burst of labels makes one fit.
_PAUSE_SECONDS, _LONGEST_DELAY_SECONDS = 0.2, 2.0


@dataclass
class _Job:
    step: Callable[[], bool]
    owner: str
    latest: float
    due: float


class Background:
    """Runs each job's `step` until it returns True, taking turns, so that a long job cannot starve the others.

    Nothing here needs to survive a restart: the log shows what is left to fit.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: dict[Hashable, _Job] = {}
        self._last_turns: dict[str, float] = {}
        self._running: Hashable | None = None
        self._stopped, self._awaited = False, 0
        self._thread = threading.Thread(target=self._work, name="background", daemon=True)
        self._thread.start()

    def submit(self, key: Hashable, step: Callable[[], bool], owner: str = "") -> None:
        """Jobs with one key merge while they wait. Owners take turns, however many jobs each has."""
        now = time.monotonic()
        with self._changed:
            latest = self._jobs[key].latest if key in self._jobs else now + _LONGEST_DELAY_SECONDS
            self._jobs[key] = _Job(step, owner, latest, min(now + _PAUSE_SECONDS, latest))
            self._changed.notify()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """While someone waits for a suggestion, no job starts that has not had its longest delay."""
        with self._changed:
            self._awaited += 1
        try:
            yield
        finally:
            with self._changed:
                self._awaited -= 1
                self._changed.notify()

    def busy_with(self) -> list[Hashable]:
        """The keys of the jobs that wait or run."""
        with self._changed:
            return [*self._jobs, *([] if self._running is None else [self._running])]

    def stop(self, patience: float | None = None) -> None:
        """Waits for the current step, because torch aborts a process that ends under it."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join(patience)

    def _work(self) -> None:
        while taken := self._take():
            key, job = taken
            done, start = True, time.monotonic()
            try:
                done = job.step()
            except RecommenderError as error:
                logger.error("%s", error)
            except Exception:
                logger.exception("Background work failed. It is tried again at the project's next request.")
            with self._changed:
                self._running = None
                if not done:
                    # A step that ends at once is waiting for another process.
                    again = max(time.monotonic(), start + _PAUSE_SECONDS / 2)
                    self._jobs.setdefault(key, _Job(job.step, job.owner, again, again))
                self._last_turns[job.owner] = start

    def _take(self) -> tuple[Hashable, _Job] | None:
        with self._changed:
            while not self._stopped:
                starts = {key: job.latest if self._awaited else job.due for key, job in self._jobs.items()}
                now = time.monotonic()
                if due := [key for key, start in starts.items() if start <= now]:
                    key = self._running = min(
                        due, key=lambda k: (self._last_turns.get(self._jobs[k].owner, 0), starts[k])
                    )
                    return key, self._jobs.pop(key)
                self._changed.wait(min(starts.values()) - now if starts else None)
        return None
