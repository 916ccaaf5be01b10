"""Error-aware triage, EAT (SANT, section 3.2.2 and appendices E and F)."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import cross_entropy

from recommender.domain.arrays import Arrays, Bools, Floats, Ints, align, entropy, includes, multi_hot
from recommender.learning.evidence import Evidence, choose, overlap, top_two
from recommender.learning.learner import LEAST_FLAGGED_ERROR
from recommender.learning.networks import (
    Weights,
    descend,
    forward,
    gumbel_softmax,
    new_network,
    seeded,
    settle,
    tensor,
    tensors,
)

_NEIGHBOURS = 3
# The paper asks for a positive margin but prints no value.
_MARGIN = 0.3
_PRIOR_EXAMPLES = 50


class Eat(Protocol):
    def fit(self, evidence: Evidence, probabilities: Floats, answers: Ints) -> Arrays: ...

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        """Carry fitted weights over to another list of labels."""

    def errors(self, weights: Arrays, evidence: Evidence, probabilities: Floats) -> Floats:
        """Return the probability that each unit's answer is wrong."""

    def flags(self, errors: Floats, usual_errors: Floats, share: float) -> Bools:
        """Return which units go to an expert. `usual_errors` are the estimates for a sample of the project's units."""


def neighbourhood_entropy(evidence: Evidence) -> Floats:
    """Return the paper's E ⊙ C: the entropy for each of the three nearest neighbours, times its cosine."""
    weighted = (evidence.base_entropy * evidence.cosines)[:, :_NEIGHBOURS]
    return np.pad(weighted, ((0, 0), (0, _NEIGHBOURS - weighted.shape[1])))


def class_weights(wrong: Tensor) -> Tensor:
    """Return weights for right and wrong that give each about half of the loss. One is added to both counts."""
    counts = torch.stack([1 - wrong, wrong]).sum(1) + 1
    return counts.sum() / (2 * counts)


def margin_loss(to_expert: Tensor, model_losses: Tensor) -> Tensor:
    """Return the loss of equation 2. `to_expert` is a soft share, because the printed indicator has no gradient."""
    to_model = 1 - to_expert
    kept = (to_model * model_losses).sum() / to_model.sum().clamp(min=1e-6)
    sent = (to_expert * model_losses).sum() / to_expert.sum().clamp(min=1e-6)
    return (_MARGIN + kept - sent).relu()


def _outcomes(probabilities: Floats, answers: Ints, cutoff: float) -> tuple[Tensor, Tensor]:
    """Return how wrong each answer is, and the model's loss on it. A set of labels can be partly wrong."""
    truth = multi_hot(answers, probabilities.shape[1])
    losses = -(truth * np.log(np.maximum(probabilities, 1e-6))).sum(1) / truth.sum(1)
    return tensor(1 - overlap(choose(probabilities, cutoff), truth)), tensor(losses)


@dataclass(frozen=True)
class PrintedEat:
    """A network over the unit's vector, the prediction and the neighbourhood entropy. It flags at d ≥ 0.5."""

    cutoff: float = math.inf

    def fit(self, evidence: Evidence, probabilities: Floats, answers: Ints) -> Arrays:
        inputs = self._inputs(evidence, probabilities)
        start = new_network(inputs.shape[1], 32, 2)
        if not len(answers):
            return start
        (wrong, model_losses), generator = _outcomes(probabilities, answers, self.cutoff), seeded()

        def loss(weights: Weights) -> Tensor:
            logits = forward(weights, inputs, dropout=generator)
            to_expert = gumbel_softmax(logits, generator)[:, 1]
            targets = torch.stack([1 - wrong, wrong], dim=1)
            return cross_entropy(logits, targets, class_weights(wrong)) + margin_loss(to_expert, model_losses)

        return descend(start, loss, steps=50, rate=0.003)

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        others, by_label = np.split(weights["weight0"], [-len(fitted)])
        return weights | {"weight0": np.concatenate([others, align(by_label.T, fitted, wanted).T])}

    def errors(self, weights: Arrays, evidence: Evidence, probabilities: Floats) -> Floats:
        return forward(tensors(weights), self._inputs(evidence, probabilities)).softmax(1)[:, 1].numpy()

    def flags(self, errors: Floats, usual_errors: Floats, share: float) -> Bools:
        return errors >= 0.5

    @staticmethod
    def _inputs(evidence: Evidence, probabilities: Floats) -> Tensor:
        return tensor(np.column_stack([evidence.points, neighbourhood_entropy(evidence), probabilities]))


@dataclass(frozen=True)
class CalibratedEat:
    """Starts from one minus the top probability, and learns a correction to it from the neighbourhood."""

    cutoff: float = math.inf

    def fit(self, evidence: Evidence, probabilities: Floats, answers: Ints) -> Arrays:
        inputs, doubt = self._inputs(evidence, probabilities)
        start = new_network(inputs.shape[1], 8, 1)
        if not len(answers):
            return start
        wrong, model_losses = _outcomes(probabilities, answers, self.cutoff)
        # The model's own doubt counts as some examples, or a short run without an error would rule errors out.
        truth = (len(wrong) * wrong + _PRIOR_EXAMPLES * doubt.sigmoid()) / (len(wrong) + _PRIOR_EXAMPLES)
        targets, balance = torch.stack([1 - truth, truth], dim=1), class_weights(wrong)

        def loss(weights: Weights) -> Tensor:
            # Class weights multiply the odds by their ratio. Adding it here, and not when estimating, keeps the
            # estimate a true probability.
            odds = doubt + forward(weights, inputs)[:, 0] + (balance[1] / balance[0]).log()
            logits = torch.stack([torch.zeros_like(odds), odds], dim=1)
            # Flags go by rank. A share that ignores the odds' level and spread leaves them calibrated.
            to_expert = (2 * (odds - odds.mean()) / (odds.var(correction=0) + 0.01).sqrt()).sigmoid()
            return len(wrong) * (cross_entropy(logits, targets, balance) + margin_loss(to_expert, model_losses))

        return settle(start, loss, stiffness={"": 10.0})

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        return weights

    def errors(self, weights: Arrays, evidence: Evidence, probabilities: Floats) -> Floats:
        inputs, doubt = self._inputs(evidence, probabilities)
        return (doubt + forward(tensors(weights), inputs)[:, 0]).sigmoid().numpy()

    def flags(self, errors: Floats, usual_errors: Floats, share: float) -> Bools:
        """Flag a unit whose rank among the usual errors falls in the top `share`."""
        at_least_as_bad = len(usual_errors) - np.searchsorted(np.sort(usual_errors), errors)
        flagged: Bools = (at_least_as_bad + 1 <= share * (len(usual_errors) + 1)) & (errors >= LEAST_FLAGGED_ERROR)
        return flagged

    def _inputs(self, evidence: Evidence, probabilities: Floats) -> tuple[Tensor, Tensor]:
        best, scale = probabilities.argmax(1), np.log(probabilities.shape[1] + 1)
        inputs = np.column_stack(
            [
                neighbourhood_entropy(evidence) / scale,
                entropy(probabilities) / scale,
                top_two(probabilities),
                evidence.local_mean(includes(evidence.answers, best[:, None])),
                evidence.local_mean(evidence.base_right),
                evidence.local_mean(evidence.cosines),
                evidence.base.argmax(1) == evidence.memory.argmax(1),
            ]
        )
        doubt = 1 - overlap(choose(probabilities, self.cutoff), probabilities)
        return tensor(inputs), tensor(logit(np.clip(doubt, 1e-4, 1 - 1e-4)))
