"""The bounded datastore of human decisions, searched with FAISS (Araida, section 3.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from recommender.araida.eviction import choose_evicted
from recommender.arrays import Bools, Floats, Ints
from recommender.config import Eviction


@dataclass(frozen=True)
class Neighbours:
    """One row per query, nearest first. Where the memory holds too few, a place is empty: its distance is infinite.

    `base_right` and `base_entropy` tell how the base fared on each neighbour.
    """

    rows: Ints
    distances: Floats
    answers: Ints
    base_right: Bools
    base_entropy: Floats


class Memory:
    """Holds one point per unit key. Not safe for use by two threads at once."""

    _ROW = np.dtype([("answer", "i8"), ("stamp", "i8"), ("position", "i8"), ("right", "?"), ("entropy", "f4")])

    def __init__(self, width: int, *, size: int, eviction: Eviction) -> None:
        self.keys: list[str] = []
        self._size, self._eviction = size, eviction
        self._index = faiss.IndexFlatL2(width)
        self._rows = np.zeros(0, self._ROW)
        self._row_of: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._row_of

    @property
    def bytes(self) -> int:
        return 4 * self._index.d * self._index.ntotal

    def add(
        self,
        keys: Sequence[str],
        points: Floats,
        answers: Ints,
        *,
        orders: Sequence[tuple[int, int]],
        base_right: Bools,
        base_entropy: Floats,
    ) -> None:
        """Add or replace points, then evict what does not fit."""
        self.remove(keys)
        rows = np.zeros(len(keys), self._ROW)
        rows["answer"], rows["right"], rows["entropy"] = answers, base_right, base_entropy
        rows["stamp"], rows["position"] = np.array(orders, np.int64).reshape(-1, 2).T
        self._index.add(np.ascontiguousarray(points, np.float32))
        self._rows = np.concatenate([self._rows, rows])
        self._row_of.update((key, row) for row, key in enumerate(keys, len(self.keys)))
        self.keys += keys

        if (excess := len(self.keys) - self._size) > 0:
            by_age = np.lexsort((self._rows["position"], self._rows["stamp"]))
            answers = self._rows["answer"][by_age]
            evicted = choose_evicted(self._eviction, answers, lambda rows: self.points(by_age[rows]), excess)
            self.remove([self.keys[row] for row in by_age[evicted]])

    def remove(self, keys: Iterable[str]) -> None:
        gone = {key: self._row_of[key] for key in keys if key in self._row_of}
        if gone:
            rows = np.array(list(gone.values()), np.int64)
            self._index.remove_ids(faiss.IDSelectorBatch(rows))
            self._rows = np.delete(self._rows, rows)
            self.keys = [key for key in self.keys if key not in gone]
            self._row_of = {key: row for row, key in enumerate(self.keys)}

    def search(self, keys: Sequence[str], points: Floats, count: int) -> Neighbours:
        """The nearest points to each query. A query is never its own neighbour, so its label cannot leak."""
        squared, rows = self._index.search(np.ascontiguousarray(points, np.float32), count + 1)
        own = np.array([self._row_of.get(key, -1) for key in keys])
        distances = np.where((rows < 0) | (rows == own[:, None]), np.inf, np.sqrt(np.maximum(squared, 0)))
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :count]
        distances = np.take_along_axis(distances, nearest, 1)
        rows = np.where(np.isfinite(distances), np.take_along_axis(rows, nearest, 1), 0)
        found = self._rows[rows] if self.keys else np.zeros(rows.shape, self._ROW)
        return Neighbours(rows, distances, found["answer"], found["right"], found["entropy"])

    def points(self, rows: Ints) -> Floats:
        """The stored vectors, with one more axis than `rows`."""
        shape = (*rows.shape, self._index.d)
        if not self.keys:
            return np.zeros(shape, np.float32)
        return self._index.reconstruct_batch(rows.ravel().astype(np.int64)).reshape(shape)
