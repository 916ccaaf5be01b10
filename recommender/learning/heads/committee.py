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
_FEWEST_STEPS, _MOST_STEPS = 120, 2000
_RATE, _DECAY, _DROPOUT = 0.01, 1.0, 0.3
# A label is drawn in proportion to this power of its count, so that a short training meets the rare ones.
_BALANCE = 0.6
_INPUT_SIZE = 0.6
_AT_ONCE = 4096


class Committee:
    capacity, judged = 60_000, 6_000

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        if not len(batch):
            return Fitted({}, multi_hot(answers, len(labels)))
        centre = mean_of(batch.vectors)
        starts = range(0, len(batch), _AT_ONCE)
        inputs = torch.cat(
            [_inputs(batch.vectors[start : start + _AT_ONCE], centre, layout).half() for start in starts]
        )
        left_out_by = torch.tensor([zlib.crc32(unit.group.encode()) % _MEMBERS for unit in batch.units])
        if left_out_by.min() == left_out_by.max():
            left_out_by = torch.arange(len(batch)) % _MEMBERS
        weights = _train(inputs, tensor(multi_hot(answers, len(labels))), left_out_by, several=labels.several)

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


def _inputs(vectors: Floats, centre: Floats, layout: Layout) -> Tensor:
    return standardise(layout, vectors, centre).mul_(_INPUT_SIZE * layout.width**0.5)


def _scores(weights: Weights, inputs: Tensor) -> Tensor:
    """Return scores of shape (members, units, labels)."""
    hidden = torch.nn.functional.gelu(torch.addmm(weights["bias0"], inputs, weights["weight0"]))
    return torch.baddbmm(weights["bias1"], hidden.view(-1, _MEMBERS, _HIDDEN).transpose(0, 1), weights["weight1"])


def _train(inputs: Tensor, targets: Tensor, left_out_by: Tensor, *, several: bool) -> Weights:
    generator, width, label_count = seeded(), inputs.shape[1], targets.shape[1]
    weights = {
        "weight0": torch.randn(width, _MEMBERS * _HIDDEN, generator=generator) * 0.5 / width**0.5,
        "bias0": torch.zeros(_MEMBERS * _HIDDEN),
        "weight1": torch.randn(_MEMBERS, _HIDDEN, label_count, generator=generator) * 0.3 / _HIDDEN**0.5,
        "bias1": torch.full((_MEMBERS, 1, label_count), -several * float(np.log(label_count))),
    }
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=_DECAY, fused=True)
    steps = min(max(_FEWEST_STEPS, _EPOCHS * len(inputs) // _STEP_SIZE), _MOST_STEPS)
    chances = (targets * targets.sum(0).clamp(min=1) ** (_BALANCE - 1)).amax(1)
    draws = torch.multinomial(chances, steps * _STEP_SIZE, replacement=True, generator=generator).view(steps, -1)
    # Drawing a new mask for each step would take longer than the step.
    masks = (torch.rand(4 * _STEP_SIZE, width, generator=generator) > _DROPOUT) / (1 - _DROPOUT)
    for step, rows in enumerate(draws):
        give_way()
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 10, 1 - step / steps)
        scores = _scores(weights, inputs[rows] * masks[step % (3 * _STEP_SIZE) :][:_STEP_SIZE])
        learns = left_out_by[rows] != torch.arange(_MEMBERS)[:, None]
        optimiser.zero_grad()
        torch.autograd.backward((label_loss(scores, targets[rows], several=several) * learns).mean())
        optimiser.step()
    return {name: weight.detach() for name, weight in weights.items()}
