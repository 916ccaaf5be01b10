"""Vectors for tokens, spans and pairs of spans, from those of their words in context."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from recommender.domain.arrays import Floats, Layout
from recommender.domain.documents import Label
from recommender.domain.units import Mention, Unit
from recommender.encoders.words import WordEncoder, hashed

_AT_ONCE = 1024
_KIND_WIDTH, _PATH_WIDTH = 64, 512
_BEFORE_STRENGTH = 0.4

Words = Mapping[str, Floats]


class _WordSpace(ABC):
    layout: Layout

    def __init__(self, name: str, encoder: WordEncoder) -> None:
        self.name, self._encoder = f"{name} {encoder.name} {type(self).__name__}", encoder

    def vectors(self, units: Sequence[Unit]) -> Floats:
        vectors = np.empty((len(units), self.layout.width), np.float16)
        for start in range(0, len(units), _AT_ONCE):
            some = [unit.mentions for unit in units[start : start + _AT_ONCE]]
            words = self._encoder.encode(mention.window for mentions in some for mention in mentions)
            vectors[start : start + len(some)] = self._compose(some, words)
        return vectors

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        return np.zeros((0, self.layout.width), np.float16)

    @abstractmethod
    def _compose(self, units: Sequence[Sequence[Mention]], words: Words) -> Floats: ...


class TokenSpace(_WordSpace):
    """A word, and the one before it under the first model, which tells whether a span begins or goes on."""

    def __init__(self, name: str, encoder: WordEncoder) -> None:
        super().__init__(name, encoder)
        own = encoder.layout
        self.layout = replace(own, widths=(*own.widths, own.widths[0]), strengths=(*own.strengths, _BEFORE_STRENGTH))

    def _compose(self, units: Sequence[Sequence[Mention]], words: Words) -> Floats:
        rows, width = np.zeros((len(units), self.layout.width), np.float16), self.layout.widths[0]
        for row, (mention,) in zip(rows, units, strict=True):
            window = words[mention.window.key]
            row[:-width] = window[mention.start]
            if mention.start:
                row[-width:] = window[mention.start - 1, :width]
        return rows


class RegionSpace(_WordSpace):
    """A span's words, its kind, and its whole window, which decides a label such as a sentiment towards it."""

    def __init__(self, name: str, encoder: WordEncoder) -> None:
        super().__init__(name, encoder)
        own, self._topic = encoder.layout, encoder.layout.blocks[encoder.model_count - 1]
        widths = (*own.widths, own.widths[encoder.model_count - 1], _KIND_WIDTH)
        self.layout = Layout(widths, strengths=(*own.strengths, 0.7, 0.5))

    def _compose(self, units: Sequence[Sequence[Mention]], words: Words) -> Floats:
        own = [_mean(_rows(mention, words)) for (mention,) in units]
        context = [_mean(words[mention.window.key][:, self._topic]) for (mention,) in units]
        return np.hstack([own, context, hashed((mention.kind.split("\n") for (mention,) in units), _KIND_WIDTH)])


class PairSpace(_WordSpace):
    """The two spans under the last model, the words between them under all, their wording, and the spans' kinds."""

    def __init__(self, name: str, encoder: WordEncoder) -> None:
        super().__init__(name, encoder)
        models = encoder.layout.widths[: encoder.model_count]
        self._all, self._last = slice(sum(models)), encoder.layout.blocks[encoder.model_count - 1]
        widths = (*models, models[-1], models[-1], _PATH_WIDTH, 2 * _KIND_WIDTH)
        self.layout = Layout(widths, strengths=(*[1.0] * (len(models) + 2), 0.7, 0.7), sketch=768)

    def _compose(self, units: Sequence[Sequence[Mention]], words: Words) -> Floats:
        rows, paths = [], []
        for first, second in units:
            between = _between(first, second)
            inner = np.concatenate([_rows(one, words)[:, self._all] for one in between or (first, second)])
            rows.append(
                np.concatenate([_mean(inner), *(_mean(_rows(one, words)[:, self._last]) for one in (first, second))])
            )
            path = [word.lower() for one in between for word in one.window.words[one.start : one.end]]
            bigrams = map(" ".join, pairwise(["", *path, ""]))
            paths.append({*path, *bigrams, f"#{len(path).bit_length()}", f"#{first.window is second.window}"})
        kinds = (map(str, product([*a.kind.split("\n"), 1], [*b.kind.split("\n"), 2])) for a, b in units)
        return np.hstack([rows, hashed(paths, _PATH_WIDTH), hashed(kinds, 2 * _KIND_WIDTH)])


def _between(first: Mention, second: Mention) -> list[Mention]:
    """Return the words between two mentions, as far as they lie in the mentions' own windows."""
    parts = [Mention(first.window, first.end, second.start)]
    if first.window is not second.window:
        parts = [Mention(first.window, first.end, len(first.window.words)), Mention(second.window, 0, second.start)]
    return [part for part in parts if part.start < part.end]


def _rows(mention: Mention, words: Words) -> Floats:
    return words[mention.window.key][mention.start : mention.end]


def _mean(rows: Floats) -> Floats:
    mean: Floats = rows.mean(0, dtype=np.float32)
    return mean
