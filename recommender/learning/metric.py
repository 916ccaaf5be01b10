"""The memory's learnt distance, d(x, a) = ‖w ⊙ (x − a)‖ (Araida, section 3.1).

The paper learns one weight per dimension. The default ties the weights within each block: a few numbers can be learnt
from a few examples, and they do not memorise the examples by which the gate later judges the memory.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, unit_length
from recommender.learning.networks import Weights, descend, gumbel_softmax, seeded, standardise, tensor

_SAMPLE, _STEP_SIZE = 500, 128
_FEWEST = 10
_USUAL_SHARPNESS = 8.0


def project(metric: Arrays, vectors: Floats, layout: Layout) -> Floats:
    """Map vectors to where the Euclidean distance is the learnt one."""
    projected = standardise(layout, vectors, metric["centre"]).numpy()
    projected *= metric["weights"]
    return projected @ _random_directions(layout.width, layout.sketch) if layout.sketch else projected


@cache
def _random_directions(width: int, count: int) -> Floats:
    """Return a few hundred random directions.

    Distances along them are close to the true ones (Johnson-Lindenstrauss).
    """
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(max(width, count), count)))[0][:width]
    return np.asarray(directions * np.sqrt(max(width, count) / count), np.float32)


def fit_metric(vectors: Floats, answers: Ints, centre: Floats, layout: Layout, *, printed: bool) -> Arrays:
    """Minimise the vote's negative log-likelihood on the latest examples, each voted on by the others."""
    if len(answers) < _FEWEST:
        return {"centre": centre, "weights": np.ones(layout.width, np.float32)}
    points, answers = standardise(layout, vectors[-_SAMPLE:], centre), answers[-_SAMPLE:]
    labelled = unit_length(multi_hot(answers, int(answers.max()) + 1))
    agree = tensor(labelled @ labelled.T)
    groups = [1] * layout.width if printed else list(layout.widths)
    squared_distances = _by_dimension(points) if printed else _by_block(points, layout)
    generator, parts = seeded(), math.ceil(len(points) / _STEP_SIZE)
    turns = cycle(slice(first, None, parts) for first in range(parts))

    def loss(weights: Weights) -> Tensor:
        rows = next(turns)
        squared = squared_distances(_shares(weights["groups"]), rows)
        retrieved = relaxed_retrieval(squared, _USUAL_SHARPNESS * weights["sharpness"].exp(), generator, rows)
        if printed:
            retrieved = torch.nn.functional.normalize(retrieved * (squared + 1e-4).rsqrt(), p=1)
        # The floor keeps an example whose label no other has from dominating the loss.
        likelihood = (retrieved * agree[rows]).sum(1) + 0.01
        return weights["groups"].square().sum() + weights["sharpness"].square().sum() - parts * likelihood.log().sum()

    start: Arrays = {"groups": np.zeros(len(groups)), "sharpness": np.zeros(1)}
    learnt = descend(start, loss, steps=20, rate=0.15)
    return {"centre": centre, "weights": np.repeat(_shares(tensor(learnt["groups"])).sqrt().numpy(), groups)}


def relaxed_retrieval(
    squared: Tensor, sharpness: Tensor, generator: torch.Generator, rows: slice = slice(None)
) -> Tensor:
    """Draw a soft neighbour for each of `rows`. Taking the nearest ones would have no gradient."""
    return gumbel_softmax(-sharpness * squared - 1e4 * torch.eye(squared.shape[1])[rows], generator)


def _shares(logits: Tensor) -> Tensor:
    """Return the squared weights with a mean of one, so that distances keep their scale."""
    return logits.softmax(0) * len(logits)


def _by_dimension(points: Tensor) -> Callable[[Tensor, slice], Tensor]:
    return lambda shares, rows: _squared_distances(points * shares.sqrt(), rows)


def _by_block(points: Tensor, layout: Layout) -> Callable[[Tensor, slice], Tensor]:
    by_block = torch.stack([_squared_distances(points[:, block], slice(None)) for block in layout.blocks])
    return lambda shares, rows: torch.tensordot(shares, by_block[:, rows], dims=1)


def _squared_distances(points: Tensor, rows: slice) -> Tensor:
    norms = points.square().sum(1)
    return (norms[rows, None] + norms - 2 * (points[rows] @ points.T)).clamp(min=0)
