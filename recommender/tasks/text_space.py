"""Vectors for units that are one text or several."""

from collections.abc import Sequence

import numpy as np

from recommender.domain.arrays import Floats, Layout, soft_bins
from recommender.domain.documents import Label
from recommender.domain.segmentation import is_long
from recommender.domain.units import Unit
from recommender.encoders.encoder import Encoder

_MARKS = np.linspace(0, 1, 16)


class TextSpace:
    """Several texts are read together, so that the model can compare them, and apart, so that their order counts.

    How alike they are in meaning and in spelling counts too. All texts after the first share one place, which keeps the
    width the same for any number of them.
    """

    def __init__(self, name: str, encoder: Encoder, *, several: bool, by_sentence: bool = False) -> None:
        self.name = f"{name} {encoder.name} {'several' if several else 'one'}"
        self._encoder, self._several = encoder, several
        whole = encoder.layout
        self._form = np.concatenate([np.arange(whole.width)[whole.blocks[block]] for block in encoder.form])
        self._compared = [whole.blocks[block] for block in (whole.meaning[-1], encoder.form[-1])]
        apart = tuple(whole.widths[block] for block in encoder.form) * 2 + (len(_MARKS),) * len(self._compared)
        self.layout = Layout(
            whole.widths + apart * several, whole.meaning, sentences=encoder.encode_sentences if by_sentence else None
        )

    def vectors(self, units: Sequence[Unit]) -> Floats:
        together = self._encoder.encode([_join(unit.texts) for unit in units])
        if self.layout.sentences:
            # The head finds these in the cache later, when it holds the learner's lock.
            self.layout.sentences([unit.context for unit in units if is_long(unit.context)])
        if not self._several:
            return together
        apart = self._encoder.encode([_join(texts) for unit in units for texts in (unit.texts[:1], unit.texts[1:])])
        return self._paired(together, apart[::2], apart[1::2])

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        vectors = self._encoder.encode([label.in_words for label in labels])
        return self._paired(vectors, vectors, vectors) if self._several else vectors

    def _paired(self, together: Floats, first: Floats, second: Floats) -> Floats:
        cosines = (np.einsum("nd,nd->n", first[:, b], second[:, b], dtype=np.float32) for b in self._compared)
        likeness = (soft_bins(some, _MARKS) for some in cosines)
        return np.hstack([together, first[:, self._form], second[:, self._form], *likeness], dtype=np.float16)


def _join(texts: Sequence[str]) -> str:
    return " ; ".join(texts)
