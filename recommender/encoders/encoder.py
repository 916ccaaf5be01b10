"""An encoder joins the pooled layers of its models with hashed word and character n-grams."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from recommender.domain.arrays import Floats, Layout
from recommender.domain.segmentation import sentences_of
from recommender.encoders.cache import VectorCache, cached
from recommender.encoders.threads import Threads
from recommender.encoders.transformer import Transformer

_NGRAM_WIDTH = 512


class Encoder:
    """The n-grams catch exact wording, and scripts whose letters a model does not know."""

    def __init__(self, models: Sequence[Transformer], cache: VectorCache, threads: Threads) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        self._models, self._cache, self._threads = models, cache, threads
        self._ngrams = [
            HashingVectorizer(n_features=_NGRAM_WIDTH, analyzer=analyzer)
            for analyzer in (
                _distinct(token_pattern=r"\w+|\S", ngram_range=(1, 2)),
                _distinct(analyzer="char_wb", ngram_range=(2, 4)),
            )
        ]
        self.name = "+".join(model.name for model in models)
        self.layout = Layout(
            widths=(*(width for model in models for width in model.widths), _NGRAM_WIDTH, _NGRAM_WIDTH),
            meaning=tuple(accumulate((len(model.widths) for model in models[:-1]), initial=0)),
        )
        # The first model's lowest layer and the character n-grams: the blocks that keep most of a word's form.
        self.form = (len(models[0].widths) - 1, len(self.layout.widths) - 1)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return one row of half-precision numbers per text."""
        rows = cached(self._cache, self.name, {text: text for text in texts}, self._compute)
        return np.array([rows[text] for text in texts], np.float16).reshape(len(texts), self.layout.width)

    def encode_sentences(self, texts: Sequence[str]) -> list[Floats]:
        """Return a row for each sentence of each text, from the last model, which is the quickest."""
        model = self._models[-1]

        def compute(missing: list[str]) -> Iterator[Floats]:
            return self._threads.map(
                lambda text: np.stack([model.encode(one)[0] for one in sentences_of(text)]), missing
            )

        rows = cached(self._cache, f"sentences {model.name}", {text: text for text in texts}, compute)
        return [rows[text].reshape(-1, model.widths[0]) for text in texts]

    def _compute(self, texts: Sequence[str]) -> Floats:
        pooled = [self._threads.map(model.encode, texts) for model in self._models]
        ngrams = [vectorizer.transform(texts).toarray() for vectorizer in self._ngrams]
        layers = [np.stack(list(rows)).reshape(len(texts), -1) for rows in pooled]
        return np.hstack([*layers, *ngrams]).astype(np.float16)


def _distinct(**options: object) -> Callable[[str], set[str]]:
    """Return an analyser that yields each n-gram once, so that frequent ones do not drown the rest in a long text."""
    from sklearn.feature_extraction.text import HashingVectorizer

    analyse = HashingVectorizer(**options).build_analyzer()
    return lambda text: set(analyse(text))
