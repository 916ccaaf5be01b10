"""Keeps the results of a memory's latest searches, because INCEpTION asks about the same document after each edit."""

from collections.abc import Sequence

import faiss
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from recommender.domain.arrays import Floats, Ints

_MOST_QUERIES = 2500
# A search goes this much deeper than asked, so that it stays whole when a few of its points are removed.
_DEEPER = 16
# With more new points than this, a full search is about as quick.
_MOST_NEW = 512
# A memory with fewer numbers than this is searched in next to no time.
_FEWEST_NUMBERS = 1_000_000

# The squared distances to each query's nearest points, and their rows. A row of -1 stands for no point.
Found = tuple[Floats, Ints]


class Searches:
    """A query that was searched for lately is compared only with the points added since. The result is the same.

    Each point has a serial number, which is higher than those of all earlier points.
    """

    def __init__(self, index: faiss.Index) -> None:
        self._index = index
        self._kept = LRUCache[tuple[bytes, int], tuple[int, Floats, Ints]](_MOST_QUERIES)

    def nearest(self, queries: NDArray[np.float32], count: int, points: Floats, serials: Ints) -> Found:
        """`points` and `serials` are those that the memory holds now."""
        if len(points) < count + _DEEPER or points.size < _FEWEST_NUMBERS:
            return self._index.search(queries, count)
        keys = [xxh3_128_digest(query.data) for query in queries]
        squared, rows = np.full((len(keys), count), np.inf, np.float32), np.zeros((len(keys), count), np.int64)
        latest = int(serials.max())
        found = {at: self._kept.get((key, count)) for at, key in enumerate(keys)}
        if kept := {at: one for at, one in found.items() if one and latest - one[0] <= _MOST_NEW}:
            squared[[*kept]], rows[[*kept]] = _updated([*kept.values()], queries[[*kept]], count, points, serials)
        if missing := np.flatnonzero(np.isinf(squared[:, -1])).tolist():
            deep, places = self._index.search(queries[missing], count + _DEEPER)
            squared[missing], rows[missing] = deep[:, :count], places[:, :count]
            for at, distances, numbers in zip(missing, deep, serials[places], strict=True):
                self._kept[keys[at], count] = latest, distances.copy(), numbers.copy()
        return squared, rows


def _updated(
    kept: Sequence[tuple[int, Floats, Ints]], queries: Floats, count: int, points: Floats, serials: Ints
) -> Found:
    """A distance is infinite where an earlier search no longer reaches deep enough."""
    latest, old, numbers = (np.array(some) for some in zip(*kept, strict=True))
    by_serial = np.argsort(serials)
    rows = by_serial[np.searchsorted(serials[by_serial], numbers).clip(max=len(serials) - 1)]
    new = np.flatnonzero(serials > latest.min())
    added = np.square(queries).sum(1, keepdims=True) + np.square(points[new]).sum(1) - 2 * queries @ points[new].T
    # Beyond the farthest point of the earlier search, there may be old points that it did not list.
    counts = np.hstack([serials[rows] == numbers, (serials[new] > latest[:, None]) & (added <= old[:, -1:])])
    squared = np.where(counts, np.hstack([old, added]), np.inf)
    nearest = np.argsort(squared, axis=1, kind="stable")[:, :count]
    every = np.hstack([rows, np.broadcast_to(new, added.shape)])
    return np.take_along_axis(squared, nearest, 1), np.take_along_axis(every, nearest, 1)
