"""Vectors are computed once."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from compression import zstd
from typing import Protocol

import numpy as np

from recommender.domain.arrays import Floats

# Six bits of each number's mantissa are kept. The 8-bit models' own noise is many times what that loses.
_DROPPED_BITS = 4


class VectorCache(Protocol):
    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]: ...

    def put(self, vectors: Mapping[bytes, bytes]) -> None: ...


def cached[Source](
    cache: VectorCache, maker: str, sources: Mapping[str, Source], compute: Callable[[list[Source]], Iterable[Floats]]
) -> dict[str, Floats]:
    """Return each named source's numbers, flat and in half precision. `maker` identifies what `compute` does."""
    keys = {name: hashlib.blake2b(f"packed {maker}\n{name}".encode(), digest_size=16).digest() for name in sources}
    known = cache.get(list(keys.values()))
    if missing := {key: sources[name] for name, key in keys.items() if key not in known}:
        computed = zip(missing, compute(list(missing.values())), strict=True)
        fresh = {key: _packed(numbers) for key, numbers in computed}
        cache.put(fresh)
        known |= fresh
    return {name: _unpacked(known[key]) for name, key in keys.items()}


def _packed(numbers: Floats) -> bytes:
    """The high and the low bytes each compress far better on their own."""
    bits = numbers.astype("<f2").view("<u2").ravel()
    rounded = (bits + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS << _DROPPED_BITS
    compressor, (low, high) = zstd.ZstdCompressor(1), rounded.astype("<u2").view(np.uint8).reshape(-1, 2).T
    return compressor.compress(low.tobytes(), compressor.FLUSH_BLOCK) + compressor.compress(
        high.tobytes(), compressor.FLUSH_FRAME
    )


def _unpacked(packed: bytes) -> Floats:
    low, high = np.frombuffer(zstd.decompress(packed), np.uint8).reshape(2, -1)
    return ((high.astype(np.uint16) << 8) | low).view(np.float16)
