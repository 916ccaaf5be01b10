"""Two ways for the neighbours to vote on a label."""

import numpy as np

from recommender.domain.arrays import Floats, Ints

_KERNEL_NOISE = 0.2


def printed_vote(distances: Floats, answers: Ints, label_count: int) -> Floats:
    """Return g(x) of Araida, section 3.1, with weights 1/d and labels smoothed by α = 1 − 1/C.

    `distances` and `answers` have one row per query. An empty place has an infinite distance.
    """
    weights = 1 / np.maximum(distances, 1e-6)
    totals = weights.sum(1, keepdims=True)
    shares = np.where(totals > 0, tally(weights, answers, label_count) / np.maximum(totals, 1e-30), 1 / label_count)
    smoothing = 1 - 1 / label_count
    return np.asarray(shares * (1 - smoothing) + smoothing / label_count, np.float32)


def kernel_vote(distances: Floats, answers: Ints, label_count: int, products: Floats) -> Floats:
    """Return scores near 0 or 1 from kernel ridge regression over the neighbours, given their inner products.

    Unlike a weighted mean, it counts ten near-copies about as one, and lets a close neighbour screen off those that
    lie behind it.
    """
    norms = np.einsum("qkk->qk", products)
    present = np.isfinite(distances)
    kernel = np.exp(2 * products - norms[:, :, None] - norms[:, None, :]) * (present[:, :, None] & present[:, None, :])
    kernel += _KERNEL_NOISE * np.eye(kernel.shape[1], dtype=np.float32)
    weights = np.linalg.solve(kernel, np.exp(-np.square(distances))[..., None])[..., 0]
    return tally(weights, answers, label_count)


def tally(weights: Floats, answers: Ints, label_count: int) -> Floats:
    """Return the summed weight of the neighbours that have each label, for each query."""
    present = answers >= 0
    rows, neighbours, _ = present.nonzero()
    cells = rows * label_count + answers[present]
    totals = np.bincount(cells, weights[rows, neighbours], len(weights) * label_count)
    return totals.reshape(-1, label_count).astype(np.float32)
