"""The contract of a base: it must predict, may give probabilities, and may learn."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from recommender.arrays import Arrays, Floats, Ints, Layout
from recommender.units import Batch, Labels


class Base(Protocol):
    @property
    def gives_probabilities(self) -> bool:
        """False for a base that only names a label. Its rows then hold a single 1."""

    def predict(self, batch: Batch, labels: Labels) -> Floats:
        """One row per unit and one column per label. A row sums to 1, unless `labels.several`."""


class Untrained:
    """What a base that learns says before its first fit: all labels are equally likely."""

    gives_probabilities = True

    def predict(self, batch: Batch, labels: Labels) -> Floats:
        return np.full((len(batch), len(labels)), 1 / len(labels), dtype=np.float32)


@dataclass(frozen=True)
class Fitted:
    """`held_out` holds, for each training unit, what the base would predict had it not learnt that unit.

    A fitted base looks perfect on its own training data, so the gate judges it by these rows.
    """

    state: Arrays
    held_out: Floats


@runtime_checkable
class LearningBase(Base, Protocol):
    """Fitting never changes a base, so that one can serve while its successor is fitted."""

    @property
    def capacity(self) -> int:
        """How many of the latest units it learns. This bounds the time and the memory of a fit."""

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        """Learn from scratch. `answers` indexes `labels`, as `answers_of` makes it. The batch may be empty."""

    def with_state(self, state: Arrays, labels: tuple[str, ...], layout: Layout) -> Base:
        """The base that a fit on these labels produced. It may later be asked about other labels."""
