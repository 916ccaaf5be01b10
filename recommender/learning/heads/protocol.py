"""The contract of a head."""

from dataclasses import dataclass
from typing import Protocol

from recommender.domain.arrays import Arrays, Floats, Ints, Layout
from recommender.domain.units import Batch, Labels


@dataclass(frozen=True)
class Fitted:
    """The result of fitting a head.

    `held_out` holds, for each training unit, the probabilities that it would get had it not been learnt. A fitted model
    looks perfect on its own training data, so the gate judges it by these rows.
    """

    state: Arrays
    held_out: Floats


class Head(Protocol):
    """A head holds no state, so that one fit can be served while its successor is made."""

    @property
    def capacity(self) -> int:
        """How many of the latest units it learns. This bounds the time and the memory of a fit."""

    @property
    def judged(self) -> int:
        """How many of those the gate and the error estimator learn from."""

    def rough(self, count: int) -> Head:
        """Return a head that learns this many units much faster and nearly as well, or else this one."""
        return self

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        """Learn from scratch. `answers` indexes `labels`. With nothing to learn, the state is empty."""

    def scores(self, state: Arrays, batch: Batch, layout: Layout) -> Floats:
        """Return one row per unit and one column per label of the fit, as `to_probabilities` takes them."""
