"""Fine-tunes the strong model's adapter together with a cosine classifier, on a GPU if there is one."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel
from transformers.utils.logging import disable_progress_bar

from recommender.domain.arrays import Arrays, Floats
from recommender.domain.idle import GIVE_WAY
from recommender.domain.progress import Advance
from recommender.encoders.adapters import Adapted
from recommender.learning.networks import label_loss, seeded, tensor

# A step takes up to this many texts, or fewer if they would have more than this many tokens.
_STEP_SIZE, _STEP_TOKENS = 16, 512
_RATES, _WARM_UP = (2e-3, 3e-3), 4
# A classifier that cannot get very sure keeps moving the encoder. Its scores are then too timid by this factor.
_SCALE, _SHARPENING = 4.0, 2.0
_START_SAMPLE, _SORTED_STEPS = 300, 4


def steps_for(examples: int) -> int:
    """The work grows about with the square root of the labels."""
    return round(3.6 * math.pow(examples, 0.55))


def fine_tune(
    weights: Path,
    layers: int,
    texts: Sequence[Sequence[int]],
    targets: Floats,
    *,
    several: bool,
    steps: int,
    advance: Advance,
) -> Arrays:
    """Return the `adapter`, and a classifier in the form that `Ridge.scores` takes. `texts` are token ids."""
    device, generator, give_way = "cuda" if torch.cuda.is_available() else "cpu", seeded(), GIVE_WAY.get()

    def pause(output: Tensor) -> None:
        give_way()
        if output.requires_grad:
            output.register_hook(lambda _: give_way())  # type: ignore[no-untyped-call]

    disable_progress_bar()  # type: ignore[no-untyped-call]
    model = Adapted(AutoModel.from_pretrained(weights, dtype=torch.float32), layers, pause).to(device)
    adapter, truth = model.neutral_adapter(generator).to(device), tensor(targets).to(device)
    size = int(np.clip(_STEP_TOKENS // np.mean([*map(len, texts)]), 4, _STEP_SIZE))

    def encode(rows: Sequence[int]) -> Tensor:
        ids = pad_sequence([torch.tensor(texts[row]) for row in rows], True, -1).to(device)
        return normalize((model(ids.clamp(min=0), adapter, ids >= 0) * (ids >= 0)[..., None]).sum(1))

    # Each label starts at the mean of its latest texts. A random start would first have to be unlearnt.
    latest = (np.flatnonzero(column)[-max(_START_SAMPLE // truth.shape[1], 1) :] for column in targets.T)
    sample = sorted({int(row) for some in latest for row in some}, key=lambda row: len(texts[row]))
    vectors = torch.cat([encode(rows) for rows in batched(sample, size, strict=False)])
    centre = vectors.mean(0)
    directions = normalize(normalize(vectors - centre).T @ truth[sample], dim=0)
    levels = several * truth.mean(0).clamp(1e-3, 0.5).logit()

    # More labels need a wider range of scores to tell apart.
    scale = _SCALE * max(1, math.log(truth.shape[1]) / 2)
    groups = [{"params": [one.requires_grad_() for one in some]} for some in ([adapter], [directions, levels])]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99))
    for step, rows in enumerate(_batches(texts, steps, size, generator)):
        for group, rate in zip(optimiser.param_groups, _RATES, strict=True):
            group["lr"] = rate * min((step + 1) / _WARM_UP, 1, 1.5 * (1 - step / steps))
        scores = scale * normalize(encode(rows) - centre) @ normalize(directions, dim=0) + levels
        optimiser.zero_grad()
        torch.autograd.backward(label_loss(scores, truth[rows], several=several).mean())
        optimiser.step()
        advance(1)

    sharpening = 1 if several else _SHARPENING
    classifier = {"weights": pad(scale * normalize(directions, dim=0), (0, 0, 0, 1)), "level": levels}
    state = {"adapter": adapter, "centre": centre} | {name: sharpening * one for name, one in classifier.items()}
    return {name: one.detach().cpu().numpy() for name, one in state.items()}


def _batches(texts: Sequence[Sequence[int]], steps: int, size: int, generator: torch.Generator) -> Iterator[list[int]]:
    """Yield the rows of each step. Texts of a similar length go together, since padding takes as long as text."""
    epochs = (torch.randperm(len(texts), generator=generator) for _ in range(steps * size // len(texts) + 1))
    for some in batched(torch.cat([*epochs])[: steps * size].tolist(), _SORTED_STEPS * size, strict=False):
        yield from map(list, batched(sorted(some, key=lambda row: len(texts[row])), size, strict=False))
