"""Which examples leave a full memory (Araida, section 3.1, appendix A.3 and the section on limitations)."""

from collections.abc import Callable

import numpy as np

from recommender.config import Eviction
from recommender.domain.arrays import Floats, Ints, unit_length


def choose_evicted(strategy: Eviction, answers: Ints, vectors_of: Callable[[Ints], Floats], count: int) -> Ints:
    """Return the rows to drop. `answers` lists the memory's labels from oldest to newest.

    Every strategy but `fifo` takes from whichever class is largest. `class-fifo` takes its oldest example,
    `class-aware` the one most like the class's prototype, and `noisy` the one least like it, a probable mistake.
    """
    if strategy == "fifo":
        return np.arange(count)
    sizes = np.bincount(answers)
    remaining = sizes.copy()
    for _ in range(count):
        remaining[remaining.argmax()] -= 1

    evicted = []
    for answer in np.flatnonzero(sizes > remaining):
        rows = np.flatnonzero(answers == answer)
        if strategy != "class-fifo":
            vectors = vectors_of(rows)
            likeness = unit_length(vectors) @ vectors.mean(0)
            rows = rows[np.argsort(-likeness if strategy == "class-aware" else likeness, kind="stable")]
        evicted.append(rows[: sizes[answer] - remaining[answer]])
    return np.concatenate(evicted)
