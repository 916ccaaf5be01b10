"""Counts how right suggestions were. Each task fills in a tally for its own kind of answer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from recommender.domain.documents import Answer, Kind, Mark, Reply, Target


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts for one item, or their sum.

    `right`, `suggested` and `true` count labels at their places. One correction puts one place right. `gaps` counts the
    gaps between the letters of segmented words, and `gaps_right` those with the right mark.
    """

    items: int = 0
    right: int = 0
    suggested: int = 0
    true: int = 0
    corrections: int = 0
    gaps: int = 0
    gaps_right: int = 0

    def __add__(self, other: Tally) -> Tally:
        return total([self, other])

    @property
    def score(self) -> float:
        """Accuracy, or micro F1, in percent."""
        return 200 * self.right / max(self.suggested + self.true, 1)


def answers_of_marks(marks: Iterable[Mark], target: Target) -> set[Answer]:
    own = (mark for mark in marks if mark.target == target.name and (mark.span or mark.labels))
    return {(m.span, m.to, target.current(label)) for m in own for label in m.labels or ("",)}


def total(tallies: Iterable[Tally]) -> Tally:
    columns = zip(
        *((t.items, t.right, t.suggested, t.true, t.corrections, t.gaps, t.gaps_right) for t in tallies), strict=True
    )
    return Tally(*map(sum, columns))


def score_of(reply: Reply, kind: Kind, *, several: bool) -> float:
    """Return how likely a reply needs no correction. For a set of labels, it is the share that is expected to hold."""
    if kind not in ("text", "sentence", "option"):
        return math.exp(-reply.risk)
    return reply.advice[0].score if reply.advice and not several else max(1 - reply.risk, 0)
