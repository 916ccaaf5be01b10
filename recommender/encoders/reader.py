"""A pretrained reader, which says of each word of a text whether the answer to a question starts or ends there."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy

from recommender.domain.arrays import Floats
from recommender.domain.units import Window
from recommender.encoders.cache import VectorCache, cached
from recommender.encoders.threads import Threads
from recommender.encoders.tokens import ANSWER_HEAD
from recommender.encoders.transformer import Transformer

# This many neighbouring numbers of a word's vector are averaged, to keep the cache small.
_POOLED = 4


class Reader:
    def __init__(self, model: Transformer, cache: VectorCache, threads: Threads) -> None:
        self._model, self._cache, self._threads = model, cache, threads
        self._head = np.load(model.folder / ANSWER_HEAD)
        self.name, self.width = f"reader {model.name}", model.widths[-1] // _POOLED

    def read(self, asked: Iterable[tuple[str, Window]]) -> dict[str, Floats]:
        """Return a row for each word, by the key of its window, which must tell the questions apart.

        A row holds the log probabilities of the start and of the end, and then the word's vector.
        """
        sources = {window.key: (question, window.words) for question, window in asked}
        flat = cached(
            self._cache, self.name, sources, lambda some: self._threads.map(lambda one: self._read(*one), some)
        )
        return {key: numbers.reshape(-1, 2 + self.width) for key, numbers in flat.items()}

    def _read(self, question: str, words: Sequence[str]) -> Floats:
        vectors = self._model.read_beside(question, words)
        chances = scipy.special.log_softmax(np.einsum("wed,ed->we", vectors, self._head), axis=0)
        return np.hstack([chances, vectors.reshape(len(words), 2, self.width, _POOLED).mean((1, 3))])
