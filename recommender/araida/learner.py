"""The learner: takes decisions at once, refits on request, and suggests in between."""

import math
import threading
import time
from collections.abc import Iterable, Sequence

from recommender import limits
from recommender.araida import suggesting
from recommender.araida.decisions import Decisions, age
from recommender.araida.fitting import fit_model
from recommender.araida.model import Model
from recommender.araida.snapshot import Snapshot, method_of
from recommender.bases import Base
from recommender.config import Settings
from recommender.documents import Label
from recommender.units import Batch, Example, Labels, Space, Spaces, Suggestion, Unit, portions

_SAMPLE = 200
# The memory has every new label at once. Refitting for less than this share of new ones would change next to nothing.
_SHARE_WORTH_A_FIT = 0.005


class Learner:
    """Learns one target. Any thread may call any method, but only one may `fit` at a time.

    `labels` is None where the labels are whatever people have used.
    """

    def __init__(self, settings: Settings, base: Base, spaces: Spaces, labels: Sequence[Label] | None) -> None:
        self._settings, self._base, self._spaces, self._listed = settings, base, spaces, labels
        self._lock = threading.RLock()
        self._decisions = Decisions()
        self._position = 0
        self._model: Model | None = None
        self._waiting: dict[str, None] = {}  # Keys of the units that the memory has yet to take, oldest first.
        self._changed: set[str] = set()  # Keys of the units decided or undecided since the last fit began.
        self._outdated = False  # Whether the last fit learnt something that no longer holds.

    @property
    def bytes(self) -> int:
        """Roughly the memory that this learner takes."""
        return (self._model.memory.bytes if self._model else 0) + 1000 * len(self._decisions)

    @property
    def needs_fit(self) -> bool:
        with self._lock:
            fitted = self._model.snapshot.header.labels if self._model else ()
            relabelled = bool(self._decisions) and fitted != _values(self._labels())
            return self._outdated or relabelled or len(self._changed) > _SHARE_WORTH_A_FIT * len(self._decisions)

    def learn(self, entry: str, examples: Sequence[Example], *, position: int) -> None:
        """Replace what an entry says; without examples, unlearn it. Nothing is encoded here."""
        with self._lock:
            added, removed = self._decisions.replace(entry, examples)
            keys = [example.unit.key for example in (*removed, *sorted(added, key=age))]
            if self._model:
                self._model.memory.remove(keys)
            self._wait_for(keys)
            self._changed.update(keys)
            self._outdated |= bool(removed)
            self._position = position

    def restore(self, snapshot: Snapshot) -> None:
        """Serve an earlier fit plus the decisions learnt since. A snapshot made by other settings is ignored."""
        header = snapshot.header
        space = self._spaces.named(header.space) if header.method == method_of(self._settings) else None
        with self._lock:
            if space and (labels := self._labels()):
                self._model = Model(self._settings, self._base, space, _encode(labels, space), snapshot)
                later = [e.unit.key for e in self._decisions.in_force() if e.order[1] > header.position]
                self._waiting = dict.fromkeys([*header.remembered, *later])
                self._changed, self._outdated = set(), self._position > header.position

    def absorb(self, *, until: float = math.inf, newest_first: bool = True) -> bool:
        """Put waiting decisions in the memory until the monotonic clock reads `until`. True if none is left.

        A request takes the newest first and background work the oldest, so that the two share a large import.
        """
        while True:
            with self._lock:
                model = self._current_model() if self._decisions else None
                keys = reversed(self._waiting) if newest_first else iter(self._waiting)
                units = next(portions(examples[-1].unit for examples in map(self._decisions.on, keys) if examples), [])
                if model is None or not units:
                    self._waiting.clear()
                    return True
            # Encoding is the slow part. Done here, it fills the cache without holding the lock.
            model.space.vectors(units)
            with self._lock:
                self._remember([unit.key for unit in units if unit.key in self._waiting])
                if self._waiting and time.monotonic() > until:
                    return False

    def fit(self) -> Snapshot | None:
        """Refit everything, then serve the result. None if there is no label to suggest."""
        with self._lock:
            labels, position = self._labels(), self._position
            self._changed, self._outdated = set(), False
            if not labels:
                self._model = None
                return None
            examples = sorted(self._in_force(e.unit.key for e in self._decisions.in_force()), key=age)
            keys = {*self._waiting, *(self._model.remembered() if self._model else ())}
            agreement, sample = self._decisions.repeat_agreement(), self.sample()
        try:
            space = self._spaces.suited_to(sample)
            model = fit_model(
                self._settings,
                self._base,
                space,
                _encode(labels, space),
                examples=examples,
                remembered=[example for example in examples if example.unit.key in keys],
                repeat_agreement=agreement,
                position=position,
            )
        except BaseException:
            self._outdated = True
            raise
        with self._lock:
            # What the old memory took during the fit must not be missing from the new one, even for a moment.
            taken = [key for key in self._changed if key not in self._waiting]
            self._waiting = {key: None for key in self._waiting if key in self._changed}
            self._model = model
            model.memory.remove(self._changed)
            self._remember(taken)
        return model.snapshot

    def space_for(self, units: Sequence[Unit]) -> Space | None:
        """The space in which these units will be looked up. None if there is no label to suggest."""
        with self._lock:
            model = self._current_model(units)
            return model.space if model else None

    def suggest(
        self, units: Sequence[Unit], *, share: float | None = None, without: Sequence[str] | None = None
    ) -> list[Suggestion]:
        """One suggestion per unit, or none if there is no label to suggest. Call `absorb` first.

        `share` replaces the settings' `expert_share`. `without` names, for each unit, a document whose own decision
        on it must stay hidden.
        """
        suggestions: list[Suggestion] = []
        model = None
        for some in portions(units, most=256):
            space = self.space_for(units)
            if space is None:
                return []
            space.vectors(some)
            hidden = without[len(suggestions) :] if without else [None] * len(some)
            with self._lock:
                model = self._current_model(units)
                if model is None:
                    return []
                offered = set(model.labels.values)
                repeats = [
                    [e for e in self._decisions.on(unit.key) if e.document != document and e.label in offered]
                    for unit, document in zip(some, hidden, strict=False)
                ]
                batch = Batch(some, model.space.vectors(some))
                suggestions += suggesting.suggest(model, batch, repeats, impartial=without is not None)
        share = self._settings.expert_share if share is None else share
        return suggesting.flag(model, suggestions, share) if model else []

    def precedents(self, suggestion: Suggestion, *, without: str | None = None) -> list[Example]:
        """The decisions that a suggestion cites, less those withdrawn since and those on the document `without`."""
        with self._lock:
            found = (
                [e for e in self._decisions.on(key) if e.label == label and e.document != without]
                for key, label in suggestion.neighbours
            )
            return [examples[-1] for examples in found if examples]

    def sample(self) -> list[Unit]:
        """Up to 200 decided units."""
        with self._lock:
            return self._decisions.sample(_SAMPLE)

    def _labels(self) -> Sequence[Label]:
        if self._listed is not None:
            return self._listed
        used = sorted(value for value, _ in self._decisions.label_counts.most_common(limits.LABELS))
        return [Label(value, value) for value in used]

    def _current_model(self, asked: Sequence[Unit] = ()) -> Model | None:
        """The model for today's labels. Until the first fit, it rests on the labels' names and the memory alone."""
        labels, old = self._labels(), self._model
        if not labels:
            return None
        space = old.space if old else None
        if space is None or not self._decisions:
            space = self._spaces.suited_to(self.sample() or asked[:_SAMPLE])
        if old and old.space.name == space.name and old.labels.values == _values(labels):
            return old
        if old and old.space.name == space.name and old.snapshot.header.position:
            self._model = Model(self._settings, self._base, space, _encode(labels, space), old.snapshot)
        else:
            agreement = self._decisions.repeat_agreement()
            self._model = fit_model(
                self._settings, self._base, space, _encode(labels, space), repeat_agreement=agreement
            )
        self._waiting = dict.fromkeys(old.remembered() if old else ()) | self._waiting
        return self._model

    def _in_force(self, keys: Iterable[str]) -> list[Example]:
        offered = set(_values(self._labels()))
        return [found[-1] for found in map(self._decisions.on, keys) if found and found[-1].label in offered]

    def _wait_for(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._waiting.pop(key, None)
            if self._decisions.on(key):
                self._waiting[key] = None

    def _remember(self, keys: Sequence[str]) -> None:
        model = self._current_model()
        for key in keys:
            self._waiting.pop(key, None)
        if model and (examples := self._in_force(keys)):
            model.remember(examples, model.space.vectors([example.unit for example in examples]))


def _values(labels: Sequence[Label]) -> tuple[str, ...]:
    return tuple(label.value for label in labels)


def _encode(labels: Sequence[Label], space: Space) -> Labels:
    return Labels(_values(labels), space.label_vectors(labels))
