"""Vectors for the options that a document offers, each beside its context and its rivals."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from recommender.domain.arrays import Floats, Layout, soft_bins, unit_length
from recommender.domain.documents import Label
from recommender.domain.units import NOTHING, Unit
from recommender.encoders.encoder import Encoder

_COSINES, _LENGTHS = np.linspace(-0.6, 1, 17), np.linspace(-3, 3, 13)
# Before any annotation, an option is taken for the chosen one if it is this much closer to the context than usual.
_USUAL_LEAD = 0.2


class OptionSpace:
    """A unit's texts are the option, the context, and the other options if they are few.

    An option is measured against its rivals, so its place in the list makes no difference. The context is also turned
    by the option's own pattern of signs, which lets a linear model learn when each recurring option is right.
    """

    def __init__(self, name: str, encoder: Encoder) -> None:
        self.name, self._encoder = f"{name} {encoder.name} options", encoder
        blocks = encoder.layout.blocks
        self._tone, self._topic = (blocks[encoder.layout.meaning[end]] for end in (0, -1))
        self._spelling = blocks[encoder.form[-1]]
        tone, topic, spelling = (block.stop - block.start for block in (self._tone, self._topic, self._spelling))
        widths = len(_COSINES), len(_COSINES), len(_LENGTHS), tone, spelling, topic, tone + topic, topic
        self.layout = Layout(widths, meaning=(0,), strengths=(1, 0.7, 0.7, 1, 0.7, 0.7, 1.5, 0.5))

    def vectors(self, units: Sequence[Unit]) -> Floats:
        texts = list({text for unit in units for text in unit.texts})
        encoded = dict(zip(texts, self._encoder.encode(texts).astype(np.float32), strict=True))
        return np.array([self._vector(unit, encoded) for unit in units], np.float16).reshape(-1, self.layout.width)

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        leads = np.array([-_USUAL_LEAD if label.value == NOTHING else _USUAL_LEAD for label in labels])
        closeness = soft_bins(leads * (NOTHING in {label.value for label in labels}), _COSINES)
        return np.pad(closeness, ((0, 0), (0, self.layout.width - len(_COSINES)))).astype(np.float16)

    def _vector(self, unit: Unit, encoded: dict[str, Floats]) -> Floats:
        option, context, *rivals = unit.texts
        own, around = encoded[option], encoded[context]
        lead = own - (np.mean([encoded[text] for text in rivals], axis=0) if rivals else 0)
        usual_length = np.mean([np.log1p(len(text)) for text in rivals]) if rivals else np.log(30)
        cosines = np.array([lead[block] @ around[block] for block in (self._topic, self._spelling)]) * bool(context)
        meaning = np.r_[around[self._tone], around[self._topic]]
        return np.concatenate(
            [
                *soft_bins(cosines - _USUAL_LEAD * (not rivals), _COSINES),
                *soft_bins(np.array([np.log1p(len(option)) - usual_length]), _LENGTHS),
                lead[self._tone],
                lead[self._spelling],
                unit_length(lead[self._topic] * around[self._topic]),
                meaning * _signs(option, len(meaning)),
                around[self._topic],
            ]
        )


@lru_cache(maxsize=4096)
def _signs(option: str, count: int) -> Floats:
    return np.random.default_rng(zlib.crc32(option.encode())).choice(np.array([-1, 1], np.float32), count)
