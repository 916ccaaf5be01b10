"""What the routes of both platforms share: the database, the learners and their background work."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from recommender.config import Settings
from recommender.documents import Target
from recommender.encoders.loading import Encoders
from recommender.service.background import Background
from recommender.service.learners import Learners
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
        return any(isinstance(key, Log) and key.endpoint == endpoint for key in self._background.busy_with())

    def close(self) -> None:
        self._background.stop()
        self.database.close()

    def _learn(self, log: Log) -> bool:
        for target in targets_of(log):
            follower = self.learners.get(log, target)
            if not follower.learner.absorb(until=time.monotonic() + _TURN_SECONDS, newest_first=False):
                return False
            if follower.learner.needs_fit:
                follower.fit()
        return True
