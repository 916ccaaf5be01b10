"""What the routes of both platforms share: the database, the learners and their background work."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from recommender.config import Settings
from recommender.documents import Target
from recommender.encoders.loading import Encoders
from recommender.service.background import Background
from recommender.service.learners import Follower, Learners
from recommender.store.database import Database
from recommender.store.directory import unfitted_logs
from recommender.store.log import Endpoint, Log
from recommender.store.targets import define_targets, targets_of
from recommender.units import Space, Unit

_TURN_SECONDS = 3.0


class Engine:
    def __init__(self, database: Database, recommenders: Mapping[str, Settings], encoders: Encoders) -> None:
        self.database, self.recommenders = database, recommenders
        self.learners = Learners(recommenders, encoders)
        self._background = Background()
        self.giving_way = self._background.giving_way
        # A base may take minutes to learn, which must not hold up our own fits, nor another base.
        self._teachers = {name: Background() for name in self.learners.guards}
        for guard in self.learners.guards.values():
            guard.load_soon()
        for log in unfitted_logs(database):
            if log.endpoint.recommender in recommenders:
                self.learn_later(log)

    def define(self, log: Log, offered: Sequence[Target]) -> list[Target]:
        targets, changed = define_targets(log, offered)
        if changed:
            self.learn_later(log)
        return targets

    def learn_later(self, log: Log) -> None:
        self._background.submit(log, lambda: self._learn(log))

    def encode_later(self, space: Space, first: list[Unit], rest: Iterator[list[Unit]]) -> None:
        """Fill the cache, so that the next request for these units is answered in full."""
        remaining = chain([first], rest)

        def step() -> bool:
            some = next(remaining, [])
            space.vectors(some)
            return not some

        self._background.submit(("encode", space.name, first[-1].key), step)

    def is_learning(self, endpoint: Endpoint) -> bool:
        # Each of the two hands work to the other before its own ends, so one of these looks finds it.
        teacher = self._teachers.get(endpoint.recommender)
        queues = [self._background, teacher, self._background] if teacher else [self._background]
        return any(isinstance(key, Log) and key.endpoint == endpoint for one in queues for key in one.busy_with())

    def learn_now(self, log: Log) -> None:
        """What `learn_later` does, on the caller's thread."""
        self._teach(log)
        while not self._learn(log):
            pass

    def pass_on(self, follower: Follower) -> None:
        """Have a wrapped base follow the decisions that it lacks."""
        if follower.base and follower.passed_on != follower.position:
            log = follower.log
            self._teachers[log.endpoint.recommender].submit(log, lambda: self._teach_and_refit(log))

    def close(self) -> None:
        for guard in self.learners.guards.values():
            guard.close()
        for teacher in self._teachers.values():
            teacher.stop(patience=5)
        self._background.stop()
        self.database.close()

    def _teach_and_refit(self, log: Log) -> bool:
        if self._teach(log):
            self.learn_later(log)
        return True

    def _teach(self, log: Log) -> bool:
        """True if a wrapped base has said something that calls for a fit."""
        has_news = False
        for follower in (self.learners.get(log, target) for target in targets_of(log)):
            if follower.base and follower.passed_on != (position := follower.position):
                if follower.base.follow():
                    follower.learner.outdate()
                    has_news = True
                follower.passed_on = position
        return has_news

    def _learn(self, log: Log) -> bool:
        for target in targets_of(log):
            follower = self.learners.get(log, target)
            self.pass_on(follower)
            if not follower.learner.absorb(until=time.monotonic() + _TURN_SECONDS, newest_first=False):
                return False
            follower.fit()
        return True
