"""Low-rank adapters (LoRA, Hu et al. 2021). A project's fine-tuning is one short vector, and all share the encoder."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

_RANK = 8


class Adapted(nn.Module):
    """An encoder whose linear maps in its top `layers` are each changed by a part of the adapter that a call gives.

    `on_layer` sees the output of each linear map.
    """

    def __init__(self, model: nn.Module, layers: int, on_layer: Callable[[Tensor], None] = lambda _: None) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        top = [*model.get_submodule("encoder.layer").children()][-layers:]
        maps = [one for layer in top for one in layer.modules() if isinstance(one, nn.Linear)]
        self._shapes = [shape for one in maps for shape in ((one.in_features, _RANK), (_RANK, one.out_features))]
        self._factors: list[Tensor] = []
        for number, one in enumerate(maps):
            one.register_forward_hook(partial(self._adapt, 2 * number))
        for one in (one for one in model.modules() if isinstance(one, nn.Linear)):
            one.register_forward_hook(lambda _map, _inputs, output: on_layer(output))

    def neutral_adapter(self, generator: torch.Generator) -> Tensor:
        """Return an adapter that changes nothing yet, because each second factor is zero."""
        factors = (torch.randn(shape, generator=generator) * 0.6 / shape[0] ** 0.5 for shape in self._shapes)
        return torch.cat([one.flatten() * (1 - number % 2) for number, one in enumerate(factors)])

    def forward(self, ids: Tensor, adapter: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return the last layer's token vectors."""
        parts = torch.split(adapter, [rows * columns for rows, columns in self._shapes])
        self._factors = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        states: Tensor = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        self._factors = []
        return states

    def _adapt(self, first: int, _map: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + inputs[0] @ self._factors[first] @ self._factors[first + 1]
