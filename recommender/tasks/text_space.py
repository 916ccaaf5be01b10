"""Vectors for units that are one text or several."""

import re
from collections.abc import Sequence

import numpy as np

from recommender.arrays import Floats, Layout
from recommender.documents import Label
from recommender.encoders.encoder import Encoder
from recommender.units import Unit


class TextSpace:
    """Several texts are read together, so that the model can compare them, and apart, so that their order counts.

    All texts after the first share one place, which keeps the width the same for any number of them.
    """

    def __init__(self, name: str, encoder: Encoder, *, several: bool) -> None:
        self.name = f"{name} {encoder.name} {'several' if several else 'one'}"
        self._encoder, self._several = encoder, several
        whole = encoder.layout
        self._form = np.r_[*(whole.blocks[block] for block in encoder.form)]
        apart = tuple(whole.widths[block] for block in encoder.form) * 2 if several else ()
        self.layout = Layout(whole.widths + apart, whole.meaning)

    def vectors(self, units: Sequence[Unit]) -> Floats:
        together = self._encoder.encode([_join(unit.texts) for unit in units])
        if not self._several:
            return together
        apart = self._encoder.encode([_join(texts) for unit in units for texts in (unit.texts[:1], unit.texts[1:])])
        return np.hstack([together, apart[:, self._form].reshape(len(units), 2 * len(self._form))])

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        vectors = self._encoder.encode([_in_words(label) for label in labels])
        return np.hstack([vectors, *[vectors[:, self._form]] * (2 * self._several)])


def _join(texts: Sequence[str]) -> str:
    return " ; ".join(texts)


def _in_words(label: Label) -> str:
    """`card_lost` and `CardLost` are both read as two words."""
    name = re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", label.name)
    return f"{name}: {label.description}" if label.description else name
