"""What the learner works on, whatever the kind of task: units with a vector and a label."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from recommender.arrays import Floats, Layout
from recommender.documents import Label, Span


@dataclass(frozen=True, slots=True)
class Unit:
    """Something that takes one label. Units with the same `key` are exact repeats, wherever they stand."""

    key: str
    texts: tuple[str, ...]
    span: Span | None = None

    @classmethod
    def of(cls, *texts: str, span: Span | None = None) -> Self:
        """A unit whose identity ignores spacing and Unicode composition, which annotators cannot see."""
        clean = tuple(" ".join(unicodedata.normalize("NFC", text).split()) for text in texts)
        return cls(hashlib.blake2b("\n".join(clean).encode(), digest_size=12).hexdigest(), clean, span)


def portions(units: Iterable[Unit], *, most: int = 64) -> Iterator[list[Unit]]:
    """Consecutive groups that each take a short while to encode, so that a deadline can be checked between them."""
    portion: list[Unit] = []
    characters = 0
    for unit in units:
        portion.append(unit)
        characters += sum(map(len, unit.texts))
        if len(portion) == most or characters > 250 * most:
            yield portion
            portion, characters = [], 0
    if portion:
        yield portion


@dataclass(frozen=True, slots=True)
class Example:
    """A human decision on a unit. Of two decisions on the same unit, the one with the higher `order` is in force."""

    unit: Unit
    label: str
    entry: str
    document: str
    order: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Batch:
    """Units with their vectors, one row each."""

    units: Sequence[Unit]
    vectors: Floats

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.units[rows], self.vectors[rows])


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels on offer, in the order of every label axis, with the vectors of their names."""

    values: tuple[str, ...]
    vectors: Floats

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """The learner's answer for a unit.

    `ranked` holds the likeliest labels with their probabilities, best first. `neighbours` holds the unit key and label
    of the decisions to cite, nearest first. `base_weight` is the gate's λ.
    """

    ranked: tuple[tuple[str, float], ...]
    error: float
    flagged: bool
    neighbours: tuple[tuple[str, str], ...]
    base_label: str
    base_weight: float

    @property
    def label(self) -> str:
        return self.ranked[0][0]

    @property
    def score(self) -> float:
        return self.ranked[0][1]


class Space(Protocol):
    """Turns one kind of unit into vectors with one encoder."""

    @property
    def name(self) -> str:
        """Identifies the encoder. What was fitted in one space is useless in another."""

    @property
    def layout(self) -> Layout: ...

    def vectors(self, units: Sequence[Unit]) -> Floats: ...

    def label_vectors(self, labels: Sequence[Label]) -> Floats: ...


class Spaces(Protocol):
    """The spaces that a learner may use."""

    def suited_to(self, units: Sequence[Unit]) -> Space: ...

    def named(self, name: str) -> Space | None:
        """None if this release or these settings do not offer it."""
