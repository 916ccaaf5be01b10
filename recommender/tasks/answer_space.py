"""Vectors for the words of a text under a question, and the reader's own opinion of them."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from recommender.domain.arrays import Floats, Layout, soft_bins
from recommender.domain.documents import Label
from recommender.domain.units import NOTHING, Opinion, Spaces, Unit
from recommender.encoders.reader import Reader
from recommender.encoders.words import hashed

# What a word is to the answer.
FIRST, LAST, ONLY = "(", ")", "|"
_LOGS, _HASHED = np.linspace(-14, 0, 15), 128


class AnswerSpace:
    """A unit's text is the question, and its mention is a word in a window that holds the whole text."""

    def __init__(self, reader: Reader) -> None:
        self.name, self._reader = f" {reader.name}", reader
        widths = 2 * len(_LOGS), 4 * len(_LOGS), reader.width, _HASHED, _HASHED
        self.layout = Layout(widths, strengths=(1, 0.7, 1, 1, 0.7))

    def vectors(self, units: Sequence[Unit]) -> Floats:
        if not units:
            return self.label_vectors(())
        rows = self.rows(units, reach=1).astype(np.float32)
        chances = np.column_stack([rows[:, 1, :2], rows[:, 0, :2], rows[:, 2, :2]])
        bins = soft_bins(chances.ravel(), _LOGS).reshape(len(units), -1)
        words = hashed(map(_around, units), _HASHED)
        questions = hashed(([*unit.texts[0].casefold().split()] for unit in units), _HASHED)
        return np.hstack([bins, rows[:, 1, 2:], words, questions], dtype=np.float16)

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        return np.zeros((0, self.layout.width), np.float16)

    def rows(self, units: Sequence[Unit], *, reach: int) -> Floats:
        """Return what the reader says of each unit's word, and of those within `reach` on either side."""
        read = self._reader.read((unit.texts[0], unit.mentions[0].window) for unit in units)
        steps, words = np.arange(-reach, reach + 1), (unit.mentions[0] for unit in units)
        return np.array([read[word.window.key].take(word.start + steps, axis=0, mode="clip") for word in words])


class ReaderBase:
    """The reader as the base of a learner."""

    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces

    def opinions(self, units: Sequence[Unit]) -> list[Opinion | None]:
        rows = cast(AnswerSpace, self._spaces.suited_to(units)).rows(units, reach=0) if units else np.zeros((0, 1, 2))
        return [
            Opinion({FIRST: a * (1 - b), LAST: b * (1 - a), ONLY: a * b, NOTHING: (1 - a) * (1 - b)})
            for a, b in np.exp(rows[:, 0, :2].astype(float)).tolist()
        ]

    def matching_labels(self, label: str, values: tuple[str, ...]) -> list[int]:
        return [number for number, value in enumerate(values) if value[:1] == label]


def _around(unit: Unit) -> list[str]:
    words, at = unit.mentions[0].window.words, unit.mentions[0].start
    return [f"{near - at} {words[near].casefold()}" for near in (at - 1, at, at, at + 1) if 0 <= near < len(words)]
