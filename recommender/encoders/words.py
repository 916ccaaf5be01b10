"""Vectors for single words in their context: the models' middle layers, and hashed features of the spelling."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from recommender.domain.arrays import Floats, Layout
from recommender.domain.units import Window
from recommender.encoders.cache import VectorCache, cached
from recommender.encoders.threads import Threads
from recommender.encoders.transformer import Transformer

_HASHED_WIDTH = 256
# Spelling supports the models. It decides only where they do not know the script.
_OWN_STRENGTH, _AROUND_STRENGTH = 0.4, 0.3
_SKETCH = 384


def hashed(features: Iterable[Iterable[str]], width: int = _HASHED_WIDTH) -> Floats:
    from sklearn.feature_extraction import FeatureHasher

    rows: Floats = FeatureHasher(width, input_type="string", dtype=np.float32).transform(features).toarray()
    return rows


class WordEncoder:
    """Encodes words in their context.

    `model_count` tells how many of the layout's blocks, the first ones, come from a model.
    """

    def __init__(self, models: Sequence[Transformer], cache: VectorCache, threads: Threads) -> None:
        self._models, self._cache, self._threads = models, cache, threads
        self.name, self.model_count = "words " + "+".join(model.name for model in models), len(models)
        self.layout = Layout(
            widths=(*(model.widths[-1] for model in models), _HASHED_WIDTH, _HASHED_WIDTH),
            strengths=(*[1.0] * len(models), _OWN_STRENGTH, _AROUND_STRENGTH),
            sketch=_SKETCH,
        )

    def encode(self, windows: Iterable[Window]) -> dict[str, Floats]:
        """Return a row of half-precision numbers for each word, by the key of its window."""
        flat = cached(self._cache, self.name, {window.key: window.words for window in windows}, self._compute)
        return {key: numbers.reshape(-1, self.layout.width) for key, numbers in flat.items()}

    def _compute(self, windows: Sequence[Sequence[str]]) -> Iterator[Floats]:
        layers = [self._threads.map(model.encode_words, windows) for model in self._models]
        ends = np.cumsum([len(words) for words in windows])[:-1]
        own = np.split(hashed(_spelling(word) for words in windows for word in words), ends)
        around = np.split(hashed(features for words in windows for features in _surroundings(words)), ends)
        return (np.hstack(blocks) for blocks in zip(*layers, own, around, strict=True))


def _spelling(word: str) -> list[str]:
    lower, shape = word.lower(), _shape(word)
    affixes = [affix for size in (1, 2, 3) for affix in (f"^{size}{lower[:size]}", f"${size}{lower[-size:]}")]
    return [f"={word}", f"~{lower}", f"#{shape}", f"!{shape[:1]}", *affixes]


def _surroundings(words: Sequence[str]) -> Iterator[list[str]]:
    padded = ["", "", *words, "", ""]
    lower, shapes = [word.lower() for word in padded], [_shape(word) for word in padded]
    for at in range(2, len(words) + 2):
        near = [f"{step}{mark}{form[at + step]}" for step in (-1, 1) for mark, form in (("~", lower), ("#", shapes))]
        yield [
            *near,
            f"-1${lower[at - 1][-2:]}",
            f"1${lower[at + 1][-2:]}",
            f"-2~{lower[at - 2]}",
            f"2~{lower[at + 2]}",
        ]


def _shape(word: str) -> str:
    """Return a word's shape. For example, `McKay-3000` becomes `XxXxx-dd`."""
    classes = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word[:30])
    return re.sub(r"(.)\1+", r"\1\1", classes)
