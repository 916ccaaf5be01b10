"""The contract of a base: it must predict, may give probabilities, and may learn."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from recommender.arrays import Arrays, Floats, Ints, Layout
from recommender.units import Batch, Labels


class Base(Protocol):
    @property
    def gives_probabilities(self) -> bool:
        """False for a base that only names a label. Its rows then hold a single 1."""

    def predict(self, batch: Batch, labels: Labels) -> Floats:
        """One row per unit and one column per label, each row summing to 1."""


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

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        """Learn from scratch. `answers` indexes `labels`. The batch may be empty."""

    def with_state(self, state: Arrays, labels: tuple[str, ...], layout: Layout) -> Base:
        """The base that a fit on these labels produced. It may later be asked about other labels."""
