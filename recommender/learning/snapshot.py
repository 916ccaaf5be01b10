"""The result of a fit, as arrays and JSON. It holds no text, and can always be rebuilt from the label log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from recommender.config import Settings
from recommender.domain.arrays import Arrays
from recommender.domain.units import Gain, digest
from recommender.files.checksums import sealed, unsealed
from recommender.learning.keywords import Record
from recommender.learning.reliability import Reliability

# Raise this when a part changes its arrays or their meaning. Older snapshots are then refitted.
_REVISION = 9


def method_of(settings: Settings) -> str:
    """Return a name for everything that a snapshot depends on besides its data."""
    own = settings.model_dump_json(include={"preset", "encoder", "neighbours", "memory_size", "eviction"})
    return f"{_REVISION} {own} {[(base.fingerprint, sorted(base.labels.items())) for base in settings.bases]}"


def extras_of(settings: Settings) -> str:
    """Return a name for the settings that call for a new fit, although the last one can serve meanwhile."""
    return digest(settings.model_dump_json(include={"hints", "improve"}))


@dataclass(frozen=True)
class StrongHeader:
    """Describes a strong model. It has scores for `labels`, and has seen enough examples of the `known` ones.

    `decisions` counts all that there were when it was trained. `learnt` has the entry and the labels of each unit that
    it learnt, and `changed` is the share that no longer holds. `judged` lists the units with held-out scores.
    """

    encoder: str
    version: str
    labels: tuple[str, ...]
    several: bool
    known: tuple[str, ...]
    decisions: int
    learnt: dict[str, tuple[str, tuple[str, ...]]]
    judged: tuple[str, ...]
    changed: float = 0


@dataclass(frozen=True)
class Header:
    """Describes a fit.

    `position` is the last log position that the fit saw. `trained` lists the keys of the units that the head learnt,
    and `remembered` those in the memory. `decisions` counts all that the fit saw. `vocabularies` lists the labels that
    each wrapped base used, and `annotators` has the reliability of each. `unread` lists, by entry, the unmarked units
    that nobody seems to have read. `gain` is what the `strong` model earns.
    """

    method: str
    space: str
    labels: tuple[str, ...]
    several: bool
    position: int
    decisions: int
    trained: tuple[str, ...]
    remembered: tuple[str, ...] = ()
    vocabularies: tuple[tuple[str, ...], ...] = ()
    annotators: dict[str, Reliability] = field(default_factory=dict)
    unread: dict[str, list[str]] = field(default_factory=dict)
    extras: str = ""
    keywords: dict[str, Record] = field(default_factory=dict)
    can_improve: bool = False
    strong: StrongHeader | None = None
    gain: Gain | None = None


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
