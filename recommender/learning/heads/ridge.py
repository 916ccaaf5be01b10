"""The head for texts, spans and pairs: ridge regression from vectors to labels.

Its leave-one-out predictions have a closed form, so it is judged fairly at no extra cost. It is written in torch
because scikit-learn's `RidgeCV` decomposes the whole matrix, which takes many times longer at these widths.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, to_probabilities
from recommender.domain.idle import give_way
from recommender.domain.units import Batch, Labels
from recommender.learning.heads.protocol import Fitted, Head
from recommender.learning.networks import Weights, label_loss, mean_of, settle, standardise, tensor

_PENALTIES = (0.1, 0.3, 1.0, 3.0)
# The best penalty is a ratio of noise to signal, which a sample shows as well as the whole.
_PENALTY_SAMPLE = 600
_CALIBRATED = 2000
_INTERCEPT = 0.3
_USUAL_SHARPNESS = 6.0


class Ridge(Head):
    capacity, judged = 10_000, 2_000

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        # A label's name counts as one example of it, which is all there is for a label that nobody has used yet.
        vectors = np.concatenate([labels.vectors, batch.vectors])
        named, targets = len(labels.vectors), multi_hot(answers, len(labels))
        if not len(vectors):
            return Fitted({}, targets)
        centre = mean_of(vectors)
        inputs = _inputs(vectors, centre, layout)
        outputs = tensor(np.concatenate([np.eye(named, len(labels), dtype=np.float32), targets]) - 1 / len(labels))
        groups = [*map(str, range(named)), *(unit.shared or unit.key for unit in batch.units)]

        sample = slice(-_PENALTY_SAMPLE, None)
        solutions = _solve(inputs[sample], outputs[sample], groups[sample], _PENALTIES)
        best = int(np.argmin([(held_out - outputs[sample]).square().sum().item() for _, held_out in solutions]))
        whole = len(inputs) <= _PENALTY_SAMPLE
        weights, held_out = solutions[best] if whole else _solve(inputs, outputs, groups, (_PENALTIES[best],))[0]

        sharpness, level = _calibration(held_out[named:][-_CALIBRATED:], targets[-_CALIBRATED:], labels)
        state = {"centre": centre, "weights": sharpness * weights.numpy(), "level": np.array([level])}
        return Fitted(state, to_probabilities(sharpness * held_out[named:].numpy() + level, several=labels.several))

    def scores(self, state: Arrays, batch: Batch, layout: Layout) -> Floats:
        return (
            _inputs(batch.vectors, state["centre"], layout) @ tensor(state["weights"]) + tensor(state["level"])
        ).numpy()


def _inputs(vectors: Floats, centre: Floats, layout: Layout) -> Tensor:
    """Return the standardised vectors with a constant column."""
    return torch.nn.functional.pad(standardise(layout, vectors, centre), (0, 1), value=_INTERCEPT)


def _solve(
    inputs: Tensor, outputs: Tensor, groups: Sequence[str], penalties: tuple[float, ...]
) -> list[tuple[Tensor, Tensor]]:
    """Return the weights and the held-out predictions for each penalty, using the smaller Gram matrix.

    The rows of one group are left out together, because one option's label gives away that of its rival.
    """
    dual, by_size = inputs.shape[0] <= inputs.shape[1], _rows_by_size(groups)
    gram = inputs @ inputs.T if dual else inputs.T @ inputs
    diagonal, solutions = gram.diagonal().clone(), []
    for penalty in penalties:
        give_way()
        gram.diagonal().copy_(diagonal + penalty)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        if dual:
            residuals = inverse @ outputs
            weights = inputs.T @ residuals
        else:
            weights = inverse @ (inputs.T @ outputs)
            residuals = outputs - inputs @ weights
        for rows in by_size:
            if dual:
                blocks = inverse[rows[:, :, None], rows[:, None, :]]
            else:
                blocks = torch.eye(rows.shape[1]) - (inputs[rows] @ inverse) @ inputs[rows].transpose(1, 2)
            residuals[rows] = torch.linalg.solve(blocks, residuals[rows])
        solutions.append((weights, outputs - residuals))
    return solutions


def _rows_by_size(groups: Sequence[str]) -> list[Tensor]:
    """Return tables of row numbers, with a line for each group. The groups of a table have the same size."""
    members, by_size = defaultdict[str, list[int]](list), defaultdict[int, list[list[int]]](list)
    for row, group in enumerate(groups):
        members[group].append(row)
    for rows in members.values():
        by_size[len(rows)].append(rows)
    return [part for size, some in by_size.items() for part in torch.split(torch.tensor(some), max(1024 // size, 1))]


def _calibration(scores: Tensor, targets: Floats, labels: Labels) -> tuple[float, float]:
    """Return the factor and the shift that turn held-out scores into calibrated probabilities."""

    def loss(weights: Weights) -> Tensor:
        logits = weights["sharpness"].exp() * scores + weights["level"]
        return label_loss(logits, tensor(targets), several=labels.several).sum()

    start: Arrays = {"sharpness": np.log([_USUAL_SHARPNESS]), "level": -np.log([len(labels)])}
    best = settle(start, loss, stiffness={"": 4.0})
    return float(np.exp(best["sharpness"][0])), float(best["level"][0])
