"""Holds the learners of all projects, within a limit on their memory."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from cachetools import LRUCache

from recommender.bases.guard import Guard, SharedBase
from recommender.config import Config, Settings
from recommender.domain.documents import Target
from recommender.domain.limits import MEGABYTE
from recommender.encoders.loading import Encoders
from recommender.store.log import Endpoint, Log
from recommender.store.targets import targets_of
from recommender.suggesting.online import OnlineLearner
from recommender.tasks.inference import is_answered

# This many of the latest entries show what people use a text field for.
_TELLING_ENTRIES = 30


class Learners:
    """A cache of learners.

    Past the limit, the learners that were used least recently are dropped. They come back from the log. `encoders`
    returns the encoders of a workspace.
    """

    def __init__(self, config: Config, encoders: Callable[[str], Encoders]) -> None:
        self._config, self._encoders = config, encoders
        self.bases = {name: [*map(SharedBase, one.bases)] for name, one in config.recommenders.items() if one.bases}
        self._latest = lru_cache(64)(lambda log, _position: log.latest(_TELLING_ENTRIES))
        self._lock, most = threading.Lock(), config.learners_megabytes * MEGABYTE
        # A learner that is larger than the whole limit is still held, but alone.
        self._held = LRUCache[tuple[Log, str], OnlineLearner](most, lambda one: min(one.learner.bytes + MEGABYTE, most))

    @property
    def bytes(self) -> float:
        return self._held.currsize

    def settings_of(self, log: Log) -> Settings:
        """Return the recommender's settings, with the project's own plan on top."""
        settings = self._config.recommenders[log.endpoint.recommender]
        return settings.changed(log.plan) if log.plan else settings

    @property
    def all_bases(self) -> list[SharedBase]:
        return [base for some in self.bases.values() for base in some]

    def guards_for(self, endpoint: Endpoint) -> list[Guard]:
        return [base.guard_for(endpoint.workspace) for base in self.bases.get(endpoint.recommender, ())]

    def suggested_targets(self, log: Log, targets: Sequence[Target] | None = None) -> list[Target]:
        """Return the log's targets, or those given, without the text fields that people use for comments."""
        targets = targets_of(log) if targets is None else targets
        if not any(target.optional for target in targets):
            return list(targets)
        is_set = self.settings_of(log).writing not in ("auto", "none")
        is_told = is_set and sum(bool(one.free_text) for one in targets) == 1
        entries = self._latest(log, log.row().position)
        return [target for target in targets if not target.optional or is_told or is_answered(target, targets, entries)]

    def new(self, log: Log, target: Target) -> OnlineLearner:
        """Return a learner that has read nothing yet, and is not held here."""
        encoders, guards = self._encoders(log.endpoint.workspace), self.guards_for(log.endpoint)
        return OnlineLearner(log, target, self.settings_of(log), encoders, guards)

    def get(self, log: Log, target: Target) -> OnlineLearner:
        """Return the target's learner, up to date with the log. One that no longer suits is replaced by a new one."""
        key = log, target.name
        with self._lock:
            held = online = self._held.get(key)
        if not online or not online.suits(log, target, self.settings_of(log)):
            online = self.new(log, target)
        with self._lock:
            # Another thread may have made one meanwhile.
            if (current := self._held.get(key)) and current is not held and current.target == target:
                online = current
            self._held[key] = online
        online.catch_up()
        return online

    def current(self, log: Log, name: str) -> OnlineLearner | None:
        """Return a target's learner for work that was planned a while ago. The target may have changed, or be gone."""
        log = log.reopened()
        return next((self.get(log, one) for one in self.suggested_targets(log) if one.name == name), None)

    def measure(self, online: OnlineLearner) -> None:
        """Count a learner at its present size, after work that may have made it grow."""
        with self._lock:
            if self._held.get(key := (online.log, online.target.name)) is online:
                self._held[key] = online

    def keep_only(self, workspaces: Collection[str]) -> None:
        with self._lock:
            for key in [key for key in self._held if key[0].endpoint.workspace not in workspaces]:
                del self._held[key]
