"""The head for texts, which finds the deciding sentence of a long one.

A long text's mean vector drowns a single sentence. So each sentence is scored too, and the scores are pooled with
log-sum-exp, as in multiple-instance learning. Held-out predictions show how much that adds to the ridge regression.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, to_probabilities, to_scores
from recommender.domain.segmentation import is_long, sentences_of
from recommender.domain.units import Batch, Labels, Unit
from recommender.learning.heads.protocol import Fitted
from recommender.learning.heads.ridge import Ridge
from recommender.learning.networks import Weights, label_loss, mean_of, settle, tensor, tensors

# A sentence starts to count at a cosine of 0.3 with a label's direction.
_SCALE, _FLOOR = 10.0, 3.0
_FOLDS = 3
# A fit learns the latest texts, up to this many sentences, and this many scores of a sentence for a label.
_MOST_SENTENCES, _MOST_SCORES = 20_000, 400_000
# Comparing every sentence with every other is quadratic.
_MOST_COMPARED = 3_000
_AT_ONCE = 256
# A sentence is cited if it adds at least this much to the log odds of the answer, and has most of that evidence.
_CITED_FROM = 1.0


@dataclass(frozen=True)
class _Bags:
    """The centred sentence vectors of some texts, and the number of each sentence's text."""

    vectors: Tensor
    owners: Tensor
    count: int

    @classmethod
    def of(cls, texts: Sequence[Floats], centre: Floats) -> Self:
        vectors = normalize(torch.from_numpy(np.concatenate(texts)).float() - tensor(centre))
        return cls(vectors, torch.repeat_interleave(torch.tensor([*map(len, texts)])), len(texts))

    def evidence(self, weights: Weights) -> Tensor:
        return (self.vectors @ weights["directions"] - _FLOOR).clamp(max=60).exp()

    def scores(self, weights: Weights) -> Tensor:
        totals = torch.zeros(self.count, len(weights["levels"])).index_add(0, self.owners, self.evidence(weights))
        return totals.log1p() + weights["levels"]


class Sentences(Ridge):
    """Short texts get the scores of the ridge regression alone."""

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        ridge, rows = super().fit(batch, answers, labels, layout), _long(batch.units, layout)
        if not layout.sentences or not len(labels.vectors):
            return ridge
        targets, names = multi_hot(answers[rows], len(labels)), labels.vectors[:, layout.blocks[layout.meaning[-1]]]
        texts, room = list[Floats](), min(_MOST_SENTENCES, _MOST_SCORES // len(labels))
        for vectors in _vectors(batch, rows[::-1], layout):
            texts.insert(0, vectors)
            if (room := room - len(vectors)) < 0:
                break
        centre = mean_of(np.concatenate(texts or [names[:0]]))
        own, first = normalize(tensor(names - centre)).T, len(rows) - len(texts)

        def learn(taken: Ints) -> Arrays:
            return _learn([texts[row] for row in taken], targets[first + taken], own, centre, several=labels.several)

        state = learn(np.arange(len(texts))) | {"sentence_centre": centre, "shares": np.ones(2)}
        if texts:
            folds = np.arange(len(texts)) % _FOLDS
            pooled = np.zeros_like(targets)
            pooled[:first] = _pooled(state, batch, rows[:first], layout)
            for fold in range(min(_FOLDS, len(texts))):
                left = np.flatnonzero(folds == fold)
                bags = _Bags.of([texts[row] for row in left], centre)
                pooled[first + left] = bags.scores(tensors(learn(np.flatnonzero(folds != fold)))).numpy()
            both = np.stack([to_scores(ridge.held_out[rows], several=labels.several), pooled], axis=-1)
            state["shares"] = _shares(tensor(both), tensor(targets), several=labels.several)
            ridge.held_out[rows] = to_probabilities(both @ state["shares"], several=labels.several)
        return Fitted(ridge.state | state, ridge.held_out)

    def scores(self, state: Arrays, batch: Batch, layout: Layout) -> Floats:
        scores = super().scores(state, batch, layout)
        if "shares" in state and (rows := _long(batch.units, layout)):
            scores[rows] = np.stack([scores[rows], _pooled(state, batch, rows, layout)], axis=-1) @ state["shares"]
        return scores


def deciding_sentence(state: Arrays, unit: Unit, label: int, layout: Layout) -> str:
    """Return the one sentence of a long text that speaks for a label of the fit, or nothing if none stands out."""
    if "shares" not in state or not layout.sentences or not is_long(unit.context):
        return ""
    evidence = _Bags.of(layout.sentences([unit.context]), state["sentence_centre"]).evidence(tensors(state))[:, label]
    stands_out = 2 * evidence.max() > evidence.sum() and state["shares"][1] * evidence.max().log1p() > _CITED_FROM
    return sentences_of(unit.context)[int(evidence.argmax())] if stands_out else ""


def _long(units: Sequence[Unit], layout: Layout) -> list[int]:
    return [row for row, unit in enumerate(units) if is_long(unit.context)] if layout.sentences else []


def _vectors(batch: Batch, rows: Sequence[int], layout: Layout) -> Iterator[Floats]:
    assert layout.sentences
    for some in batched(rows, _AT_ONCE, strict=False):
        yield from layout.sentences([batch.units[row].context for row in some])


def _pooled(state: Arrays, batch: Batch, rows: Sequence[int], layout: Layout) -> Floats:
    parts = batched(_vectors(batch, rows, layout), _AT_ONCE, strict=False)
    scores = [_Bags.of(some, state["sentence_centre"]).scores(tensors(state)).numpy() for some in parts]
    return np.concatenate([np.zeros((0, len(state["levels"]))), *scores])


def _learn(texts: Sequence[Floats], targets: Floats, names: Tensor, centre: Floats, *, several: bool) -> Arrays:
    """Start each label's direction from its name and from the sentences that recur in its texts, and then fit it."""
    compared = int((np.cumsum([len(one) for one in texts[::-1]]) <= _MOST_COMPARED).sum())
    if compared:
        names = names + _recurring(_Bags.of(texts[-compared:], centre), tensor(targets[-compared:]))
    start = {"directions": (_SCALE * normalize(names, dim=0)).contiguous().numpy(), "levels": np.zeros(names.shape[1])}
    if not texts:
        return start
    bags = _Bags.of(texts, centre)

    def loss(weights: Weights) -> Tensor:
        return label_loss(bags.scores(weights), tensor(targets), several=several).sum()

    return settle(start, loss, stiffness={"": 0.05, "levels": 1.0})


def _recurring(bags: _Bags, targets: Tensor) -> Tensor:
    """Return, for each label, the direction of the sentences that have a match in its other texts and not elsewhere.

    This finds the deciding sentences where a label's name says nothing. The clearer the match, the longer the result.
    """
    cosines = bags.vectors @ bags.vectors.T
    owners = bags.owners.expand_as(cosines)
    matches = torch.zeros(len(cosines), bags.count).scatter_reduce(1, owners, cosines, "amax")
    others = 1 - torch.eye(bags.count)[bags.owners]
    usual = (matches * others).sum(1, keepdim=True) / max(bags.count - 1, 1)
    # The added count keeps a label with few texts from being led by one chance match.
    gains = ((matches - usual) * others) @ targets / (others @ targets + 2) * targets[bags.owners]
    return normalize(bags.vectors.T @ (50 * gains).softmax(0), dim=0) * 8 * gains.amax(0).clamp(min=0)


def _shares(scores: Tensor, targets: Tensor, *, several: bool) -> Floats:
    """Return the weights of the ridge regression and of the sentences."""

    def loss(weights: Weights) -> Tensor:
        return label_loss(scores @ weights["logs"].exp(), targets, several=several).sum()

    return np.exp(settle({"logs": np.zeros(2)}, loss, stiffness={"": 0.5})["logs"])
