"""Keeps one target's learner in step with the label log."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from recommender.bases.guard import Guard
from recommender.config import Settings, Writing
from recommender.domain.documents import Entry, Mark, Target
from recommender.domain.units import Example, Unit
from recommender.encoders.loading import Encoders
from recommender.learning.snapshot import Snapshot
from recommender.store.log import CURATOR, IMPORTED, Change, Log
from recommender.store.notes import BASE_STATES, gain_in, suspects_in
from recommender.store.snapshots import latest_fit, load_snapshot, save_snapshot
from recommender.suggesting.base_client import BaseClient
from recommender.suggesting.base_team import BaseTeam
from recommender.suggesting.opinions import BaseOpinions
from recommender.suggesting.outcomes import Outcomes
from recommender.tasks.fields import with_fields
from recommender.tasks.inference import infer_writing
from recommender.tasks.kinds import task_for
from recommender.tasks.spaces import TaskSpaces

if TYPE_CHECKING:
    from recommender.learning.strong import Strong

logger = logging.getLogger(__name__)

# The first entries show what kind of text people write.
_TELLING_ENTRIES, _TELLING_DECISIONS = 30, 2000
# While under this share of its decisions has changed, a fit can wait for a multiple of its own time, up to a limit.
_FEW_CHANGES, _WAIT_PER_SECOND, _LONGEST_WAIT = 0.01, 12, 180
# It starts sooner after a pause in the work that is this many seconds longer than the previous fit.
_LULL = 5


def writing_of(log: Log, target: Target, settings: Settings) -> Writing:
    entries = (change.entry for change in log.changes() if change.entry) if target.free_text else iter(())
    written = (entry for entry in entries if any(mark.target == target.name for mark in entry.marks))
    return infer_writing(target, settings, list(islice(written, _TELLING_ENTRIES)))


def authority_of(change: Change, settings: Settings) -> int:
    """Return 1 for an expert or finished curation, -1 for curation that may be unfinished, and 0 for anyone else."""
    author = change.entry.author if change.entry else ""
    if author == CURATOR:
        return 1 if change.finished else -1
    return int(author in settings.experts)


def taught_by(change: Change, target: Target, log: Log) -> Entry | None:
    """Return a change's entry under the target's fields. One that is known to be finished has a mark that says so."""
    if (entry := change.entry) is None:
        return None
    if change.finished and log.takes_unfinished_work and target.kind != "sentence":
        finish = Mark(target.name, (), order=max(mark.order for mark in entry.marks))
        entry = replace(entry, marks=(*entry.marks, finish))
    return with_fields(entry, target)


def strong_lock_of(log: Log) -> str:
    """Return the name of the lock under which none of a project's learners gets a new strong model."""
    return f"strong {log.id}"


class OnlineLearner:
    """The task, the learner and the wrapped base of one target, kept up to date with one view of a label log."""

    def __init__(
        self, log: Log, target: Target, settings: Settings, encoders: Encoders, guards: Sequence[Guard]
    ) -> None:
        self.log, self.target, self.settings = log, target, settings
        self.writing = writing_of(log, target, settings)
        self.task = task = task_for(target, settings, writing=self.writing)
        self.spaces = TaskSpaces(task, encoders, settings.encoder)
        guards = guards if task.can_wrap_base else ()
        opinions = [BaseOpinions(log, task, guard.settings, number) for number, guard in enumerate(guards)]
        self.learner = task.new_learner(self.spaces, opinions)
        clients = [BaseClient(guard, log, task, one, self.learner) for guard, one in zip(guards, opinions, strict=True)]
        self.base = BaseTeam(clients) if clients else None
        self.outcomes = Outcomes(self.learner)
        self._lock, self._fitting, self._teaching = threading.Lock(), threading.Lock(), threading.Lock()
        # How far the log has been read, the last change in it that this view sees, and the number of the fit served.
        self._read = self.position = self.fit_number = 0
        self.taught_position = -1  # The position up to which the wrapped base has been given the decisions.
        self._fit_seconds, self._changes_fitted = 0.0, 0
        self.is_awaited = threading.Event()  # Set while a request waits for the fit.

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
        """Return False if the target, the settings or the kind of task have changed, or the encoder has arrived."""
        if (self.target, self.settings) != (target, settings) or self.spaces.have_arrived:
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

    @property
    def patience(self) -> tuple[float, float]:
        """The seconds for which the next fit can wait after the latest change, and after the first one.

        The memory has a few changes at once, so they are gathered.
        """
        is_few = self.outcomes.state.changes - self._changes_fitted < _FEW_CHANGES * self.learner.decisions
        longest = min(_WAIT_PER_SECOND * self._fit_seconds, _LONGEST_WAIT) * (is_few and not self.learner.is_far_behind)
        return min(self._fit_seconds + _LULL, longest), longest

    def lacks_encoder(self) -> bool:
        """Return whether the labels call for a model that the server has yet to fetch. The memory then works alone."""
        if self.spaces.may_lack_models and (sample := self.learner.sample()) and self.learner.space_for(sample):
            self.spaces.suited_to(sample)
        return bool(self.spaces.missing)

    def await_encoder(self, units: Sequence[Unit], deadline: float) -> None:
        """Wait for the models that some units need, until a time on the monotonic clock at most."""
        self.learner.space_for(units)
        while self.spaces.is_fetching and time.monotonic() < deadline:
            time.sleep(0.1)

    def fit(self) -> bool:
        """Fit the learner if it needs that, and store the result. Return False if that must wait for something."""
        name = f"fit {self.log.id} {self.log.view} {self.target.name}"
        with self._fitting:
            if not self.learner.needs_fit:
                return True
            if self.lacks_encoder():
                return bool(self.spaces.failure)
            with self.log.database.exclusively(name) as is_ours:
                if is_ours and latest_fit(self.log, self.target.name)[1] > self.fit_number:
                    # Another process has fitted since. Its strong model must not be written over.
                    with self._lock:
                        self.read()
                        self._restore(*load_snapshot(self.log, self.target.name))
                start, changes = time.thread_time(), self.outcomes.state.changes
                if is_ours and (snapshot := self.learner.fit()):
                    self._fit_seconds, self._changes_fitted = time.thread_time() - start, changes
                    body = snapshot.to_bytes()
                    self.fit_number = save_snapshot(self.log, self.target.name, snapshot.header.position, body)
                    self.note_suspects()
                    self._note_gain()
                return is_ours

    def use_strong(self, strong: Strong) -> None:
        """Fit the gate around a new strong model, and store both."""
        with self.log.database.waiting_for(strong_lock_of(self.log)):
            self.learner.use_strong(strong)
            # Labels may have been forgotten during the wait.
            self.catch_up()
            while not self.fit():
                time.sleep(0.1)

    def _note_gain(self) -> None:
        note = gain_in(self.target.name, self.log.view)
        if gain := self.learner.gain:
            note.update(self.log, gain)
        elif note.load(self.log):
            note.drop(self.log)

    def note_suspects(self) -> None:
        """Store the suspects' names, so that a project's status can give them without a model."""
        if not self.log.view:
            found = sorted(name for name, one in self.learner.annotators.items() if one.is_suspect)
            if found != (note := suspects_in(self.target.name)).value_or(self.log, []):
                note.save(self.log, found)

    def teach_base(self) -> bool:
        """Pass new decisions on to a wrapped base. Return whether it has said something that calls for a fit."""
        # Two threads at once would ask the base about the same items, and its calls may be paid for.
        with self._teaching:
            if not self.base or self.taught_position == (position := self.position):
                return False
            if has_news := self.base.teach():
                self.learner.request_fit()
            self.taught_position = position
            BASE_STATES.save(self.log, self.base.states)
            return has_news

    def _examples(self, change: Change) -> list[Example]:
        entry = None if change.audit else taught_by(change, self.target, self.log)
        examples = self.task.examples(change.key, entry)
        if forgotten := [one for one in change.forgotten if one.target == self.target.name]:
            # A place whose label was forgotten must not teach that nothing is there.
            examples = [
                example
                for example in examples
                if any(map(self.task.plain, example.labels)) or not any(one.covers(example.unit) for one in forgotten)
            ]
        if entry and (authority := authority_of(change, self.settings)):
            return [replace(example, authority=authority) for example in examples]
        # An annotator's own learner follows them, whatever the others do.
        if entry and entry.author not in ("", IMPORTED) and not self.log.view:
            return [replace(example, author=entry.author) for example in examples]
        return examples

    def _restore(self, number: int, body: bytes) -> None:
        self.fit_number = number
        try:
            snapshot = Snapshot.from_bytes(body)
        except ValueError:
            logger.warning("A snapshot of log %d is damaged. It will be rebuilt from the labels.", self.log.id)
        else:
            self.learner.restore(snapshot)
