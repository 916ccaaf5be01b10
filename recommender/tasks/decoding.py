"""From each token's tag probabilities to the probabilities of whole spans."""

from collections.abc import Iterator

import numpy as np

from recommender.domain.arrays import Floats

_LEAST = 0.1


def span_probabilities(
    outside: Floats, begin: Floats, inside: Floats, *, continuing: float = 0.0
) -> Iterator[tuple[int, int, Floats]]:
    """Yield every likely span's first token, the token after its last, and its probability under each label.

    `begin` and `inside` have a row per token and a column per label. Only well-formed sequences of tags count, so a
    token's doubt is settled by those around it (the forward-backward algorithm). `continuing` is the odds that a span
    runs in from the window before.
    """
    count = len(outside)
    begin = begin.copy()
    begin[0] += continuing * inside[0]
    # The weight of all taggings of the tokens before a boundary, and of those after it, in which no span crosses it.
    before, after = np.ones(count + 1), np.ones(count + 1)
    running = np.zeros(begin.shape[1])
    for token in range(count):
        running = before[token] * begin[token] + running * inside[token]
        before[token + 1] = before[token] * outside[token] + running.sum()
    # The weight of all that may follow a token that lies in a span of each label.
    rest = np.ones(begin.shape)
    for token in reversed(range(count)):
        if token + 1 < count:
            rest[token] = after[token + 1] + inside[token + 1] * rest[token + 1]
        after[token] = outside[token] * after[token + 1] + begin[token] @ rest[token]

    opened = before[:-1, None] * begin / max(before[count], 1e-300)
    for start in np.flatnonzero((opened * rest).sum(1) >= _LEAST).tolist():
        running = opened[start]
        for end in range(start + 1, count + 1):
            if (probabilities := running * after[end]).sum() >= _LEAST:
                yield start, end, probabilities
            if end == count or (running := running * inside[end]) @ rest[end] < _LEAST:
                break
