"""Array types, and the few operations that the base, the memory and the gate share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, Floats]


@dataclass(frozen=True, slots=True)
class Layout:
    """A vector is a row of blocks, one for each source of features.

    `meaning` lists the blocks in which a text lies near the name of its label. `strengths` gives the blocks' relative
    lengths where they differ. `sketch` is a smaller width at which the memory keeps the vectors, where a document has
    too many units to search for at full width. `sentences` gives the last block of meaning for each sentence of some
    texts, where a space has that.
    """

    widths: tuple[int, ...]
    meaning: tuple[int, ...] = ()
    strengths: tuple[float, ...] = ()
    sketch: int | None = None
    sentences: Callable[[Sequence[str]], list[Floats]] | None = field(default=None, compare=False)

    @property
    def width(self) -> int:
        return sum(self.widths)

    @property
    def blocks(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(accumulate(self.widths, initial=0))]


def unit_length(vectors: Floats) -> Floats:
    """Return the rows scaled to length one. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-4)
    return scaled


def soft_bins(values: Floats, marks: Floats) -> Floats:
    """Spread each value over evenly spaced marks, so that a linear model can learn any curve of it."""
    nearness: Floats = np.exp(
        -np.square((np.clip(values, marks[0], marks[-1])[:, None] - marks) / (marks[3] - marks[0]))
    )
    return nearness


def answers_of(decided: Sequence[Sequence[str]], among: Sequence[str]) -> Ints:
    """Return a row for each unit with the indices of its labels, padded with -1."""
    index = {value: i for i, value in enumerate(among)}
    width = max(map(len, decided), default=1)
    rows = [[index.get(label, -1) for label in labels] + [-1] * (width - len(labels)) for labels in decided]
    return np.array(rows, np.int32).reshape(len(decided), width)


def multi_hot(answers: Ints, count: int) -> Floats:
    """Return a 1 in the column of each of a unit's labels."""
    rows = np.zeros((len(answers), count + 1), np.float32)
    np.put_along_axis(rows, answers, 1, axis=1)
    return rows[:, :count]


def includes(answers: Ints, indices: Ints) -> Bools:
    """Return whether each unit has the label given for it."""
    found: Bools = (answers == indices[..., None]).any(-1)
    return found


def to_scores(probabilities: Floats, *, several: bool, floor: float = 1e-6) -> Floats:
    """Return the inverse of `to_probabilities`."""
    logs = np.log(np.maximum(probabilities, floor))
    scores: Floats = logs - (np.log(np.maximum(1 - probabilities, floor)) if several else logs.mean(1, keepdims=True))
    return scores


def to_probabilities(scores: Floats, *, several: bool) -> Floats:
    """Turn scores into probabilities. Each row adds up to one, unless `several` labels may hold at once."""
    probabilities: Floats = scipy.special.expit(scores) if several else scipy.special.softmax(scores, axis=-1)
    return probabilities


def entropy(probabilities: Floats) -> Floats:
    nats: Floats = -(probabilities * np.log(np.maximum(probabilities, 1e-9))).sum(-1)
    return nats


def indices_of(wanted: Sequence[str], among: Sequence[str]) -> Ints:
    """Return where each wanted value stands, or -1."""
    index = {value: i for i, value in enumerate(among)}
    return np.array([index.get(value, -1) for value in wanted], dtype=np.int64)


def align(array: Floats, fitted: Sequence[str], wanted: Sequence[str], *, fill: float = 0) -> Floats:
    """Reorder the last axis from the labels of a fit to today's. A label added since then gets `fill`."""
    if fitted == wanted:
        return array
    padded = np.concatenate([array, np.full((*array.shape[:-1], 1), fill, array.dtype)], axis=-1)
    return padded[..., indices_of(wanted, fitted)]


def aligned_probabilities(scores: Floats, fitted: Sequence[str], wanted: Sequence[str], *, several: bool) -> Floats:
    """Turn a fit's scores into probabilities for today's labels. A label added since then is neutral."""
    if not several:
        scores = scores - scores.mean(1, keepdims=True)
    return to_probabilities(align(scores, fitted, wanted, fill=-2 * several), several=several)
