"""The head for texts, spans and pairs: ridge regression from vectors to labels.

Its leave-one-out predictions have a closed form, so it is judged fairly at no extra cost. It is written in torch
because scikit-learn's `RidgeCV` decomposes the whole matrix, which takes many times longer at these widths.
"""

import numpy as np
import torch
from torch import Tensor

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, to_probabilities
from recommender.domain.units import Batch, Labels
from recommender.learning.heads.protocol import Fitted
from recommender.learning.networks import Weights, label_loss, mean_of, settle, standardise, tensor

_PENALTIES = (0.1, 0.3, 1.0, 3.0)
# The best penalty is a ratio of noise to signal, which a sample shows as well as the whole.
_PENALTY_SAMPLE = 600
_CALIBRATED = 2000
_INTERCEPT = 0.3
_USUAL_SHARPNESS = 6.0


class Ridge:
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

        sample = slice(-_PENALTY_SAMPLE, None)
        solutions = _solve(inputs[sample], outputs[sample], _PENALTIES)
        best = int(np.argmin([(held_out - outputs[sample]).square().sum().item() for _, held_out in solutions]))
        whole = len(inputs) <= _PENALTY_SAMPLE
        weights, held_out = solutions[best] if whole else _solve(inputs, outputs, (_PENALTIES[best],))[0]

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


def _solve(inputs: Tensor, outputs: Tensor, penalties: tuple[float, ...]) -> list[tuple[Tensor, Tensor]]:
    """Return the weights and the leave-one-out predictions for each penalty, using the smaller Gram matrix."""
    dual = inputs.shape[0] <= inputs.shape[1]
    gram = inputs @ inputs.T if dual else inputs.T @ inputs
    diagonal, solutions = gram.diagonal().clone(), []
    for penalty in penalties:
        gram.diagonal().copy_(diagonal + penalty)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        if dual:
            coefficients = inverse @ outputs
            weights, residuals = inputs.T @ coefficients, coefficients / inverse.diagonal()[:, None]
        else:
            weights = inverse @ (inputs.T @ outputs)
            leverage = torch.cat([((rows @ inverse) * rows).sum(1) for rows in torch.split(inputs, 1024)])
            residuals = (outputs - inputs @ weights) / (1 - leverage)[:, None]
        solutions.append((weights, outputs - residuals))
    return solutions


def _calibration(scores: Tensor, targets: Floats, labels: Labels) -> tuple[float, float]:
    """Return the factor and the shift that turn held-out scores into calibrated probabilities."""

    def loss(weights: Weights) -> Tensor:
        logits = weights["sharpness"].exp() * scores + weights["level"]
        return label_loss(logits, tensor(targets), several=labels.several).sum()

    start: Arrays = {"sharpness": np.log([_USUAL_SHARPNESS]), "level": -np.log([len(labels)])}
    best = settle(start, loss, stiffness={"": 4.0})
    return float(np.exp(best["sharpness"][0])), float(best["level"][0])
