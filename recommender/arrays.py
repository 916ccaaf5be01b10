"""Array types, and the few operations that the base, the memory and the gate share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, Floats]


@dataclass(frozen=True, slots=True)
class Layout:
    """A vector is a row of blocks, one for each source of features.

    `meaning` lists the blocks in which a text lies near the name of its label.
    """

    widths: tuple[int, ...]
    meaning: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        return sum(self.widths)

    @property
    def blocks(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(accumulate(self.widths, initial=0))]

    def standardise(self, vectors: Floats, centre: Floats) -> Floats:
        """Centre, then give every block an equal share of a unit length.

        Encoders put all texts in a narrow cone. Without centring, every pair of texts looks alike.
        """
        centred = np.subtract(vectors, centre, dtype=np.float32)
        for block in self.blocks:
            centred[:, block] = unit_length(centred[:, block]) / np.sqrt(len(self.widths))
        return centred


def unit_length(vectors: Floats) -> Floats:
    """Rows scaled to length one. A row of zeros stays so."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-4)
    return scaled


def one_hot(indices: Ints, count: int) -> Floats:
    rows: Floats = (indices[..., None] == np.arange(count)).astype(np.float32)
    return rows


def entropy(probabilities: Floats) -> Floats:
    nats: Floats = -(probabilities * np.log(np.maximum(probabilities, 1e-9))).sum(-1)
    return nats


def indices_of(wanted: Sequence[str], among: Sequence[str]) -> Ints:
    """Where each wanted value stands, or -1."""
    index = {value: i for i, value in enumerate(among)}
    return np.array([index.get(value, -1) for value in wanted], dtype=np.int64)


def align(array: Floats, fitted: Sequence[str], wanted: Sequence[str]) -> Floats:
    """Reorder the last axis from the labels of a fit to today's. A label added since then gets zeros."""
    if fitted == wanted:
        return array
    padded = np.concatenate([array, np.zeros((*array.shape[:-1], 1), array.dtype)], axis=-1)
    return padded[..., indices_of(wanted, fitted)]
