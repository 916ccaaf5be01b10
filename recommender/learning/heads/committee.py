"""The head for tokens: a committee of small networks, each trained without one part of the windows.

A linear model loses rare tags among the many unmarked tokens. The member that has not seen a token gives its held-out
prediction, and all members train in one pass over shared inputs.
"""

import zlib

import numpy as np
import torch
from torch import Tensor

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, to_probabilities
from recommender.domain.idle import give_way
from recommender.domain.units import Batch, Labels
from recommender.learning.heads.protocol import Fitted
from recommender.learning.networks import Weights, label_loss, mean_of, seeded, standardise, tensor, tensors

_MEMBERS, _HIDDEN = 6, 32
_STEP_SIZE, _EPOCHS = 128, 5
_FEWEST_STEPS, _MOST_STEPS, _ROUGH_STEPS = 120, 2000, 250
_RATE, _DECAY, _DROPOUT = 0.01, 1.0, 0.3
# A label is drawn in proportion to this power of its count, so that a short training meets the rare ones.
_BALANCE = 0.6
_INPUT_SIZE = 0.6
_AT_ONCE = 512


class Committee:
    capacity, judged = 60_000, 6_000

    def __init__(self, most_steps: int = _MOST_STEPS) -> None:
        self._most_steps = most_steps

    def rough(self, count: int) -> Committee:
        return Committee(_ROUGH_STEPS) if self._steps_for(count) > 2 * _ROUGH_STEPS else self

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        if not len(batch):
            return Fitted({}, multi_hot(answers, len(labels)))
        centre = mean_of(batch.vectors)
        inputs = torch.empty(batch.vectors.shape, dtype=torch.float16)
        for start in range(0, len(batch), _AT_ONCE):
            inputs[start : start + _AT_ONCE] = _inputs(batch.vectors[start : start + _AT_ONCE], centre, layout)
        left_out_by = torch.tensor([zlib.crc32(unit.group.encode()) % _MEMBERS for unit in batch.units])
        if left_out_by.min() == left_out_by.max():
            left_out_by = torch.arange(len(batch)) % _MEMBERS
        targets = tensor(multi_hot(answers, len(labels)))
        weights = _train(inputs, targets, left_out_by, self._steps_for(len(batch)), several=labels.several)

        scores = torch.cat(
            [
                _scores(weights, some.float())[members, torch.arange(len(some))]
                for some, members in zip(torch.split(inputs, _AT_ONCE), torch.split(left_out_by, _AT_ONCE), strict=True)
            ]
        )
        state = {"centre": centre, **{name: weight.numpy() for name, weight in weights.items()}}
        return Fitted(state, to_probabilities(scores.numpy(), several=labels.several))

    def scores(self, state: Arrays, batch: Batch, layout: Layout) -> Floats:
        return _scores(tensors(state), _inputs(batch.vectors, state["centre"], layout)).mean(0).numpy()

    def _steps_for(self, count: int) -> int:
        return min(max(_FEWEST_STEPS, _EPOCHS * count // _STEP_SIZE), self._most_steps)


def _inputs(vectors: Floats, centre: Floats, layout: Layout) -> Tensor:
    return standardise(layout, vectors, centre).mul_(_INPUT_SIZE * layout.width**0.5)


def _scores(weights: Weights, inputs: Tensor) -> Tensor:
    """Return scores of shape (members, units, labels)."""
    # With the units in the columns, the product for the gradient needs no transposed operand, which is slower.
    hidden = torch.nn.functional.gelu(torch.addmm(weights["bias0"], weights["weight0"], inputs.T))
    return torch.baddbmm(weights["bias1"], hidden.view(_MEMBERS, _HIDDEN, -1).transpose(1, 2), weights["weight1"])


def _train(inputs: Tensor, targets: Tensor, left_out_by: Tensor, steps: int, *, several: bool) -> Weights:
    generator, width, label_count = seeded(), inputs.shape[1], targets.shape[1]
    weights = {
        "weight0": torch.randn(width, _MEMBERS * _HIDDEN, generator=generator).T.contiguous() * 0.5 / width**0.5,
        "bias0": torch.zeros(_MEMBERS * _HIDDEN, 1),
        "weight1": torch.randn(_MEMBERS, _HIDDEN, label_count, generator=generator) * 0.3 / _HIDDEN**0.5,
        "bias1": torch.full((_MEMBERS, 1, label_count), -several * float(np.log(label_count))),
    }
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=_DECAY, fused=True)
    chances = (targets * targets.sum(0).clamp(min=1) ** (_BALANCE - 1)).amax(1)
    draws = torch.multinomial(chances, steps * _STEP_SIZE, replacement=True, generator=generator).view(steps, -1)
    # Drawing a new mask for each step would take longer than the step.
    masks = (torch.rand(4 * _STEP_SIZE, width, generator=generator) > _DROPOUT) / (1 - _DROPOUT)
    for step, rows in enumerate(draws):
        give_way()
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 10, 1 - step / steps)
        scores = _scores(
            weights, inputs.index_select(0, rows).float().mul_(masks[step % (3 * _STEP_SIZE) :][:_STEP_SIZE])
        )
        learns = left_out_by[rows] != torch.arange(_MEMBERS)[:, None]
        optimiser.zero_grad()
        torch.autograd.backward((label_loss(scores, targets[rows], several=several) * learns).mean())
        optimiser.step()
    return {name: weight.detach() for name, weight in weights.items()}
