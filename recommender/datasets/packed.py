"""Holds a file's entries compressed, because a million of them as objects would take ten times the file's size."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import batched
from typing import overload

from msgspec import msgpack

from recommender.domain.documents import Entry

_CHUNK = 256


class Packed(Sequence[Entry]):
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._chunks, self._count = list[bytes](), 0
        for some in batched(entries, _CHUNK, strict=False):
            self._chunks.append(zlib.compress(msgpack.encode(some), 1))
            self._count += len(some)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Entry]:
        return (entry for chunk in self._chunks for entry in _unpacked(chunk))

    @overload
    def __getitem__(self, index: int) -> Entry: ...

    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...

    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        if isinstance(numbers := range(self._count)[index], range):
            return [self[number] for number in numbers]
        return _unpacked(self._chunks[numbers // _CHUNK])[numbers % _CHUNK]


@lru_cache(maxsize=2)
def _unpacked(chunk: bytes) -> list[Entry]:
    return msgpack.decode(zlib.decompress(chunk), type=list[Entry])
