"""What a kind of task provides."""

from collections.abc import Callable, Sequence
from typing import Protocol

from recommender.documents import Document, Entry, Mark
from recommender.encoders.encoder import Encoder
from recommender.units import Example, Space, Unit


class Task(Protocol):
    def examples(self, entry: Entry) -> list[Example]:
        """What an entry teaches about this task's target."""

    def units(self, document: Document, marks: Sequence[Mark], sample: Callable[[], Sequence[Unit]]) -> list[Unit]:
        """The units to suggest a label for, given the marks that the annotator has already put on the document.

        `sample` returns some of the units that people have decided.
        """

    def space(self, name: str, encoder: Encoder) -> Space: ...
