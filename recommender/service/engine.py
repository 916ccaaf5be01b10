"""What the routes of both platforms share: the database, the learners and their background work."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain

from sqlalchemy.exc import SQLAlchemyError

from recommender.config import Config
from recommender.documents import Target
from recommender.encoders.loading import Encoders
from recommender.errors import RecommenderError
from recommender.service.background import Background
from recommender.service.learners import Follower, Learners
from recommender.store.database import Database
from recommender.store.directory import logs_where, unfitted_logs
from recommender.store.log import Endpoint, Log
from recommender.store.notes import BASE_STATE, LAST_ERROR
from recommender.store.pool import Pool
from recommender.store.targets import define_targets, targets_of
from recommender.tasks.writing import is_answered
from recommender.units import Space, Unit

_TURN_SECONDS = 3.0
# A smaller fit takes less time than handing it to a worker.
_HEAVY_DECISIONS = 200
# The latest entries show what people use a text field for.
_TELLING_ENTRIES = 30


class Engine:
    """`encoders` gives those of a workspace. The server sets the two hooks.

    `hand_over` asks a worker process for a fit. `tend` asks for a linked project's platform to be brought up to date,
    with or without reading all of it again.
    """

    def __init__(self, database: Database, config: Config, encoders: Callable[[str], Encoders]) -> None:
        self.database, self.config = database, config
        self.learners = Learners(config, encoders)
        self.settings_of = self.learners.settings_of
        self.hand_over: Callable[[Follower], None] | None = None
        self.tend: Callable[[Log, bool], None] = lambda log, in_full: None
        self._latest = lru_cache(64)(lambda log, _position: log.latest(_TELLING_ENTRIES))
        # One workspace's long fit must not hold up another's, while each fit more at once may take a gigabyte.
        self._background = Background(threads=2)
        self.giving_way = self._background.giving_way
        # A base may take minutes to learn, which must not hold up our own fits, nor another base.
        self._teachers = {name: Background(threads=4) for name in self.learners.bases}

    def resume(self) -> None:
        """Start the work that a server has before its first request."""
        for base in self.learners.bases.values():
            base.load_soon()
        for log in unfitted_logs(self.database):
            if log.endpoint.recommender in self.config.recommenders:
                self.learn_later(log)

    def pool_of(self, log: Log) -> Pool:
        return Pool(log, self.settings_of(log).experts)

    def machine_users(self, log: Log) -> set[str]:
        """An upload holds all layers, so a user who writes for one feature is no person for any other."""
        siblings = logs_where(
            self.database, workspace=log.endpoint.workspace, platform=log.endpoint.platform, project=log.project
        )
        return {
            *self.settings_of(log).machine_users,
            *(user for one in siblings for user in one.plan.get("machine_users", ())),
        }

    def define(self, log: Log, offered: Sequence[Target]) -> list[Target]:
        targets, changed = define_targets(log, offered)
        if changed:
            self.learn_later(log)
        return targets

    def suggested_targets(self, log: Log, targets: Sequence[Target] | None = None) -> list[Target]:
        """The log's targets, or those given, less the text fields that people use for comments."""
        targets = targets_of(log) if targets is None else targets
        if not any(target.optional for target in targets):
            return list(targets)
        is_told = (
            self.settings_of(log).writing not in ("auto", "none") and sum(bool(one.free_text) for one in targets) == 1
        )
        entries = self._latest(log, log.row().position)
        return [target for target in targets if not target.optional or is_told or is_answered(target, targets, entries)]

    def learn_later(self, log: Log) -> None:
        self._background.submit(log, lambda: self._learn(log), log.endpoint.workspace)

    def learn_now(self, log: Log) -> None:
        """What `learn_later` does, on the caller's thread."""
        self._teach(log)
        while not self._learn(log):
            time.sleep(0.02)

    def encode_later(self, log: Log, space: Space, first: list[Unit], rest: Iterator[list[Unit]]) -> None:
        """Fill the cache, so that the next request for these units is answered in full."""
        remaining = chain([first], rest)

        def step() -> bool:
            some = next(remaining, [])
            space.vectors(some)
            return not some

        self._background.submit(("encode", log.id, first[-1].key), step, log.endpoint.workspace)

    def pass_on(self, follower: Follower) -> None:
        """Have a wrapped base follow the decisions that it lacks."""
        if follower.base and follower.passed_on != follower.position:
            log = follower.log
            self._teachers[log.endpoint.recommender].submit(
                log, lambda: self._teach_and_refit(log), log.endpoint.workspace
            )

    def is_learning(self, endpoint: Endpoint) -> bool:
        # Each of the two hands work to the other before its own ends, so one of these looks finds it.
        teacher = self._teachers.get(endpoint.recommender)
        queues = [self._background, teacher, self._background] if teacher else [self._background]
        return any(isinstance(key, Log) and key.endpoint == endpoint for one in queues for key in one.busy_with())

    @property
    def backlog(self) -> int:
        return sum(len(one.busy_with()) for one in (self._background, *self._teachers.values()))

    def close(self) -> None:
        for base in self.learners.bases.values():
            base.close()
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
        for follower in (self.learners.get(log, target) for target in self.suggested_targets(log)):
            if follower.base and follower.passed_on != (position := follower.position):
                if follower.base.follow():
                    follower.learner.outdate()
                    has_news = True
                follower.passed_on = position
                BASE_STATE.save(log, follower.base.trouble or follower.base.guard.status(with_usage=False))
        return has_news

    def _learn(self, log: Log) -> bool:
        with noting_errors(log):
            for target in self.suggested_targets(log):
                follower = self.learners.get(log, target)
                self.pass_on(follower)
                if not follower.learner.absorb(until=time.monotonic() + _TURN_SECONDS, newest_first=False):
                    return False
                if self.hand_over and follower.learner.decisions >= _HEAVY_DECISIONS and follower.learner.needs_fit:
                    self.hand_over(follower)
                    return False
                if not follower.fit():
                    return False
        return True


@contextmanager
def noting_errors(log: Log) -> Iterator[None]:
    """Keeps an error for the dashboard, and passes it on. Only our own messages are fit to be shown."""
    try:
        yield
    except Exception as error:
        with suppress(SQLAlchemyError):
            is_ours = isinstance(error, RecommenderError)
            LAST_ERROR.save(
                log, str(error) if is_ours else f"{type(error).__name__}; the server's log has the details."
            )
        raise
