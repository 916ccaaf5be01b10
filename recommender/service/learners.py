"""Keeps a learner for each target in step with its log."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Mapping

from recommender.araida import Learner, Method, Snapshot
from recommender.bases.guard import Guard
from recommender.config import Settings
from recommender.documents import Target
from recommender.encoders.loading import Encoders
from recommender.heads import Committee, Ridge
from recommender.service.outcomes import Outcomes
from recommender.service.wrapping import Wrapping
from recommender.store.log import Log
from recommender.store.snapshots import load_snapshot, save_snapshot
from recommender.tasks import task_for
from recommender.tasks.spaces import TaskSpaces

logger = logging.getLogger(__name__)

# Past either, the learners used least lately are dropped. They come back from the log and their snapshots.
_MOST_BYTES, _MOST_LEARNERS = 800 * 1024**2, 200


class Follower:
    """A learner that follows one target of one log."""

    def __init__(self, log: Log, target: Target, settings: Settings, encoders: Encoders, guard: Guard | None) -> None:
        self.log, self.target, self.settings = log, target, settings
        self.task = task_for(target)
        self.base = Wrapping(guard, log, self.task) if guard else None
        method = Method(settings, Committee() if target.kind in ("span", "token") else Ridge(), self.base)
        self.spaces = TaskSpaces(self.task, encoders, settings.encoder)
        self.learner = Learner(method, self.spaces, self.task.labels)
        if self.base:
            self.base.learner = self.learner
        self.outcomes = Outcomes(self.learner)
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        self._position, self._restored = 0, False
        self.passed_on = -1  # The position up to which the wrapped base has been given the decisions.

    @property
    def position(self) -> int:
        return self._position

    def catch_up(self) -> None:
        """Learn every change that the log has committed, whichever process wrote it."""
        with self._lock:
            for change in self.log.changes(after=self._position):
                examples = self.task.examples(change.key, change.entry)
                self.outcomes.note(self.learner.learn(change.key, examples, position=change.position))
                self._position = change.position
            if not self._restored:
                self._restore()
                self._restored = True

    def fit(self) -> None:
        """Refit if that is called for."""
        with self._fitting:
            if self.learner.needs_fit and (snapshot := self.learner.fit()):
                save_snapshot(self.log, self.target.name, snapshot.header.position, snapshot.to_bytes())

    def _restore(self) -> None:
        if (body := load_snapshot(self.log, self.target.name)) is None:
            return
        try:
            snapshot = Snapshot.from_bytes(body)
        except ValueError:
            logger.warning("A snapshot of log %d is damaged. It will be rebuilt from the labels.", self.log.id)
        else:
            self.learner.restore(snapshot)


class Learners:
    def __init__(self, recommenders: Mapping[str, Settings], encoders: Encoders) -> None:
        self._recommenders, self._encoders = recommenders, encoders
        self.guards = {name: Guard(settings.base) for name, settings in recommenders.items() if settings.base}
        self._lock = threading.Lock()
        self._followers: OrderedDict[tuple[int, str], Follower] = OrderedDict()

    def get(self, log: Log, target: Target) -> Follower:
        """An up-to-date follower. A target that has changed gets a new one, which reads the log again."""
        key = log.id, target.name
        with self._lock:
            follower = self._followers.pop(key, None)
            if follower is None or follower.target != target:
                name = log.endpoint.recommender
                follower = Follower(log, target, self._recommenders[name], self._encoders, self.guards.get(name))
            while self._followers and self._is_full():
                self._followers.popitem(last=False)
            self._followers[key] = follower
        follower.catch_up()
        return follower

    def _is_full(self) -> bool:
        held = sum(follower.learner.bytes for follower in self._followers.values())
        return held > _MOST_BYTES or len(self._followers) >= _MOST_LEARNERS
