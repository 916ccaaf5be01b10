"""A fitted head, metric, gate and error estimator, with a memory that keeps taking labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from recommender.config import Settings
from recommender.domain.arrays import (
    Bools,
    Floats,
    Ints,
    align,
    aligned_probabilities,
    answers_of,
    entropy,
    includes,
    indices_of,
    to_scores,
    unit_length,
)
from recommender.domain.documents import Label
from recommender.domain.units import NOTHING, Batch, Example, Labels, Space, Unit, WrappedBase
from recommender.learning.correspondence import Correspondence
from recommender.learning.eat import CalibratedEat, Eat, PrintedEat
from recommender.learning.evidence import Evidence
from recommender.learning.gate import Gate, PooledGate, PrintedGate
from recommender.learning.heads import Head
from recommender.learning.heads.sentences import deciding_sentence
from recommender.learning.keywords import FindKeywords, keyword_evidence, weigh_keywords
from recommender.learning.memory import Memory
from recommender.learning.metric import project
from recommender.learning.reliability import Plain
from recommender.learning.snapshot import Snapshot
from recommender.learning.strong import Strong
from recommender.learning.votes import kernel_vote, printed_vote

_VOTES_AT_ONCE = 64
_NAME_PREFIX = "name:"
_NUMBERS = count()


@dataclass(frozen=True)
class Method:
    """What a learner is made of. Without a `wrapped` base, the head is the base.

    The members after that are the task's of the same names.
    """

    settings: Settings
    head: Head
    wrapped: Sequence[WrappedBase] = ()
    plain: Plain = str
    are_marks_rare: bool = False
    samples: Callable[[Sequence[str]], Sequence[Example]] = lambda values: ()
    keywords_for: FindKeywords | None = None
    described: Callable[[Label], Label] = lambda label: label


@dataclass(frozen=True)
class Prediction:
    """One row per unit."""

    evidence: Evidence
    probabilities: Floats
    base_weights: Floats
    errors: Floats


class Model:
    """Serves a snapshot for today's labels, which may differ from those it was fitted on. The memory starts empty."""

    def __init__(
        self, method: Method, space: Space, labels: Labels, snapshot: Snapshot, strong: Strong | None = None
    ) -> None:
        self.space, self.labels, self.snapshot, self.strong = space, labels, snapshot, strong
        self.number = next(_NUMBERS)
        settings, header = method.settings, snapshot.header
        usual = labels.values.index(NOTHING) if method.are_marks_rare and NOTHING in labels.values else None
        self.gate: Gate = PrintedGate() if settings.follows_paper else PooledGate(labels.several, usual)
        width = space.layout.sketch or space.layout.width
        self.memory = Memory(width, size=settings.memory_size, eviction=settings.eviction)
        self._settings, self._metric = settings, snapshot.parts["metric"]
        self._head, self._find_keywords = method.head, method.keywords_for
        self._correspondences = {
            part: Correspondence(base, vocabulary, header.labels, snapshot.parts[part]["counts"])
            for (part, base), vocabulary in zip(parts_of(method.wrapped), header.vocabularies, strict=True)
        }
        self._trained_rows = {key: row for row, key in enumerate(snapshot.header.trained)}
        self._names: list[tuple[slice, Floats]] = []
        self.relabel(labels)

    @property
    def cutoff(self) -> float:
        """The probability from which a further label is suggested."""
        return float(self.snapshot.parts["sets"]["cutoff"][0]) if "sets" in self.snapshot.parts else math.inf

    @property
    def eat(self) -> Eat:
        return (PrintedEat if self._settings.follows_paper else CalibratedEat)(self.cutoff)

    @property
    def agreement(self) -> float:
        """How often the next decision on a unit equals the one before."""
        return float(self.snapshot.parts["repeats"]["agreement"][0])

    @property
    def is_strong_ready(self) -> bool:
        return bool(self.strong and self.strong.encoder.is_ready())

    def expect(self, queries: int) -> None:
        """Make many queries in a row quicker, at a cost in memory until it is called with 0."""
        self.memory.expect(0 if self._settings.follows_paper else queries * self._settings.neighbours)

    def relabel(self, labels: Labels) -> None:
        """Serve other labels from now on. The memory keeps the decisions on those that remain."""
        self.memory.relabel(indices_of(self.labels.values, labels.values))
        self.labels = labels
        kinds = [names := labels.vectors.astype(np.float32)]
        if phrases := self.snapshot.parts.get("phrases"):
            sums, counts = (
                align(phrases[one], self.snapshot.header.labels, labels.values) for one in ("sums", "counts")
            )
            kinds.append(np.where(counts > 0, sums / np.maximum(counts, 1), names.T).T)
        # Centring the names on themselves leaves what tells them apart.
        meaning = [self.space.layout.blocks[block] for block in self.space.layout.meaning]
        self._names = [(b, unit_length(some[:, b] - some[:, b].mean(0))) for some in kinds for b in meaning]
        if len(names) and not self._settings.follows_paper:
            units = [Unit(_NAME_PREFIX + value, (value,)) for value in labels.values]
            self._store(Batch(units, names), np.arange(len(labels))[:, None], [(0, 0)] * len(labels))

    def remember(self, examples: Sequence[Example], vectors: Floats) -> None:
        answers = answers_of([example.labels for example in examples], self.labels.values)
        self._store(Batch([example.unit for example in examples], vectors), answers, [e.order for e in examples])

    def remembered(self) -> list[str]:
        """Return the keys of the human decisions in the memory."""
        return [key for key in self.memory.keys if not is_name(key)]

    def strong_scores(self, units: Sequence[Unit], labels: Sequence[str], *, encode: bool) -> Floats | None:
        """Return what the strong model says, if the gate listens to it. It is slow, and needs no lock."""
        is_asked = "shares" in self.snapshot.parts["gate"]
        return self.strong.scores(units, labels, encode=encode) if self.strong and is_asked else None

    def predict(self, batch: Batch, strong: Floats | None = None, *, impartial: bool) -> Prediction:
        """Predict as if no unit's own label were known. `impartial` also drops what the gate learnt of any label."""
        evidence, fitted = self.gather(batch, strong, held_out=True), self.snapshot.header.labels
        gate_weights = self.gate.relabel(self.snapshot.parts["gate"], fitted, self.labels.values)
        if impartial:
            gate_weights = self.gate.without_label_preferences(gate_weights)
        output = self.gate.weigh(gate_weights, evidence)
        eat_weights = self.eat.relabel(self.snapshot.parts["eat"], fitted, self.labels.values)
        errors = self.eat.errors(eat_weights, evidence, output.probabilities)
        return Prediction(evidence, output.probabilities, output.base_weights, errors)

    def deciding_sentence(self, unit: Unit, label: str) -> str:
        state, fitted = self.snapshot.parts.get("head", {}), self.snapshot.header.labels
        is_scored = self.space.layout.sentences and label in fitted
        return deciding_sentence(state, unit, fitted.index(label), self.space.layout) if is_scored else ""

    def keyword(self, unit: Unit, label: str) -> str:
        find, records = self._find_keywords, self.snapshot.header.keywords
        return weigh_keywords(find, records, unit, self.labels.values).get(label, (0, ""))[1] if find else ""

    def project(self, vectors: Floats) -> Floats:
        return project(self._metric, vectors, self.space.layout)

    def gather(self, batch: Batch, strong: Floats | None = None, *, held_out: bool) -> Evidence:
        points = self.project(batch.vectors)
        found = self.memory.search(batch.units, points, self._settings.neighbours)
        votes = np.zeros((len(batch), len(self.labels)), np.float32)
        for rows in (slice(start, start + _VOTES_AT_ONCE) for start in range(0, len(batch), _VOTES_AT_ONCE)):
            ballot = found.distances[rows], found.answers[rows], len(self.labels)
            is_printed = self._settings.follows_paper
            votes[rows] = (
                printed_vote(*ballot) if is_printed else kernel_vote(*ballot, self.memory.products(found.rows[rows]))
            )

        names = np.zeros((len(batch), len(self.labels), len(self._names)), np.float32)
        for column, (block, vectors) in enumerate(self._names):
            names[..., column] = unit_length(points[:, block]) @ vectors.T
        bases, answered, graded = self._ask_bases(batch, held_out=held_out)
        base, is_helped = _mean(bases, answered), self._correspondences and not self._settings.follows_paper
        right = (found.base_right[:, None] >> np.arange(bases.shape[1] + 1)[:, None]) & 1 > 0
        return Evidence(
            points=points,
            base=base,
            answered=answered.any(axis=1),
            graded=graded.any(axis=1),
            helper=self._ask_head(batch, held_out=held_out) if is_helped else base[:, :0],
            memory=votes,
            names=names,
            keywords=keyword_evidence(
                self._find_keywords, self.snapshot.header.keywords, batch.units, self.labels.values
            ),
            strong=np.full_like(votes, np.nan) if strong is None else strong,
            rows=found.rows,
            distances=found.distances,
            cosines=found.cosines,
            answers=found.answers,
            alike=found.alike,
            base_right=right[:, 0],
            base_entropy=found.base_entropy,
            bases=bases,
            bases_answered=answered,
            bases_right=right[:, 1:],
        )

    def _store(self, batch: Batch, answers: Ints, orders: Sequence[tuple[int, int]]) -> None:
        # The paper asks the current base about each neighbour, even one that it was trained on.
        bases, answered, _ = self._ask_bases(batch, held_out=not self._settings.follows_paper)
        base = _mean(bases, answered)
        best = np.column_stack([base.argmax(1), bases.argmax(2)])
        right = includes(answers[:, None], best) & np.column_stack([answered.any(axis=1), answered])
        self.memory.add(
            batch.units,
            self.project(batch.vectors),
            answers,
            orders=orders,
            base_right=right @ 2 ** np.arange(right.shape[1]),
            base_entropy=entropy(base),
        )

    def _ask_bases(self, batch: Batch, *, held_out: bool) -> tuple[Floats, Bools, Bools]:
        """Return each base's probabilities, whether it answered, and whether it gave scores."""
        if not self._correspondences:
            always = np.ones((len(batch), 1), bool)
            return self._ask_head(batch, held_out=held_out)[:, None], always, always
        probabilities, answered, graded = [], [], []
        for part, correspondence in self._correspondences.items():
            opinions = correspondence.wrapped.opinions(batch.units)
            translated = correspondence.translate(opinions, self.labels)
            probabilities.append(self._hold_out(part, batch, translated) if held_out else translated)
            answered.append([one is not None for one in opinions])
            graded.append([one is not None and one.graded for one in opinions])
        return np.stack(probabilities, axis=1), np.array(answered, bool).T, np.array(graded, bool).T

    def _ask_head(self, batch: Batch, *, held_out: bool) -> Floats:
        if not (state := self.snapshot.parts.get("head")):
            return np.full((len(batch), len(self.labels)), 1 / len(self.labels), np.float32)
        probabilities = self._for_todays_labels(self._head.scores(state, batch, self.space.layout))
        return self._hold_out("head", batch, probabilities) if held_out else probabilities

    def _hold_out(self, part: str, batch: Batch, probabilities: Floats) -> Floats:
        """Replace the rows of the units that the fit learnt."""
        rows = np.array([self._trained_rows.get(unit.key, -1) for unit in batch.units])
        if (trained := rows >= 0).any():
            held_out = self.snapshot.parts["held_out"][part][rows[trained]]
            scores = to_scores(held_out, several=self.labels.several, floor=1e-12)
            probabilities[trained] = self._for_todays_labels(scores)
        return probabilities

    def _for_todays_labels(self, scores: Floats) -> Floats:
        fitted, today = self.snapshot.header.labels, self.labels
        return aligned_probabilities(scores, fitted, today.values, several=today.several).astype(np.float32)


def is_name(key: str) -> bool:
    """Return whether a point in the memory stands for a label's name, not for a human decision."""
    return key.startswith(_NAME_PREFIX)


def parts_of(wrapped: Sequence[WrappedBase]) -> list[tuple[str, WrappedBase]]:
    """Return each base with the name of its part in a snapshot."""
    return [(f"wrapped {number}", base) for number, base in enumerate(wrapped)]


def _mean(bases: Floats, answered: Bools) -> Floats:
    """Return the mean probabilities of the bases that answered, or of all if none did."""
    weights = (answered | ~answered.any(axis=1, keepdims=True)).astype(np.float32)
    mean: Floats = np.einsum("nbc,nb->nc", bases, weights / weights.sum(1, keepdims=True))
    return mean
