"""The learner for answers that are texts. It ranks the candidates that a proposer makes for each unit."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Protocol

import numpy as np
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recommender.config import Settings
from recommender.domain.arrays import Arrays, Bools, Floats, unit_length
from recommender.domain.documents import Span
from recommender.domain.units import Example, Suggestion, Unit, WrappedBase
from recommender.learning.decisions import age, trust_in_latest
from recommender.learning.eat import CalibratedEat
from recommender.learning.learner import Learner
from recommender.learning.memory import Memory
from recommender.learning.networks import Weights, settle, tensor
from recommender.learning.snapshot import Header, Snapshot, method_of

_RANKED, _CITED = 10, 2
# The ranking has a few weights, which this many decisions settle. It is refitted when a share of those is new.
_AT_ONCE = 32
_JUDGED, _SHARE_WORTH_A_FIT = 200, 0.1
# People must notice an omission before they can mend it, so it costs more than its words.
_WORTH_WITH_A_FAULT = 0.8
_FIRST_RECORD = 10
_BASE = "from the base"


@dataclass(frozen=True)
class Candidate:
    """A text that might be suggested.

    `fault` says what it gets wrong, as far as that can be told. `source` is the key of the unit that it adapts.
    """

    text: str
    features: Mapping[str, float]
    source: str = ""
    fault: str = ""


class Proposer(Protocol):
    @property
    def prior(self) -> Mapping[str, float]:
        """The weight of each feature before any annotation. "" is the constant."""

    @property
    def record_prior(self) -> tuple[float, float, float, float]:
        """The weights that give a score before there is a record of kept suggestions, in the order of `_best`."""

    @property
    def least_score(self) -> float:
        """The score below which nothing is suggested."""

    @property
    def base_prior(self) -> float:
        """The weight of coming from a wrapped base, before any annotation."""

    def is_ready(self, *, wait: bool) -> bool:
        """Return whether the proposer's resources are loaded. With `wait`, load them first."""

    def point(self, unit: Unit) -> Floats:
        """Return where a unit lies in the memory."""

    def note(self, example: Example, sign: int) -> None:
        """Take note of a decision that was added (1) or withdrawn (-1)."""

    def prepare(self, units: Sequence[Unit]) -> None:
        """Do ahead of `propose` whatever is quicker for several units at once."""

    def propose(self, unit: Unit, neighbours: Sequence[Example], offered: Sequence[str]) -> list[Candidate]:
        """Return candidates for a unit.

        `neighbours` come nearest first. The texts that a base has `offered` must be among the candidates.
        """

    def worth(self, text: str, answers: Sequence[str]) -> float:
        """Return how much of a person's answer a text would have saved them, from 0 to 1."""


class TextLearner(Learner):
    """A wrapped base's text is one more candidate, and its weight in the ranking is the gate.

    The ranking only orders a unit's candidates. The best one's score comes from the record: how much of such
    suggestions people's own answers have kept.
    """

    def __init__(self, settings: Settings, proposer: Proposer, wrapped: Sequence[WrappedBase]) -> None:
        super().__init__()
        self._settings, self._proposer, self._wrapped = settings, proposer, wrapped
        self._names = [*proposer.prior, _BASE]
        self._prior: Floats = np.array([*proposer.prior.values(), proposer.base_prior], np.float32)
        self._weights: Floats = self._prior
        self._record: Floats = np.array(proposer.record_prior, np.float32)
        self._usual: Floats = self._prior[:0]
        self._memory = Memory(len(proposer.point(Unit.of("", "", ""))), size=settings.memory_size, eviction="fifo")
        self._changes, self._fitted = 0, (0, 0)

    @property
    def fitted(self) -> tuple[int, int]:
        return self._fitted

    @property
    def bytes(self) -> int:
        return self._memory.bytes + 2000 * len(self._decisions)

    @property
    def needs_fit(self) -> bool:
        return self._changes > _SHARE_WORTH_A_FIT * min(len(self._decisions), _JUDGED)

    @property
    def is_far_behind(self) -> bool:
        """Without a record, a proposer that needs one suggests nothing."""
        return self._proposer.least_score > 0 and self._fitted[1] < min(len(self._decisions), _FIRST_RECORD)

    def learn(self, entry: str, examples: Sequence[Example], *, position: int) -> list[Example]:
        with self._lock:
            added, removed = self._decisions.replace(entry, examples)
            for example, sign in [*((one, -1) for one in removed), *((one, 1) for one in added)]:
                self._proposer.note(example, sign)
            changed = [*removed, *sorted(added, key=age)]
            self._memory.remove(example.unit.key for example in removed)
            self._waiting |= dict.fromkeys(example.unit.key for example in changed)
            self._position, self._changes = position, self._changes + len(changed)
            return changed

    def request_fit(self) -> None:
        self._changes += _JUDGED

    def update_memory(self, *, until: float = math.inf, newest_first: bool = True) -> bool:
        """Only background work, which takes the oldest first, waits for the proposer's models."""
        with self._lock:
            keys, self._waiting = list(self._waiting)[-self._settings.memory_size :], {}
            if examples := list(filter(None, map(self.decision_on, keys))):
                units, blank = [one.unit for one in examples], np.zeros(len(examples))
                points, answers = np.stack([*map(self._proposer.point, units)]), np.zeros((len(units), 1), np.int32)
                self._memory.add(
                    units,
                    points,
                    answers,
                    orders=[one.order for one in examples],
                    base_right=blank > 0,
                    base_entropy=blank,
                )
        return self._proposer.is_ready(wait=not newest_first)

    def fit(self) -> Snapshot:
        """Propose for each recent decision without using it, and learn which candidates would have been worth most."""
        self.update_memory(newest_first=False)
        self._changes, position, count = 0, self._position, len(self._decisions)
        found = {one: self._candidates(one.unit) for one in self.in_force()[-_JUDGED:]}
        judged = [(one, some, rows) for one, (some, rows, _, _) in found.items()]
        if judged := [one for one in judged if one[1]]:
            inputs = tensor(np.concatenate([rows for *_, rows in judged]))
            worth = tensor(
                np.array(
                    [
                        self._proposer.worth(c.text, one.labels) * _WORTH_WITH_A_FAULT ** c.features.get("omitted", 0)
                        for one, some, _ in judged
                        for c in some
                    ]
                )
            )

            owners = np.repeat(np.arange(len(judged)), [len(rows) for *_, rows in judged]).tolist()

            # Each decision has a level of its own, or the weights would learn which inputs are hard and not which
            # of their candidates is best.
            def loss(weights: Weights) -> Tensor:
                logits = inputs @ weights["ranking"] + weights["levels"][owners]
                return binary_cross_entropy_with_logits(logits, worth, reduction="sum")

            if not self._settings.follows_paper:
                start = {"ranking": self._prior, "levels": np.zeros(len(judged))}
                self._weights = settle(start, loss, stiffness={"": 2.0, "levels": 0.2})["ranking"]
        else:
            self._weights = self._prior
        bests = [self._best(one.unit, *found[one][:3]) for one, _, _ in judged]
        kept = [
            self._proposer.worth(best.text, one.labels) for (one, _, _), (_, best, _) in zip(judged, bests, strict=True)
        ]
        self._record = self._fit_record([grounds for *_, grounds in bests], kept)
        self._usual = np.array([self._error(best, self._score(grounds)) for _, best, grounds in bests])
        self._fitted = position, count
        parts: dict[str, Arrays] = {"ranking": {"weights": self._weights, "record": self._record, "usual": self._usual}}
        return Snapshot(Header(method_of(self._settings), self._space, (), False, position, count, ()), parts)

    def restore(self, snapshot: Snapshot) -> None:
        header = snapshot.header
        if (header.method, header.space) == (method_of(self._settings), self._space):
            parts = snapshot.parts["ranking"]
            self._weights, self._record, self._usual = parts["weights"], parts["record"], parts["usual"]
            self._fitted, self._changes = (header.position, header.decisions), max(self._position - header.position, 0)

    def suggest(
        self,
        units: Sequence[Unit],
        documents: Sequence[str] | None = None,
        *,
        impartial: bool = False,
        warming_up: bool = False,
    ) -> list[Suggestion]:
        """A unit for which there is no candidate gets the empty label."""
        return [
            self._suggest(unit, documents[i] if documents else None) for i, unit in enumerate(self._prepared(units))
        ]

    def blends(self, units: Sequence[Unit], weights: Sequence[float]) -> list[list[Suggestion]]:
        """Return the nearest decision for a λ up to one half, and the base's text above it. Texts cannot be blended."""
        found, results = [self._candidates(unit) for unit in units], []
        for weight in weights:
            texts = (
                (offered if self._wrapped else [c.text for c in some]) if weight > 0.5 else [e.labels[0] for e in near]
                for some, _, near, offered in found
            )
            results.append([Suggestion(((next(iter(some), ""), 0.5),), 1, 0.5, (), (), weight) for some in texts])
        return results

    def flags(self, errors: Floats, *, share: float | None = None, usual: Floats | None = None) -> Bools:
        share = self._settings.expert_share if share is None else share
        usual = self._usual if usual is None else usual
        # A known fault is an error of one.
        flagged: Bools = CalibratedEat().flags(errors, usual if len(usual) >= len(errors) else errors, share)
        return flagged | ((errors >= 1) & (share > 0))

    def precedents(
        self, suggestion: Suggestion, document: str | None = None, span: Span | None = None
    ) -> list[Example]:
        with self._lock:
            found = (self._decisions.apart_from(key, document, span) for key, _ in suggestion.neighbours)
            return [examples[-1] for examples in found if examples]

    def weigh[T](self, units: Sequence[Unit], use: Callable[[Floats, Floats], T], *, among: int) -> list[T]:
        errors = np.array([one.error for one in self.suggest(units)])
        return [use(np.column_stack([errors / 2, 1 - errors / 2]), errors)] if units else []

    def points(self, units: Sequence[Unit]) -> list[Floats]:
        return [np.stack([*map(self._proposer.point, units)])] if units else []

    def nearest(self, units: Sequence[Unit]) -> list[Unit]:
        return [example.unit for example in self._neighbours(units[0])]

    @property
    def _space(self) -> str:
        return ", ".join(self._names)

    def _prepared(self, units: Sequence[Unit]) -> Iterator[Unit]:
        for some in batched(units, _AT_ONCE, strict=False):
            self._proposer.prepare(some)
            yield from some

    def _neighbours(self, unit: Unit) -> list[Example]:
        with self._lock:
            found = self._memory.search([unit], self._proposer.point(unit)[None], self._settings.neighbours)
            keys = [self._memory.keys[row] for row in found.rows[0][np.isfinite(found.distances[0])]]
            return list(filter(None, map(self.decision_on, keys)))

    def _candidates(self, unit: Unit) -> tuple[list[Candidate], Floats, list[Example], list[str]]:
        """Return a unit's candidates, their features, its neighbours, and the texts that the base offered."""
        written = (text for base in self._wrapped for one in base.opinions([unit]) if one for text in one.weights)
        offered, neighbours = list(dict.fromkeys(filter(None, written))), self._neighbours(unit)
        candidates = self._proposer.propose(unit, neighbours, offered)
        rows = [
            [{"": 1, _BASE: one.text in offered, **one.features}.get(name, 0) for name in self._names]
            for one in candidates
        ]
        return candidates, np.array(rows, np.float32).reshape(len(rows), len(self._names)), neighbours, offered

    def _best(
        self, unit: Unit, candidates: Sequence[Candidate], rows: Floats, neighbours: Sequence[Example]
    ) -> tuple[list[tuple[str, float]], Candidate, Floats]:
        """Return the first texts of the ranking, the best candidate, and the grounds for its score.

        Those are a constant, its log odds in the ranking, the nearest decision's cosine, and whether a base wrote it.
        """
        odds = rows @ self._weights
        order = np.argsort(-odds, kind="stable")[:_RANKED].tolist()
        points = unit_length(np.stack([self._proposer.point(one) for one in (unit, *(e.unit for e in neighbours[:1]))]))
        grounds = np.array([1, odds[order[0]], (points[1:] @ points[0]).sum(), rows[order[0], -1]], np.float32)
        return [(candidates[i].text, float(expit(odds[i]))) for i in order], candidates[order[0]], grounds

    def _fit_record(self, grounds: Sequence[Floats], kept: Sequence[float]) -> Floats:
        def loss(weights: Weights) -> Tensor:
            odds = tensor(np.array(grounds)) @ weights["record"]
            return binary_cross_entropy_with_logits(odds, tensor(np.array(kept)), reduction="sum")

        start: Floats = np.array(self._proposer.record_prior, np.float32)
        return settle({"record": start}, loss, stiffness={"": 0.5})["record"] if kept else start

    def _score(self, grounds: Floats) -> float:
        return float(expit(grounds[1] if self._settings.follows_paper else grounds @ self._record))

    def _error(self, best: Candidate, score: float) -> float:
        return 1.0 if best.fault else 1 - score

    def _suggest(self, unit: Unit, document: str | None) -> Suggestion:
        candidates, rows, neighbours, offered = self._candidates(unit)
        ranked, best, error = [("", 0.0)], Candidate("", {}), 0.99
        if candidates:
            texts, first, grounds = self._best(unit, candidates, rows, neighbours)
            if (
                (score := self._score(grounds)) >= self._proposer.least_score
                or first.text in offered
                or self._settings.follows_paper
            ):
                ranked = [(text, score * chance / max(texts[0][1], 1e-9)) for text, chance in texts]
                best, error = first, self._error(first, score)
        cited = sorted(neighbours, key=lambda one: one.unit.key != best.source)[:_CITED]
        with self._lock:
            repeats = self._decisions.apart_from(unit.key, document, unit.span)
        if repeats:
            trust = trust_in_latest(repeats)
            others = [(text, score * (1 - trust)) for text, score in ranked if text and text != repeats[-1].labels[0]]
            ranked, error = [(repeats[-1].labels[0], trust), *others], 1 - trust
            cited, best = repeats[-1:], Candidate("", {})
        alone = offered if self._wrapped else [one.labels[0] for one in neighbours]
        return Suggestion(
            tuple(ranked),
            1,
            error,
            tuple((one.unit.key, one.labels) for one in cited),
            tuple(alone[:1]),
            float(ranked[0][0] in offered),
            unanswered=bool(self._wrapped and not offered),
            fault=best.fault,
        )
