"""Keeps a learner for each target in step with its log."""

import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from recommender.araida import Snapshot
from recommender.bases.guard import Guard, SharedBase
from recommender.config import Config, Settings, Writing
from recommender.documents import Mark, Target
from recommender.encoders.loading import Encoders
from recommender.service.assembly import assemble
from recommender.service.outcomes import Outcomes
from recommender.service.wrapping import Wrapping
from recommender.store.log import CURATOR, Change, Endpoint, Log
from recommender.store.snapshots import latest_fit, load_snapshot, save_snapshot
from recommender.tasks.fields import with_fields
from recommender.tasks.writing import infer_writing
from recommender.units import Example

logger = logging.getLogger(__name__)

# What a learner takes besides its decisions.
_USUAL_BYTES = 1024**2
# The first entries show what kind of text people write.
_TELLING_ENTRIES, _TELLING_DECISIONS = 30, 2000


def writing_of(log: Log, target: Target, settings: Settings) -> Writing:
    entries = (change.entry for change in log.changes() if change.entry) if target.free_text else iter(())
    written = (entry for entry in entries if any(mark.target == target.name for mark in entry.marks))
    return infer_writing(target, settings, list(islice(written, _TELLING_ENTRIES)))


def authority_of(change: Change, settings: Settings) -> int:
    """1 for an expert or finished curation, -1 for curation that is not known to be finished, and else 0."""
    author = change.entry.author if change.entry else ""
    if author == CURATOR:
        return 1 if change.finished else -1
    return int(author in settings.experts)


class Follower:
    """A learner that follows one target of one view of a log."""

    def __init__(self, log: Log, target: Target, settings: Settings, encoders: Encoders, guard: Guard | None) -> None:
        self.log, self.target, self.settings = log, target, settings
        self.writing = writing_of(log, target, settings)
        parts = assemble(
            target, self.writing, settings, encoders, lambda task: Wrapping(guard, log, task) if guard else None
        )
        self.task, self.spaces, self.learner, self.base = parts.task, parts.spaces, parts.learner, parts.base
        self.outcomes = Outcomes(self.learner)
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        # How far the log has been read, the last change in it that this view sees, and the number of the fit served.
        self._read = self.position = self.fit_number = 0
        self.passed_on = -1  # The position up to which the wrapped base has been given the decisions.

    def catch_up(self) -> None:
        """Take every change and the latest fit that the log has committed, whichever process wrote them."""
        with self._lock:
            position, number = latest_fit(self.log, self.target.name)
            is_behind = number > self.fit_number and not self._fitting.locked()
            number, body = load_snapshot(self.log, self.target.name) if is_behind else (0, b"")
            if position > self._read or is_behind:
                self.read()
                self._read = position
            if number:
                self._restore(number, body)

    def suits(self, log: Log, target: Target, settings: Settings) -> bool:
        """Not after a change of target or settings, nor once the annotations show another kind of task."""
        if (self.target, self.settings) != (target, settings):
            return False
        is_unsure = target.free_text and self.learner.decisions < _TELLING_DECISIONS
        return (
            not is_unsure
            or latest_fit(log, target.name)[0] == self._read
            or writing_of(log, target, settings) == self.writing
        )

    def read(self, *, until: float = math.inf) -> None:
        """Learn the changes up to a position."""
        for change in self.log.changes(after=self.position):
            if change.position > until:
                break
            self.outcomes.note(self.learner.learn(change.key, self._examples(change), position=change.position))
            self.position = change.position

    def fit(self) -> bool:
        """Refit if that is called for, and publish the result. False if another process is at it."""
        name = f"fit {self.log.id} {self.log.view} {self.target.name}"
        with self._fitting:
            if not self.learner.needs_fit:
                return True
            with self.log.database.exclusively(name) as is_ours:
                if is_ours and (snapshot := self.learner.fit()):
                    body = snapshot.to_bytes()
                    self.fit_number = save_snapshot(self.log, self.target.name, snapshot.header.position, body)
                return is_ours

    def _examples(self, change: Change) -> list[Example]:
        entry = None if change.audit else change.entry
        if entry and change.finished and self.target.kind not in ("text", "sentence") and self.log.feature:
            finish = Mark(self.target.name, (), order=max(mark.order for mark in entry.marks))
            entry = replace(entry, marks=(*entry.marks, finish))
        examples = self.task.examples(change.key, entry and with_fields(entry, self.target))
        if forgotten := [one for one in change.forgotten if one.target == self.target.name]:
            # What is left at a forgotten place is no decision that nothing is there.
            examples = [
                example
                for example in examples
                if any(map(self.task.plain, example.labels)) or not any(one.covers(example.unit) for one in forgotten)
            ]
        if entry and (authority := authority_of(change, self.settings)):
            return [replace(example, authority=authority) for example in examples]
        return examples

    def _restore(self, number: int, body: bytes) -> None:
        self.fit_number = number
        try:
            snapshot = Snapshot.from_bytes(body)
        except ValueError:
            logger.warning("A snapshot of log %d is damaged. It will be rebuilt from the labels.", self.log.id)
        else:
            self.learner.restore(snapshot)


class Learners:
    """Past the cap on their memory, those used least lately are dropped. They come back from the log and their fits."""

    def __init__(self, config: Config, encoders: Callable[[str], Encoders]) -> None:
        self._config, self._encoders = config, encoders
        self.bases = {
            name: SharedBase(settings.base) for name, settings in config.recommenders.items() if settings.base
        }
        self._lock = threading.Lock()
        self._followers: OrderedDict[tuple[Log, str], Follower] = OrderedDict()

    def settings_of(self, log: Log) -> Settings:
        """The recommender's settings under the project's own plan."""
        settings = self._config.recommenders[log.endpoint.recommender]
        return settings.changed(log.plan) if log.plan else settings

    def guard_for(self, endpoint: Endpoint) -> Guard | None:
        base = self.bases.get(endpoint.recommender)
        return base.guard_for(endpoint.workspace) if base else None

    def new(self, log: Log, target: Target) -> Follower:
        """One that has read nothing, and is not held."""
        endpoint = log.endpoint
        return Follower(
            log,
            target,
            self.settings_of(log),
            self._encoders(endpoint.workspace),
            self.guard_for(endpoint),
        )

    def get(self, log: Log, target: Target) -> Follower:
        """An up-to-date follower. One that no longer suits is replaced by a new one, which reads the log again."""
        key = log, target.name
        held = follower = self._followers.get(key)
        if not follower or not follower.suits(log, target, self.settings_of(log)):
            follower = self.new(log, target)
        with self._lock:
            # Another thread may have made one meanwhile.
            if (current := self._followers.pop(key, None)) and current is not held and current.target == target:
                follower = current
            while self._followers and self.bytes > self._config.learners_megabytes * 1024**2:
                self._followers.popitem(last=False)
            self._followers[key] = follower
        follower.catch_up()
        return follower

    def keep_only(self, workspaces: set[str]) -> None:
        with self._lock:
            for key in [key for key in self._followers if key[0].endpoint.workspace not in workspaces]:
                del self._followers[key]

    @property
    def bytes(self) -> int:
        return sum(follower.learner.bytes + _USUAL_BYTES for follower in [*self._followers.values()])
