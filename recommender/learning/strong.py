"""The strong model as it is served: a head on a larger or fine-tuned encoder, which was trained in idle time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recommender.domain.arrays import Arrays, Floats, align
from recommender.domain.units import NOTHING, Batch, Example, Space, StrongEncoder, Unit, portions
from recommender.encoders.excerpts import ExcerptSpace
from recommender.learning.heads import Head
from recommender.learning.snapshot import Snapshot, StrongHeader

# It is no longer served once this share of the labels that it learnt has been changed.
_SHARE_THAT_SPOILS = 0.1


@dataclass(frozen=True)
class Strong:
    """`held_out` has the scores of each of the header's `judged` units, from a model that had not learnt it.

    In all scores, NaN stands for no opinion on a unit or on a label.
    """

    encoder: StrongEncoder
    head: Head
    header: StrongHeader
    state: Arrays
    held_out: Floats

    @classmethod
    def in_snapshot(cls, snapshot: Snapshot, encoder: StrongEncoder | None, head: Head) -> Strong | None:
        header, parts = snapshot.header.strong, snapshot.parts
        if header is None or encoder is None or encoder.name != header.encoder:
            return None
        return cls(encoder, head, header, parts["strong"], parts["judged"]["scores"])

    @property
    def parts(self) -> dict[str, Arrays]:
        return {"strong": self.state, "judged": {"scores": self.held_out}}

    @cached_property
    def space(self) -> Space:
        space = self.encoder.space()
        adapter = self.state.get("adapter")
        return space.adapted(adapter) if adapter is not None and isinstance(space, ExcerptSpace) else space

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.header.judged)}

    def scores(self, units: Sequence[Unit], labels: Sequence[str], *, encode: bool) -> Floats:
        """Return scores that owe nothing to a unit's own label. Without `encode`, only the held-out ones are given."""
        rows = np.array([self._rows.get(unit.key, -1) for unit in units], int)
        scores = np.full((len(units), len(self.header.labels)), np.nan, np.float32)
        scores[rows >= 0] = self.held_out[rows[rows >= 0]]
        unseen = [row for row, unit in enumerate(units) if self.has_not_met(unit)] if encode else []
        if unseen and self.encoder.is_ready():
            batch = Batch(some := [units[row] for row in unseen], self.space.vectors(some))
            fresh = self.head.scores(self.state, batch, self.space.layout)
            scores[unseen] = np.where(np.isin(self.header.labels, self.header.known), fresh, np.nan)
        return align(scores, self.header.labels, tuple(labels), fill=np.nan)

    def has_not_met(self, unit: Unit) -> bool:
        return unit.key not in self._rows and unit.key not in self.header.learnt

    def judged_on(self, units: Sequence[Unit]) -> Strong:
        """Return the same model, with its scores for some decided units that it has not met."""
        if not units or not self.encoder.is_ready():
            return self
        scores = [self.scores(some, self.header.labels, encode=True) for some in portions(units)]
        header = replace(self.header, judged=(*self.header.judged, *(unit.key for unit in units)))
        return replace(self, header=header, held_out=np.concatenate([self.held_out, *scores]))

    def carried_over(
        self, given: Sequence[Sequence[Example]], examples: Sequence[Example], *, several: bool
    ) -> Strong | None:
        """Return the model for a fit that learns `examples`, or None if it must not be served any more.

        `given` has all decisions on each unit. The model ends if a label that it learnt has been taken away.
        """
        held = {(one.unit.key, one.entry): one.labels for some in given for one in some}
        learnt = self.header.learnt
        is_spoilt = any(_has_lost(labels, held.get((key, entry))) for key, (entry, labels) in learnt.items())
        if is_spoilt or several != self.header.several:
            return None
        # Most words are unmarked, and would hide that all the marks have changed.
        marked = sum(labels != (NOTHING,) for _, labels in learnt.values())
        relabelled = sum(one.unit.key in learnt and learnt[one.unit.key][1] != one.labels for one in examples)
        changed = relabelled / max(marked, 1) + len(learnt.keys() - {one.unit.key for one in examples}) / len(learnt)
        if changed > _SHARE_THAT_SPOILS:
            return None
        # The latest decisions show whether it has gone out of date. Their suggestions have left them in the cache.
        latest = next(portions(one.unit for one in reversed(examples) if self.has_not_met(one.unit)), [])
        carried = replace(self, header=replace(self.header, changed=changed))
        return carried.judged_on(latest) if self.encoder.is_prepared() else carried


def _has_lost(learnt: tuple[str, ...], now: tuple[str, ...] | None) -> bool:
    return now is None or (now != learnt and {*now} - {NOTHING} < {*learnt} - {NOTHING})
