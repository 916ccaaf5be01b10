"""The bounded datastore of human decisions, searched with FAISS (Araida, section 3.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from recommender.config import Eviction
from recommender.domain.arrays import Bools, Floats, Ints
from recommender.domain.units import Unit
from recommender.learning.eviction import choose_evicted
from recommender.learning.searches import Searches

# How many more neighbours are fetched, to make up for those of the query's own group.
_SPARE = 16
# Each query gathers all its neighbours' vectors; this many at a time stay in the processor's cache.
_QUERIES_AT_ONCE = 16
# Gathering one neighbour costs about as much as this many cells of the matrix of all pairs, which is kept to 150 MB.
_PAIRS_PER_NEIGHBOUR, _MOST_PAIRED = 200, 6000
# From this many numbers in all queries, one matrix product is quicker than a scan for each query.
faiss.cvar.distance_compute_blas_threshold = 10_000


@dataclass(frozen=True)
class Neighbours:
    """One row per query, nearest first. Where the memory holds too few, a place is empty: its distance is infinite.

    `alike` marks the neighbours of the query's form. `base_right` and `base_entropy` tell how the base fared on each.
    The first has a bit for each base.
    """

    rows: Ints
    distances: Floats
    cosines: Floats
    answers: Ints
    alike: Bools
    base_right: Ints
    base_entropy: Floats


class Memory:
    """Holds one point per unit key. Not safe for use by two threads at once."""

    _ROW = np.dtype(
        [
            ("serial", "i8"),
            ("group", "i8"),
            ("form", "i8"),
            ("stamp", "i8"),
            ("position", "i8"),
            ("right", "u2"),
            ("entropy", "f4"),
            ("norm", "f4"),
        ]
    )

    def __init__(self, width: int, *, size: int, eviction: Eviction) -> None:
        self.keys: list[str] = []
        self._size, self._eviction = size, eviction
        self._index = faiss.IndexFlatL2(width)
        self._rows = np.zeros(0, self._ROW)
        self._answers: Ints = np.zeros((0, 1), np.int32)
        self._row_of: dict[str, int] = {}
        self._gram: Floats | None = None
        self._searches, self._added = Searches(self._index), 0

    @property
    def bytes(self) -> int:
        return 4 * self._index.d * self._index.ntotal

    def add(
        self,
        units: Sequence[Unit],
        points: Floats,
        answers: Ints,
        *,
        orders: Sequence[tuple[int, int]],
        base_right: Ints | Bools,
        base_entropy: Floats,
    ) -> None:
        """Add or replace points, then evict what does not fit."""
        keys = [unit.key for unit in units]
        self.remove(keys)
        self._gram = None
        rows = np.zeros(len(keys), self._ROW)
        rows["serial"], self._added = self._added + np.arange(len(keys)), self._added + len(keys)
        rows["right"], rows["entropy"] = base_right, base_entropy
        rows["norm"] = np.einsum("nd,nd->n", points, points)
        rows["group"], rows["form"] = _identities(units)
        rows["stamp"], rows["position"] = np.array(orders, np.int64).reshape(-1, 2).T
        self._index.add(np.ascontiguousarray(points, np.float32))
        self._rows = np.concatenate([self._rows, rows])
        width = max(answers.shape[1], self._answers.shape[1])
        widened = [np.pad(a, ((0, 0), (0, width - a.shape[1])), constant_values=-1) for a in (self._answers, answers)]
        self._answers = np.concatenate(widened, dtype=np.int32)
        self._row_of.update((key, row) for row, key in enumerate(keys, len(self.keys)))
        self.keys += keys

        if (excess := len(self.keys) - self._size) > 0:
            by_age = np.lexsort((self._rows["position"], self._rows["stamp"]))
            classes = self._answers[by_age].max(1)
            evicted = choose_evicted(self._eviction, classes, lambda rows: self.points(by_age[rows]), excess)
            self.remove([self.keys[row] for row in by_age[evicted]])

    def remove(self, keys: Iterable[str]) -> None:
        """Remove points. The last points fill the gaps, so that the others need not move."""
        if not (gone := {self._row_of.pop(key) for key in keys if key in self._row_of}):
            return
        count, left = len(self.keys), len(self.keys) - len(gone)
        gaps, last = sorted(row for row in gone if row < left), [row for row in range(left, count) if row not in gone]
        for array in (self._vectors, self._rows, self._answers):
            array[gaps] = array[last]
        for gap, row in zip(gaps, last, strict=True):
            self.keys[gap] = self.keys[row]
            self._row_of[self.keys[gap]] = gap
        self._index.remove_ids(faiss.IDSelectorRange(left, count))
        self._rows, self._answers, self._gram = self._rows[:left], self._answers[:left], None
        del self.keys[left:]

    def relabel(self, moved: Ints) -> None:
        """Change the labels' indices.

        `moved` gives each label's new index, or -1. A point that is left without a label goes.
        """
        self._answers = np.append(moved, -1)[self._answers].astype(np.int32)
        self.remove([self.keys[row] for row in np.flatnonzero(self._answers.max(1) < 0)])

    def search(self, units: Sequence[Unit], points: Floats, count: int) -> Neighbours:
        """Return the nearest points to each query. None is of the query's own group, so its label cannot leak."""
        queries = np.ascontiguousarray(points, np.float32)
        squared, rows = self._searches.nearest(queries, count + _SPARE, self._vectors, self._rows["serial"])
        groups, forms = _identities(units)
        held = self._rows if self.keys else np.zeros(1, self._ROW)
        own = held["group"][rows] == groups[:, None]
        distances = np.where((rows < 0) | own, np.inf, np.sqrt(np.maximum(squared, 0)))
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :count]
        distances = np.take_along_axis(distances, nearest, 1)
        present = np.isfinite(distances)
        rows = np.where(present, np.take_along_axis(rows, nearest, 1), 0)
        found = held[rows]
        answers = np.where(present[..., None], self._answers[rows] if self.keys else -1, -1)
        alike = present & (found["form"] == forms[:, None])
        norms = np.einsum("nd,nd->n", points, points)[:, None]
        inner = (norms + found["norm"] - np.square(np.where(present, distances, 0))) / 2
        cosines = present * inner / np.maximum(np.sqrt(norms * found["norm"]), 1e-8)
        return Neighbours(rows, distances, cosines, answers, alike, found["right"], found["entropy"])

    def expect(self, neighbours: int) -> None:
        """Prepare `products` for about this many neighbours in all, until the next change or a call with 0."""
        count = len(self.keys)
        if not 0 < count**2 < _PAIRS_PER_NEIGHBOUR * neighbours or count > _MOST_PAIRED:
            self._gram = None
        elif self._gram is None:
            self._gram = self._vectors @ self._vectors.T

    def products(self, rows: Ints) -> Floats:
        """Return the inner products of each query's neighbours with each other."""
        if self._gram is not None:
            return np.take(self._gram, rows[:, :, None] * len(self._gram) + rows[:, None, :])
        near = (self.points(rows[start : start + _QUERIES_AT_ONCE]) for start in range(0, len(rows), _QUERIES_AT_ONCE))
        return np.concatenate([some @ some.transpose(0, 2, 1) for some in near])

    def points(self, rows: Ints) -> Floats:
        """Return the stored vectors, with one more axis than `rows`."""
        return self._vectors[rows] if self.keys else np.zeros((*rows.shape, self._index.d), np.float32)

    @property
    def _vectors(self) -> Floats:
        """A view of the index's own array, which holds until the index changes."""
        if not self._index.ntotal:
            return np.zeros((0, self._index.d), np.float32)
        flat: Floats = faiss.rev_swig_ptr(self._index.get_xb(), self._index.ntotal * self._index.d)
        return flat.reshape(-1, self._index.d)


def _identities(units: Sequence[Unit]) -> Ints:
    """Return a row of numbers for the units' groups, and one for their forms. They hold within this process only."""
    return np.array([(hash(unit.group), hash(unit.form)) for unit in units], np.int64).reshape(-1, 2).T
