"""The strong model's vectors for texts. It reads only the start and the end of a long one, which bounds its time."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from recommender.domain.arrays import Floats, Layout, unit_length
from recommender.domain.documents import Label
from recommender.domain.units import Unit
from recommender.encoders.cache import VectorCache, cached
from recommender.encoders.transformer import Transformer


class ExcerptSpace:
    """Mean token vectors at each of a model's depths. The two `parts` of a pair are read together and pooled apart.

    A model with adapted layers needs an `adapter`.
    """

    def __init__(self, model: Transformer, cache: VectorCache, parts: int, adapter: Floats | None = None) -> None:
        self.model, self._cache, self._parts, self._adapter = model, cache, parts, adapter
        version = "" if adapter is None else hashlib.blake2b(adapter.tobytes(), digest_size=8).hexdigest()
        self.name, self.layout = f"excerpts {model.name} {parts} {version}", Layout(model.widths * parts)

    def adapted(self, adapter: Floats) -> ExcerptSpace:
        return ExcerptSpace(self.model, self._cache, self._parts, adapter)

    def vectors(self, units: Sequence[Unit]) -> Floats:
        rows = cached(self._cache, self.name, {"\n".join(unit.texts): unit.texts for unit in units}, self._compute)
        return np.array([rows["\n".join(unit.texts)] for unit in units], np.float16).reshape(-1, self.layout.width)

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        return self.vectors([])

    def _compute(self, items: Sequence[Sequence[str]]) -> Iterator[Floats]:
        for parts in map(self.model.excerpt, items):
            states = np.split(self.model.states([*chain(*parts)], self._adapter), [len(parts[0])], axis=1)
            yield unit_length(np.stack([some.mean(1) for some in states[: self._parts]]))
