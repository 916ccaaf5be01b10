"""The small torch networks of the gate and the error estimator, and their two ways of training.

Weights are plain dictionaries and every random draw comes from a local generator. A fit is therefore a function of its
data alone, whatever other threads do, and its result is stored without pickling.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recommender.domain.arrays import Arrays, Floats, Layout, unit_length
from recommender.domain.idle import give_way

Weights = dict[str, Tensor]
Loss = Callable[[Weights], Tensor]

_LAYERS = 3
_DROPOUT = 0.2


def seeded() -> torch.Generator:
    return torch.Generator().manual_seed(0)


def tensor(array: Floats) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


def tensors(arrays: Arrays) -> Weights:
    return {name: tensor(array) for name, array in arrays.items()}


def standardise(layout: Layout, vectors: Floats, centre: Floats) -> Tensor:
    """Centre, then give every block its share of a unit length.

    Encoders put all texts in a narrow cone. Without centring, every pair of texts looks alike. It is done in torch
    because NumPy reads half-precision numbers several times more slowly.
    """
    centred = torch.from_numpy(vectors).to(torch.float32, copy=True).sub_(tensor(centre))
    for block, length in zip(
        layout.blocks, unit_length(np.array(layout.strengths or [1] * len(layout.widths))), strict=True
    ):
        part = centred[:, block]
        part *= float(length) / torch.linalg.vector_norm(part, dim=1, keepdim=True).clamp(min=1e-4)
    return centred


def mean_of(vectors: Floats) -> Floats:
    """Return the mean row, or zeros if there is none."""
    # Converting a few rows at a time is ten times as quick as a sum that converts by itself.
    sums = [some.float().sum(0) for some in torch.split(torch.from_numpy(vectors), 256)]
    return (torch.stack(sums).sum(0) / max(len(vectors), 1)).numpy()


def new_network(inputs: int, hidden: int, outputs: int) -> Arrays:
    """Return three fully connected layers. The last starts at zero, so an untrained network changes nothing."""
    generator, arrays = seeded(), {}
    for layer, (rows, columns) in enumerate(pairwise([inputs, hidden, hidden, outputs])):
        scale = (2 / rows) ** 0.5 if layer < _LAYERS - 1 else 0.0
        arrays[f"weight{layer}"] = (scale * torch.randn(rows, columns, generator=generator)).numpy()
        arrays[f"bias{layer}"] = torch.zeros(columns).numpy()
    return arrays


def forward(weights: Weights, inputs: Tensor, *, dropout: torch.Generator | None = None) -> Tensor:
    """Return the network's outputs before any squashing. Pass a generator while training to apply dropout."""
    values = inputs
    for layer in range(_LAYERS):
        if layer:
            values = values.relu()
        if layer and dropout is not None:
            values = values * (torch.rand(values.shape, generator=dropout) > _DROPOUT) / (1 - _DROPOUT)
        values = values @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
    return values


def gumbel_softmax(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Return a differentiable draw of one option per row (Jang et al. 2016). Torch's own takes no generator."""
    uniform = torch.rand(logits.shape, generator=generator).clamp(1e-7, 1 - 1e-7)
    return (logits - (-uniform.log()).log()).softmax(-1)


def descend(start: Arrays, loss: Loss, *, steps: int, rate: float) -> Arrays:
    """Minimise a noisy loss with Adam."""
    return _train(start, loss, lambda parameters: torch.optim.Adam(parameters, lr=rate), steps)


def settle(start: Arrays, loss: Loss, *, stiffness: dict[str, float]) -> Arrays:
    """Minimise a summed loss with L-BFGS, under a Gaussian prior that pulls each weight back to its start.

    With a few examples the result stays near the start; with many, the data win. `stiffness` gives the prior's
    precision by weight name, and under "" for all others.
    """
    anchors = tensors(start)
    spread = {name: stiffness.get(name, stiffness[""]) ** -0.5 for name in start}

    def shifted(offsets: Weights) -> Weights:
        return {name: anchors[name] + spread[name] * offset for name, offset in offsets.items()}

    def posterior(offsets: Weights) -> Tensor:
        return loss(shifted(offsets)) + torch.cat([offset.flatten() for offset in offsets.values()]).square().sum() / 2

    def optimiser(parameters: list[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.LBFGS(parameters, max_iter=30, tolerance_change=1e-3, line_search_fn="strong_wolfe")

    offsets = _train({name: 0 * array for name, array in start.items()}, posterior, optimiser, 1)
    return {name: weight.numpy() for name, weight in shifted(tensors(offsets)).items()}


def label_loss(logits: Tensor, targets: Tensor, *, several: bool) -> Tensor:
    """Return the negative log-likelihood of each row's labels, which `targets` marks along the last axis."""
    if several:
        return binary_cross_entropy_with_logits(logits, targets.expand_as(logits), reduction="none").sum(-1)
    return -(targets * logits.log_softmax(-1)).sum(-1)


def load_optimisers() -> None:
    """Make an optimiser ahead of time, because the first one makes torch spend a second on imports."""
    torch.optim.Adam([torch.zeros(1)])


def _train(start: Arrays, loss: Loss, make: Callable[[list[Tensor]], torch.optim.Optimizer], steps: int) -> Arrays:
    weights = {name: weight.clone().requires_grad_() for name, weight in tensors(start).items()}
    optimiser = make(list(weights.values()))

    def evaluate() -> float:
        give_way()
        optimiser.zero_grad()
        value = loss(weights)
        torch.autograd.backward(value)
        return value.item()

    for _ in range(steps):
        optimiser.step(evaluate)
    return {name: weight.detach().numpy() for name, weight in weights.items()}
