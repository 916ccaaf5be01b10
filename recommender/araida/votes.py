"""Two ways for the neighbours to vote on a label."""

import numpy as np

from recommender.arrays import Floats, Ints

_KERNEL_NOISE = 0.2


def printed_vote(distances: Floats, answers: Ints, label_count: int) -> Floats:
    """g(x) of Araida, section 3.1: weights 1/d, and labels smoothed with α = 1 − 1/C.

    `distances` and `answers` have one row per query. An empty place has an infinite distance.
    """
    weights = 1 / np.maximum(distances, 1e-6)
    totals = weights.sum(1, keepdims=True)
    shares = np.where(totals > 0, _tally(weights, answers, label_count) / np.maximum(totals, 1e-30), 1 / label_count)
    smoothing = 1 - 1 / label_count
    return (shares * (1 - smoothing) + smoothing / label_count).astype(np.float32)


def kernel_vote(distances: Floats, answers: Ints, label_count: int, points: Floats) -> Floats:
    """Kernel ridge regression over the neighbours, whose vectors `points` holds. Rows are scores around zero.

    Unlike a weighted mean, it counts ten near-copies about as one, and lets a close neighbour screen off those that
    lie behind it.
    """
    products = points @ points.transpose(0, 2, 1)
    norms = np.einsum("qkk->qk", products)
    present = np.isfinite(distances)
    kernel = np.exp(2 * products - norms[:, :, None] - norms[:, None, :]) * (present[:, :, None] & present[:, None, :])
    kernel += _KERNEL_NOISE * np.eye(kernel.shape[1], dtype=np.float32)
    weights = np.linalg.solve(kernel, np.exp(-np.square(distances))[..., None])[..., 0]
    scores = _tally(weights, answers, label_count)
    centred: Floats = scores - scores.mean(1, keepdims=True)
    return centred


def _tally(weights: Floats, answers: Ints, label_count: int) -> Floats:
    totals = np.zeros((len(weights), label_count), np.float32)
    np.add.at(totals, (np.arange(len(weights))[:, None], answers), weights)
    return totals
