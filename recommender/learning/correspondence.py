"""Learns what a wrapped base's labels mean in a project, where `LABEL_1` may be `positive`, or two classes five.

For each of the base's labels it counts the labels that people chose. A label of the same name starts with a few counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recommender.domain.arrays import Floats, Ints, align, indices_of, multi_hot
from recommender.domain.units import NOTHING, Labels, Opinion, WrappedBase

_RANKED = 8
# The counts that a label starts with: for its matching_labels, and spread over all labels.
_NAMESAKE, _SPREAD = 3.0, 0.3
# Unmarked words far outnumber the marks on which a young project shows the base to be wrong.
_NOTHING_FOR_NOTHING = 50.0
# Until people mark what a label without a namesake points to, it is taken for something that they do not want.
_UNKNOWN_FOR_NOTHING = 1.0
_ROUNDS = 3
_AT_ONCE = 1024


@dataclass(frozen=True)
class Correspondence:
    """Translates a base's labels into the project's.

    `counts` has a row for each of `vocabulary`, which the base uses, and a column for each of `fitted`.
    """

    wrapped: WrappedBase
    vocabulary: tuple[str, ...]
    fitted: tuple[str, ...]
    counts: Floats

    def translate(self, opinions: Sequence[Opinion | None], labels: Labels) -> Floats:
        """Return the opinions as probabilities for today's labels.

        Without an opinion, all labels are equally likely.
        """
        table = _Table(opinions)
        known = np.pad(align(self.counts, self.fitted, labels.values), ((0, 1), (0, 0)))
        counts = known[indices_of(table.vocabulary, self.vocabulary)]
        matrix = _prior(self.wrapped, table.vocabulary, labels) + counts
        return _mix(table.weights, matrix[table.indices], labels)


def fit_correspondence(
    wrapped: WrappedBase, opinions: Sequence[Opinion | None], answers: Ints, labels: Labels
) -> tuple[Correspondence, Floats]:
    """Fit the translation of a base's labels. Also return each opinion as translated without its own counts."""
    table = _Table(opinions)
    prior = _prior(wrapped, table.vocabulary, labels)
    parts = [slice(start, start + _AT_ONCE) for start in range(0, max(len(answers), 1), _AT_ONCE)]

    def own_counts(rows: slice, matrix: Floats) -> Floats:
        """Return counts of shape (units, ranks, labels).

        Each decision goes to the base's labels that explain it (EM).
        """
        weights, truth = table.weights[rows, :, None], multi_hot(answers[rows], len(labels))[:, None]
        if labels.several:
            return np.asarray(weights * truth / truth.sum(2, keepdims=True))
        credit = weights * (matrix / matrix.sum(1, keepdims=True))[table.indices[rows]] * truth
        return np.asarray(credit / np.maximum(credit.sum((1, 2), keepdims=True), 1e-12))

    counts = np.zeros_like(prior)
    for _ in range(1 if labels.several else _ROUNDS):
        earlier, counts = prior + counts, np.zeros_like(prior)
        for rows in parts:
            np.add.at(counts, table.indices[rows], own_counts(rows, earlier))
    held_out = [
        _mix(table.weights[rows], (prior + counts)[table.indices[rows]] - own_counts(rows, earlier), labels)
        for rows in parts
    ]
    return Correspondence(wrapped, table.vocabulary, labels.values, counts), np.concatenate(held_out)


class _Table:
    """The likeliest labels of each opinion, as indices into `vocabulary`, with their weights."""

    def __init__(self, opinions: Sequence[Opinion | None]) -> None:
        index = {NOTHING: 0}
        self.indices = np.zeros((len(opinions), _RANKED), np.int64)
        self.weights: Floats = np.zeros((len(opinions), _RANKED), np.float32)
        for row, opinion in enumerate(opinions):
            ranked = sorted(opinion.weights.items(), key=lambda item: -item[1]) if opinion else []
            for rank, (label, weight) in enumerate(ranked[:_RANKED]):
                self.indices[row, rank], self.weights[row, rank] = index.setdefault(label, len(index)), weight
        self.vocabulary = tuple(index)


def _prior(wrapped: WrappedBase, vocabulary: Sequence[str], labels: Labels) -> Floats:
    prior = np.full((len(vocabulary), len(labels)), _SPREAD / len(labels), np.float32)
    for row, label in enumerate(vocabulary):
        if matching_labels := wrapped.matching_labels(label, labels.values):
            is_nothing = labels.values[matching_labels[0]] == NOTHING == label
            prior[row, matching_labels] += (_NOTHING_FOR_NOTHING if is_nothing else _NAMESAKE) / len(matching_labels)
        elif NOTHING in labels.values:
            prior[row, labels.values.index(NOTHING)] += _UNKNOWN_FOR_NOTHING
    return prior


def _mix(weights: Floats, counts: Floats, labels: Labels) -> Floats:
    """Blend rows of counts by an opinion's weights.

    `counts` holds each ranked label's row. The weight that an opinion leaves over is spread evenly.
    """
    mixed = np.einsum("nr,nrc->nc", weights, counts / counts.sum(2, keepdims=True))
    rest = np.maximum(1 - weights.sum(1, keepdims=True), 0)
    return np.asarray(np.clip(mixed + rest / len(labels), 1e-6, 1 - 1e-3 * labels.several), np.float32)
