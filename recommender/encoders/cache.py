"""Vectors are computed once."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from recommender.domain.arrays import Floats


class VectorCache(Protocol):
    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]: ...

    def put(self, vectors: Mapping[bytes, bytes]) -> None: ...


def cached[Source](
    cache: VectorCache, maker: str, sources: Mapping[str, Source], compute: Callable[[list[Source]], Iterable[Floats]]
) -> dict[str, Floats]:
    """Return each named source's numbers, flat and in half precision. `maker` identifies what `compute` does."""
    keys = {name: hashlib.blake2b(f"{maker}\n{name}".encode(), digest_size=16).digest() for name in sources}
    known = cache.get(list(keys.values()))
    if missing := {key: sources[name] for name, key in keys.items() if key not in known}:
        computed = zip(missing, compute(list(missing.values())), strict=True)
        fresh = {key: numbers.astype(np.float16).tobytes() for key, numbers in computed}
        cache.put(fresh)
        known |= fresh
    return {name: np.frombuffer(known[key], np.float16) for name, key in keys.items()}
