"""Threads for the work that no reply waits for."""

import logging
import threading
import time
from collections import Counter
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

    Up to `threads` steps run at once, and up to `per_owner` of one owner, so that a step which hangs holds up no other
    owner. Nothing here needs to survive a restart: the log shows what is left to fit.
    """

    def __init__(self, *, threads: int = 1, per_owner: int = 1) -> None:
        self._changed = threading.Condition()
        self._jobs: dict[Hashable, _Job] = {}
        self._last_turns: dict[str, float] = {}
        self._running: dict[Hashable, str] = {}
        self._stopped, self._awaited = False, 0
        self._most_threads, self._per_owner, self._threads = threads, per_owner, list[threading.Thread]()
        self._add_thread()

    def submit(
        self,
        key: Hashable,
        step: Callable[[], bool],
        owner: str = "",
        *,
        after: float = _PAUSE_SECONDS,
        longest: float = 0,
    ) -> None:
        """Schedule a job `after` some seconds. Jobs with one key merge, and put it off for about `longest` at most.

        Owners take turns, however many jobs each has.
        """
        now = time.monotonic()
        with self._changed:
            latest = now + max(after, longest) + _LONGEST_DELAY_SECONDS
            latest = min(latest, self._jobs[key].latest) if key in self._jobs else latest
            self._jobs[key] = _Job(step, owner, latest, min(now + after, latest))
            self._changed.notify_all()

    @contextmanager
    def holding_back(self) -> Iterator[None]:
        """Hold jobs back while someone waits for a suggestion, each up to its longest delay."""
        with self._changed:
            self._awaited += 1
        try:
            yield
        finally:
            with self._changed:
                self._awaited -= 1
                self._changed.notify_all()

    def busy_with(self) -> list[Hashable]:
        """Return the keys of the jobs that wait or run."""
        with self._changed:
            return [*self._jobs, *self._running]

    def stop(self, patience: float | None = None) -> None:
        """Wait for the current steps, because torch aborts a process that ends under it."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        deadline = time.monotonic() + (patience or 0)
        for thread in self._threads:
            thread.join(patience and max(deadline - time.monotonic(), 0))

    def _add_thread(self) -> None:
        self._threads.append(threading.Thread(target=self._work, name="background", daemon=True))
        self._threads[-1].start()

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
                del self._running[key]
                if not done:
                    # A step that ends at once is waiting for another process.
                    again = max(time.monotonic(), start + _PAUSE_SECONDS / 2)
                    self._jobs.setdefault(key, _Job(job.step, job.owner, again, again))
                self._last_turns[job.owner] = start
                self._changed.notify_all()

    def _take(self) -> tuple[Hashable, _Job] | None:
        with self._changed:
            while not self._stopped:
                busy = Counter(self._running.values())
                starts = {
                    key: job.latest if self._awaited else job.due
                    for key, job in self._jobs.items()
                    if key not in self._running and busy[job.owner] < self._per_owner
                }
                now = time.monotonic()
                if due := [key for key, start in starts.items() if start <= now]:
                    key = min(due, key=lambda k: (self._last_turns.get(self._jobs[k].owner, 0), starts[k]))
                    self._running[key] = self._jobs[key].owner
                    if len(self._running) == len(self._threads) < self._most_threads:
                        self._add_thread()
                    return key, self._jobs.pop(key)
                self._changed.wait(min(starts.values()) - now if starts else None)
        return None
