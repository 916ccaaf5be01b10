"""What is known about a batch of units before the gate and the error estimator weigh it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from recommender.domain.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Evidence:
    """One row per unit. C counts the labels, B the bases, and k the neighbours, which come nearest first.

    Where there are several bases, "the base" is the mean of those that answered.
    """

    points: Floats  # (n, width): the units under the learnt metric
    base: Floats  # (n, C): the base's probabilities, f(x)
    answered: Bools  # (n,): whether the base gave an opinion
    graded: Bools  # (n,): whether that had probabilities
    helper: Floats  # (n, C): the head's probabilities where another base is wrapped, and else no column
    memory: Floats  # (n, C): the neighbours' vote, g(x)
    names: Floats  # (n, C, blocks of meaning): cosine with each label's name, and with its example phrases
    keywords: Floats  # (n, C): the weight of the best keyword for each label
    strong: Floats  # (n, C): the strong model's scores, or NaN where it has no opinion
    rows: Ints  # (n, k): where the neighbours stand in the memory
    distances: Floats  # (n, k): infinite where the memory holds too few
    cosines: Floats  # (n, k): zero where the memory holds too few
    answers: Ints  # (n, k, labels per unit): the neighbours' labels, filled up with -1
    alike: Bools  # (n, k): whether each neighbour has the unit's form
    base_right: Bools  # (n, k): whether the base got each neighbour right
    base_entropy: Floats  # (n, k): the entropy of the base's prediction for each neighbour
    bases: Floats  # (n, B, C): as `base`, for each base
    bases_answered: Bools  # (n, B)
    bases_right: Bools  # (n, B, k)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def local_mean(self, values: Floats | Bools) -> Floats:
        """Return a value's means over the nearest 1, 5 and 20 neighbours. A missing neighbour counts as 0."""
        known = np.where(np.isfinite(self.distances), values, 0)
        return np.stack([known[:, :count].mean(1) for count in (1, 5, 20)], axis=1)


def top_two(scores: Floats) -> Floats:
    """Return each row's best and second best score. A lone label has a runner-up of zero."""
    return -np.sort(-np.pad(scores, ((0, 0), (0, scores.shape[1] == 1))), axis=1)[:, :2]


def choose(probabilities: Floats, cutoff: float) -> Bools:
    """Return each unit's answer: its likeliest label, and any other that reaches the cut-off."""
    chosen: Bools = probabilities >= cutoff
    chosen[np.arange(len(chosen)), probabilities.argmax(1)] = True
    return chosen


def overlap(chosen: Bools, truth: Floats) -> Floats:
    """Return each answer's F1 against the true labels, or about its expected F1 against their probabilities.

    Where a unit has one label, that is whether it is right, or its probability.
    """
    share: Floats = 2 * (chosen * truth).sum(1) / (chosen.sum(1) + truth.sum(1))
    return share
