"""Runs the work that no reply waits for: fits, teaching bases, encoding ahead, strong models, and syncing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING

from loky import cpu_count

from recommender.domain.idle import give_way
from recommender.domain.units import Unit
from recommender.errors import EncoderError
from recommender.projects.background import Background
from recommender.projects.idling import Idling, StoppedError
from recommender.projects.improving import awaits_training, improve_when_idle
from recommender.store.log import Endpoint, Log
from recommender.store.notes import noting_errors
from recommender.suggesting.learners import Learners
from recommender.suggesting.online import OnlineLearner

if TYPE_CHECKING:
    from recommender.projects.jobs import JobQueue

_TURN_SECONDS, _POLL_SECONDS = 3.0, 0.3
# A smaller fit takes less time than handing it to a worker.
_HEAVY_DECISIONS = 200
# A fit of this many takes a second or two.
QUICK_DECISIONS = 3000
SYNC_THREADS = 16


class Scheduler:
    """Owns the background threads.

    With `jobs`, heavy fits, strong models and all syncing go to worker processes. Unless it `is_serving`, platforms are
    left alone, and a strong model is trained only on request.
    """

    def __init__(self, learners: Learners, jobs: JobQueue | None, *, is_serving: bool) -> None:
        self._learners, self._jobs, self._is_serving = learners, jobs, is_serving
        # One workspace's long fit must not hold up another's, but each further fit at once may take a gigabyte.
        # Every fit starts among the quick ones, and moves on if it turns out to be large.
        self._quick_fits, self._fits = Background(threads=2), Background(threads=2)
        # A base may take minutes to learn, which must not hold up our own fits or another base.
        self._teachers = {name: Background(threads=4) for name in learners.bases}
        # A platform that hangs takes only its own two threads.
        self._syncs = Background(threads=SYNC_THREADS, per_owner=2) if is_serving else None
        self._idle, self._ahead, self.idling = Background(), Background(), Idling(max(cpu_count() // 2, 1))
        self.urgent = self.idling.urgent
        # For the figures that the dashboard shows, and for the slow work that someone has started there.
        self._figures, self.errands = Background(threads=4), Background(threads=8, per_owner=2)

    @property
    def backlog(self) -> int:
        return sum(len(one.busy_with()) for one in (self._quick_fits, self._fits, *self._teachers.values()))

    @contextmanager
    def holding_back_fits(self) -> Iterator[None]:
        with self._quick_fits.holding_back(), self._fits.holding_back():
            yield

    def is_learning(self, endpoint: Endpoint) -> bool:
        # Each hands work on to the next before its own ends, so looking in that order finds it.
        teacher, fits = self._teachers.get(endpoint.recommender), [self._quick_fits, self._fits]
        queues = [*fits, teacher, *fits] if teacher else fits
        return any(isinstance(key, Log) and key.endpoint == endpoint for one in queues for key in one.busy_with())

    def is_improving(self, endpoint: Endpoint) -> bool:
        return any(isinstance(key, Log) and key.endpoint == endpoint for key in self._idle.busy_with())

    def fit(self, log: Log) -> None:
        """Teach a wrapped base and fit every learner of a log, on the caller's thread."""
        self._teach(log)
        while not self._fit_step(log):
            time.sleep(0.02)

    def fit_later(self, log: Log) -> None:
        self._quick_fits.submit(log, lambda: self._quick_step(log), log.endpoint.workspace)

    def improve_later(self, online: OnlineLearner) -> None:
        """In a server, see to it that a strong model which is due gets trained in idle time."""
        if self._is_serving:
            self.improve_here_later(online)

    def improve_here_later(self, online: OnlineLearner) -> None:
        if awaits_training(online):
            self._idle.submit(online.log, lambda: self._improve_step(online.log), online.log.endpoint.workspace)

    def teach_later(self, online: OnlineLearner) -> None:
        """Pass the decisions that a wrapped base lacks on to it, and then fit again if it has said anything new."""

        def step() -> bool:
            if self._teach(online.log):
                self.fit_later(online.log)
            return True

        if online.base and online.taught_position != online.position:
            endpoint = online.log.endpoint
            self._teachers[endpoint.recommender].submit(online.log, step, endpoint.workspace)

    def encode_later(self, online: OnlineLearner, portions: Iterator[list[Unit]]) -> None:
        """Fill the cache of vectors, so that the next request for these units is answered in full."""
        if not (first := next(portions, None)) or not online.learner.space_for(first):
            return
        remaining = chain([first], portions)

        def step() -> bool:
            with self.urgent(is_fit=True):
                online.learner.encode(some := next(remaining, []))
            return not some

        self._fits.submit(("encode", online.log.id, first[-1].key), step, online.log.endpoint.workspace)

    def encode_when_idle(self, log: Log, target: str, groups: Iterator[list[Unit]], name: str) -> None:
        """In a server, fill the cache of vectors one group at a time, so that a request waits for one at most."""

        def step() -> bool:
            online, end = self._learners.current(log, target), time.monotonic() + _TURN_SECONDS
            if online is None or online.lacks_encoder():
                return online is None or bool(online.spaces.failure)
            # Until there is a label, it is not settled which encoder suits the project.
            with suppress(StoppedError), self.idling.giving_way():
                while online.learner.decisions and (units := next(groups, None)):
                    give_way()
                    online.learner.encode(units)
                    if time.monotonic() > end:
                        return False
            return True

        if self._is_serving:
            self._ahead.submit((log.id, target, name), step, log.endpoint.workspace)

    def work_out_later(self, name: str, log: Log, work: Callable[[], None]) -> None:
        """Work out some of a project's figures, unless that is under way already."""

        def step() -> bool:
            work()
            return True

        if (name, log) not in self._figures.busy_with():
            self._figures.submit((name, log), step, log.endpoint.workspace)

    def sync_later(self, log: Log, sync: Callable[[], bool], *, in_full: bool, owner: str) -> None:
        """Run `sync` until it returns True, or have a worker do the same. Projects of one `owner` take turns."""

        def step() -> bool:
            if self._jobs:
                self._jobs.ask_for_sync(log.id, in_full)
            return bool(self._jobs) or sync()

        if self._syncs:
            self._syncs.submit((log.id, in_full), step, owner)

    def close(self) -> None:
        self.idling.stop()
        for background in filter(None, (self._figures, self.errands, self._syncs, self._idle, self._ahead)):
            background.stop(patience=10)
        for teacher in self._teachers.values():
            teacher.stop(patience=5)
        self._quick_fits.stop()
        self._fits.stop()
        if self._jobs:
            self._jobs.close()

    def _teach(self, log: Log) -> bool:
        """Return whether a wrapped base has said something that calls for a fit."""
        learners = (self._learners.get(log, target) for target in self._learners.suggested_targets(log))
        return sum(online.teach_base() for online in learners) > 0

    def _quick_step(self, log: Log) -> bool:
        """Fit a small log's learners, or hand a large one on, for when more changes have gathered."""
        with noting_errors(log):
            learners = [self._learners.get(log, target) for target in self._learners.suggested_targets(log)]
        if all(online.learner.decisions <= QUICK_DECISIONS for online in learners):
            return self._fit_step(log)
        for online in learners:
            self.teach_later(online)
        after, longest = min((online.patience for online in learners if online.learner.needs_fit), default=(0, 0))
        self._fits.submit(log, lambda: self._fit_step(log), log.endpoint.workspace, after=after, longest=longest)
        return True

    def _fit_step(self, log: Log) -> bool:
        """Work on a log's learners for one turn. Return whether all of them are fitted."""
        with noting_errors(log), self.urgent(is_fit=True):
            for target in self._learners.suggested_targets(log):
                online = self._learners.get(log, target)
                self.teach_later(online)
                if not online.learner.update_memory(until=time.monotonic() + _TURN_SECONDS, newest_first=False):
                    return False
                is_heavy = online.learner.decisions >= _HEAVY_DECISIONS and online.learner.needs_fit
                if self._jobs and is_heavy and not online.spaces.missing:
                    self._jobs.ask_for_fit(online)
                    return False
                with self.idling.pausing_for_requests(unless=online.is_awaited.is_set):
                    if not online.fit():
                        return False
                if failure := online.spaces.failure:
                    raise EncoderError(failure)
                self._learners.measure(online)
                self.improve_later(online)
        return True

    def _improve_step(self, log: Log) -> bool:
        """Train one of a log's strong models. Return whether none was due."""
        log = log.reopened()
        learners = (self._learners.get(log, target) for target in self._learners.suggested_targets(log))
        if (online := next(filter(awaits_training, learners), None)) is None:
            return True
        if self._jobs:
            self._jobs.ask_to_improve(online)
        if self._jobs or not improve_when_idle(self._learners, online, self.idling):
            time.sleep(_POLL_SECONDS)
        return False
