"""The result of a fit, as arrays and JSON. It holds no text, and can always be rebuilt from the label log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from recommender.config import Settings
from recommender.domain.arrays import Arrays
from recommender.files.checksums import sealed, unsealed
from recommender.learning.reliability import Reliability

# Raise this when a part changes its arrays or their meaning. Older snapshots are then refitted.
_REVISION = 7


def method_of(settings: Settings) -> str:
    """Return a name for everything that a snapshot depends on besides its data."""
    own = settings.model_dump_json(include={"preset", "encoder", "neighbours", "memory_size", "eviction"})
    return f"{_REVISION} {own} {settings.base and (settings.base.fingerprint, sorted(settings.base.labels.items()))}"


@dataclass(frozen=True)
class Header:
    """Describes a fit.

    `position` is the last log position that the fit saw. `trained` lists the keys of the units that the head learnt,
    and `remembered` those in the memory. `decisions` counts all that the fit saw. `vocabulary` lists the labels that a
    wrapped base used, and `annotators` has the reliability of each. `unread` lists, by entry, the unmarked units
    that nobody seems to have read.
    """

    method: str
    space: str
    labels: tuple[str, ...]
    several: bool
    position: int
    decisions: int
    trained: tuple[str, ...]
    remembered: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
    annotators: dict[str, Reliability] = field(default_factory=dict)
    unread: dict[str, list[str]] = field(default_factory=dict)


_HEADER = TypeAdapter(Header)


@dataclass(frozen=True)
class Snapshot:
    header: Header
    parts: dict[str, Arrays]

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            f"{part}/{name}": np.ascontiguousarray(array, np.float32)
            for part, named in self.parts.items()
            for name, array in named.items()
        }
        arrays["header"] = np.frombuffer(_HEADER.dump_json(self.header), np.uint8)
        return sealed(safetensors.numpy.save(arrays))

    @classmethod
    def from_bytes(cls, data: bytes) -> Snapshot:
        """Read a snapshot, or raise ValueError if the data are damaged."""
        try:
            arrays = safetensors.numpy.load(unsealed(data))
            header = _HEADER.validate_json(arrays.pop("header").tobytes())
        except (safetensors.SafetensorError, KeyError) as error:
            raise ValueError("not a snapshot") from error
        parts: dict[str, Arrays] = {}
        for path, array in arrays.items():
            part, name = path.split("/")
            parts.setdefault(part, {})[name] = array
        return cls(header, parts)
