"""The learner for answers that are labels. It takes decisions at once, and refits when it is asked to."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

from recommender.domain import limits
from recommender.domain.arrays import Bools, Floats, align, indices_of
from recommender.domain.documents import Label, Span
from recommender.domain.idle import GIVE_WAY
from recommender.domain.progress import Progress
from recommender.domain.units import (
    NOTHING,
    Batch,
    Example,
    Gain,
    Labels,
    Space,
    Spaces,
    StrongEncoder,
    Suggestion,
    Unit,
    portions,
)
from recommender.learning import answering
from recommender.learning.decisions import age
from recommender.learning.fitting import fit_model, teach_head
from recommender.learning.improving import can_improve, is_due, train_strong
from recommender.learning.learner import Learner
from recommender.learning.model import Method, Model, Prediction
from recommender.learning.reliability import Reliability
from recommender.learning.snapshot import Snapshot, extras_of, method_of
from recommender.learning.strong import Strong
from recommender.learning.trust import fit_on_trusted, set_aside_by

Repeats = Sequence[Sequence[Example]]

# The memory has every new label at once. Refitting for less than this share of new ones would change next to nothing.
_SHARE_WORTH_A_FIT = 0.005
# A fit is no longer served once this share of its decisions has been withdrawn: it would keep suggesting them.
_SHARE_THAT_SPOILS = 0.1


class LabelLearner(Learner):
    """The given `labels` are offered from the start. Any other label is offered once people have used it."""

    def __init__(self, method: Method, spaces: Spaces, labels: Sequence[Label] = ()) -> None:
        super().__init__()
        self._method, self._settings, self._spaces, self._listed = method, method.settings, spaces, labels
        self._reach = max(method.settings.memory_size, method.head.capacity)
        self._model: Model | None = None
        self._changed: set[str] = set()  # Keys of the units decided or undecided since the last fit began.
        self._outdated = False  # Whether the last fit learnt something that no longer holds.
        self._withdrawn = 0  # How many decisions have been taken back since the last fit began.
        self._adopted: Strong | None = None  # It takes the place of the model's own at the next fit.

    @property
    def bytes(self) -> int:
        return (self._model.memory.bytes if self._model else 0) + 1000 * len(self._decisions)

    @property
    def fitted(self) -> tuple[int, int]:
        model = self._model
        return (model.snapshot.header.position, model.snapshot.header.decisions) if model else (0, 0)

    @property
    def version(self) -> Hashable:
        model = self._model
        return model and (model.number, model.labels.values, len(self._waiting), model.is_strong_ready)

    @property
    def several(self) -> bool:
        model = self._model
        return bool(model and model.labels.several)

    @property
    def annotators(self) -> Mapping[str, Reliability]:
        model = self._model
        return model.snapshot.header.annotators if model else {}

    @property
    def needs_fit(self) -> bool:
        with self._lock:
            header = self._model and self._model.snapshot.header
            wanted = _values(self._labels()), self._decisions.several
            relabelled = bool(self._decisions) and (header and (header.labels, header.several)) != wanted
            is_due = self._outdated or relabelled or self._adopted is not None
            return is_due or len(self._changed) > _SHARE_WORTH_A_FIT * len(self._decisions)

    @property
    def gain(self) -> Gain | None:
        model = self._model
        return model.snapshot.header.gain if model and model.strong else None

    def needs_improving(self, *, on_request: bool = False) -> bool:
        if (model := self._model) is None or not (encoder := self._strong_encoder(model.space)):
            return False
        header = model.snapshot.header if model.strong else replace(model.snapshot.header, strong=None)
        return is_due(header, encoder, on_request=on_request)

    def train_strong(self, progress: Progress) -> Strong | None:
        with self._lock:
            model, labels = self._model, [*map(self._method.described, self._labels())]
            trained = model.snapshot.header.trained if model else ()
            examples = _among((some[-1] for some in map(self._decisions.on, trained) if some), labels)
        if model is None or not (encoder := self._strong_encoder(model.space)) or not can_improve(examples):
            return None
        return train_strong(encoder, self._method.head, model.snapshot.header, labels, examples, model.strong, progress)

    def use_strong(self, strong: Strong) -> None:
        self._adopted = strong

    @property
    def is_far_behind(self) -> bool:
        with self._lock:
            lacks_labels = self._model and self._model.snapshot.header.labels != _values(self._labels())
            return bool(lacks_labels) or 2 * self.fitted[1] < len(self._decisions)

    def learn(self, entry: str, examples: Sequence[Example], *, position: int) -> list[Example]:
        with self._lock:
            added, removed = self._decisions.replace(entry, examples)
            # A decision that has only moved in time needs no work, unless that lets it overtake another.
            kept = {(e.unit, e.labels) for e in added} & {(e.unit, e.labels) for e in removed}
            kept = {
                (unit, labels) for unit, labels in kept if len({e.labels for e in self._decisions.on(unit.key)}) <= 1
            }
            withdrawn = [example for example in removed if (example.unit, example.labels) not in kept]
            changed = withdrawn + [e for e in sorted(added, key=age) if (e.unit, e.labels) not in kept]
            keys = [example.unit.key for example in changed]
            if self._model:
                self._model.memory.remove(keys)
            self._wait_for(keys)
            self._changed.update(keys)
            self._outdated |= bool(withdrawn)
            self._withdrawn += len(withdrawn)
            self._position = position
            return changed

    def request_fit(self) -> None:
        self._outdated = True

    def restore(self, snapshot: Snapshot) -> None:
        header = snapshot.header
        space = self._spaces.named(header.space) if header.method == method_of(self._settings) else None
        with self._lock:
            if space and (labels := self._labels()):
                strong = Strong.in_snapshot(snapshot, self._strong_encoder(space), self._method.head)
                self._model = Model(self._method, space, self._encode(labels, space, header.several), snapshot, strong)
                self._decisions.is_set_aside = set_aside_by(header, self._method.plain)
                later = [e.unit.key for e in self._decisions.in_force() if e.order[1] > header.position]
                self._waiting = dict.fromkeys([*header.remembered, *later])
                self._changed, self._outdated = set(), self._position > header.position
                self._outdated |= header.extras != extras_of(self._settings)
                self._withdrawn = max(header.decisions + len(later) - len(self._decisions), 0)

    def update_memory(self, *, until: float = math.inf, newest_first: bool = True) -> bool:
        while True:
            with self._lock:
                if len(self._waiting) > self._reach + self._settings.memory_size:
                    self._thin_waiting()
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
        with self._lock:
            labels, position = self._labels(), self._position
            self._changed, self._outdated = set(), False
            if not labels:
                self._model = self._adopted = None
                return None
            adopted, self._adopted = self._adopted, None
            strong = adopted or (self._model and self._model.strong)
            given, several, withdrawn = self._decisions.given(), self._decisions.several, self._withdrawn
            keys = {*self._waiting, *(self._model.remembered() if self._model else ())}
            # They never reached the memory, and this fit may trust them.
            keys.update(some[-1].unit.key for some in given if self._decisions.is_set_aside(some[-1]))
            agreement, sample = self._decisions.repeat_agreement(), self.sample()
        try:
            space, offered = self._spaces.suited_to(sample), set(_values(labels))
            encoder = self._strong_encoder(space)
            model = fit_on_trusted(
                self._method,
                space,
                self._encode(labels, space, several),
                given=[some for some in given if offered.issuperset(some[-1].labels)],
                remembered=keys,
                repeat_agreement=agreement,
                position=position,
                strong=strong if strong and encoder and encoder.name == strong.encoder.name else None,
            )
        except BaseException:
            self._outdated, self._adopted = True, self._adopted or adopted
            raise
        with self._lock:
            # What the old memory took during the fit must not be missing from the new one, even for a moment.
            taken = [key for key in self._changed if key not in self._waiting]
            self._waiting = {key: None for key in self._waiting if key in self._changed}
            self._model, self._withdrawn = model, self._withdrawn - withdrawn
            self._decisions.is_set_aside = set_aside_by(model.snapshot.header, self._method.plain)
            model.memory.remove(self._changed)
            self._remember(taken)
        return model.snapshot

    def space_for(self, units: Sequence[Unit]) -> Space | None:
        with self._lock:
            model = self._current_model(units)
            return model.space if model else None

    def encode(self, units: Sequence[Unit]) -> None:
        if units and (space := self.space_for(units)) and (model := self._model):
            space.vectors(units)
            model.strong_scores(units, model.labels.values, encode=True)

    def suggest(
        self,
        units: Sequence[Unit],
        documents: Sequence[str] | None = None,
        *,
        impartial: bool = False,
        warming_up: bool = False,
    ) -> list[Suggestion]:
        def suggest(model: Model, batch: Batch, prediction: Prediction, repeats: Repeats) -> list[Suggestion]:
            leans = warming_up and self._method.wrapped
            return answering.suggest(model, batch, answering.lean_on_base(prediction) if leans else prediction, repeats)

        return [one for some in self._predict(units, documents, impartial, suggest, in_full=True) for one in some]

    def blends(self, units: Sequence[Unit], weights: Sequence[float]) -> list[list[Suggestion]]:
        def suggest(model: Model, batch: Batch, prediction: Prediction, repeats: Repeats) -> list[list[Suggestion]]:
            blends = (answering.blend(prediction, weight, several=model.labels.several) for weight in weights)
            return [
                answering.suggest(model, batch, blend, repeats if weight < 1 else [[]] * len(batch))
                for weight, blend in zip(weights, blends, strict=True)
            ]

        parts = list(self._predict(units, None, False, suggest))
        return [[one for part in parts for one in part[number]] for number in range(len(weights))]

    def weigh[T](self, units: Sequence[Unit], use: Callable[[Floats, Floats], T], *, among: int) -> list[T]:
        def weigh(model: Model, batch: Batch, prediction: Prediction, repeats: Repeats) -> T:
            model.expect(among)
            prediction.errors[[bool(some) for some in repeats]] = 1 - model.agreement
            return use(prediction.probabilities, prediction.errors)

        return list(self._predict(units, None, False, weigh))

    def chances(self, examples: Sequence[Example]) -> list[float]:
        decided = iter(examples)

        def chances(model: Model, batch: Batch, prediction: Prediction, _: Repeats) -> list[float]:
            columns = (indices_of(next(decided).labels, model.labels.values) for _ in range(len(batch)))
            return [float(row[some].min()) for row, some in zip(prediction.probabilities, columns, strict=True)]

        return [one for some in self._predict([e.unit for e in examples], None, False, chances) for one in some]

    def points(self, units: Sequence[Unit]) -> list[Floats]:
        with self._lock:
            model = self._current_model(units) if units else None
        return [model.project(model.space.vectors(some)) for some in portions(units, most=512)] if model else []

    def release(self) -> None:
        with self._lock:
            if self._model:
                self._model.expect(0)

    def flags(self, errors: Floats, *, share: float | None = None, usual: Floats | None = None) -> Bools:
        model, share = self._model, self._settings.expert_share if share is None else share
        return answering.flags(model, errors, usual, share) if model else errors > math.inf

    def precedents(
        self, suggestion: Suggestion, document: str | None = None, span: Span | None = None
    ) -> list[Example]:
        with self._lock:
            found = (
                [example for example in self._decisions.apart_from(key, document, span) if example.labels == labels]
                for key, labels in suggestion.neighbours
            )
            return [examples[-1] for examples in found if examples]

    def nearest(self, units: Sequence[Unit]) -> list[Unit]:
        def neighbours(
            model: Model, batch: Batch, prediction: Prediction, _: Repeats
        ) -> list[tuple[bool, float, Unit]]:
            pairs = zip(prediction.evidence.rows.flat, prediction.evidence.distances.flat, strict=True)
            found = ((self.decision_on(model.memory.keys[row]), far) for row, far in pairs if far < math.inf)
            return [(example.labels == (NOTHING,), float(far), example.unit) for example, far in found if example]

        found = [one for some in self._predict(units, None, False, neighbours) for one in some]
        return [unit for _, _, unit in sorted(found, key=lambda one: one[:2])]

    def labels(self) -> Sequence[Label]:
        with self._lock:
            return self._labels()

    def _predict[T](
        self,
        units: Sequence[Unit],
        documents: Sequence[str] | None,
        impartial: bool,
        use: Callable[[Model, Batch, Prediction, Repeats], T],
        *,
        in_full: bool = False,
    ) -> Iterator[T]:
        """Yield what `use` makes of the prediction for each portion of the units. It runs under the lock.

        Only `in_full` does the strong model read new texts, which would make ranking a whole pool many times slower.
        """
        hidden = iter(documents) if documents else repeat(None)
        for some in portions(units, most=512):
            if (space := self.space_for(units)) is None:
                return
            vectors, asked = space.vectors(some), self._model
            values = asked.labels.values if asked else ()
            strong = asked.strong_scores(some, values, encode=in_full) if asked else None
            with self._lock:
                if (model := self._current_model(units)) is None:
                    return
                offered = set(model.labels.values)
                repeats = [
                    [
                        e
                        for e in self._decisions.apart_from(unit.key, next(hidden), unit.span)
                        if offered.issuperset(e.labels)
                    ]
                    for unit in some
                ]
                batch = Batch(some, vectors if model.space.name == space.name else model.space.vectors(some))
                strong = None if strong is None else align(strong, values, model.labels.values, fill=math.nan)
                result = use(model, batch, model.predict(batch, strong, impartial=impartial), repeats)
            yield result

    def _strong_encoder(self, space: Space) -> StrongEncoder | None:
        return self._spaces.strong_for(space) if self._settings.has_strong_model else None

    def _encode(self, labels: Sequence[Label], space: Space, several: bool) -> Labels:
        return Labels(_values(labels), space.label_vectors([*map(self._method.described, labels)]), several)

    def _labels(self) -> Sequence[Label]:
        used = {value for value, _ in self._decisions.label_counts.most_common(limits.LABELS)}
        return [*self._listed, *(Label(value, value) for value in sorted(used.difference(_values(self._listed))))]

    def _current_model(self, asked: Sequence[Unit] = ()) -> Model | None:
        """Return the model for today's labels.

        Until the first fit, it rests on the labels' names and the memory alone.
        """
        labels, old = self._labels(), self._model
        if not labels:
            return None
        space = old.space if old else None
        if space is None or not self._decisions:
            space = self._spaces.suited_to(self.sample() or asked[:200])
        method = self._method
        has_ground = self._decisions or space.layout.meaning or method.wrapped or method.keywords_for
        if not (has_ground or method.samples(_values(labels))):
            return None
        if old and old.space.name == space.name and not self._is_spoilt(old):
            if old.labels.values != _values(labels):
                old.relabel(self._encode(labels, space, old.labels.several))
            return old
        agreement, encoded = self._decisions.repeat_agreement(), self._encode(labels, space, self._decisions.several)
        # The requests that it would wait for need the lock.
        with GIVE_WAY.set(lambda: None):
            taught = teach_head(self._method, space, encoded)
            self._model = fit_model(self._method, space, encoded, taught, repeat_agreement=agreement)
        self._waiting = dict.fromkeys(old.remembered() if old else ()) | self._waiting
        return self._model

    def _is_spoilt(self, model: Model) -> bool:
        if seen := model.snapshot.header.decisions:
            return self._withdrawn > _SHARE_THAT_SPOILS * seen
        return model.labels.several != self._decisions.several

    def _wait_for(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._waiting.pop(key, None)
            if self._decisions.on(key):
                self._waiting[key] = None

    def _thin_waiting(self) -> None:
        """Drop the waiting units that the memory would evict at once, and keep some of each rare label."""
        share, counts = self._settings.memory_size / max(len(self._decisions.label_counts), 1), Counter[str]()
        kept: list[str] = []
        for key in reversed(self._waiting):
            labels = [label for example in self._decisions.on(key)[-1:] for label in example.labels]
            if len(kept) < self._reach or any(counts[label] < share for label in labels):
                kept.append(key)
                counts.update(labels)
        self._waiting = dict.fromkeys(reversed(kept))

    def _remember(self, keys: Sequence[str]) -> None:
        model = self._current_model()
        for key in keys:
            self._waiting.pop(key, None)
        in_force = [found[-1] for found in map(self._decisions.on, keys) if found]
        if model and (examples := _among(in_force, self._labels())):
            model.remember(examples, model.space.vectors([example.unit for example in examples]))


def _values(labels: Sequence[Label]) -> tuple[str, ...]:
    return tuple(label.value for label in labels)


def _among(examples: Iterable[Example], labels: Sequence[Label]) -> list[Example]:
    offered = set(_values(labels))
    return [example for example in examples if offered.issuperset(example.labels)]
