"""The head for gaps between letters: logistic regression on many rare features, which a dense vector would blur."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LogisticRegression

from recommender.domain.arrays import Arrays, Floats, Ints, Layout, multi_hot, to_probabilities
from recommender.domain.units import Batch, Labels, Unit
from recommender.learning.heads.protocol import Fitted, Head

_WIDTH, _FOLDS, _PENALTY = 2**18, 4, 0.1


class Sparse(Head):
    """A head on rare features. Without `features`, it learns nothing, which leaves the memory alone."""

    capacity, judged = 120_000, 6_000

    def __init__(self, features: Callable[[Unit], Iterable[str]] | None) -> None:
        self._features = features

    def fit(self, batch: Batch, answers: Ints, labels: Labels, layout: Layout) -> Fitted:
        targets = multi_hot(answers, len(labels))
        if not (self._features and len(batch)):
            return Fitted({}, np.full_like(targets, 1 / len(labels)))
        inputs, scores = self._inputs(batch), np.zeros_like(targets)
        folds = np.array([zlib.crc32(unit.group.encode()) % _FOLDS for unit in batch.units])
        for fold in range(_FOLDS):
            scores[folds == fold] = inputs[folds == fold] @ _weights(inputs[folds != fold], targets[folds != fold])
        return Fitted({"weights": _weights(inputs, targets)}, to_probabilities(_logs(scores), several=labels.several))

    def scores(self, state: Arrays, batch: Batch, layout: Layout) -> Floats:
        return _logs(self._inputs(batch) @ state["weights"])

    def _inputs(self, batch: Batch) -> Any:
        features = map(self._features, batch.units) if self._features else ()
        return FeatureHasher(_WIDTH, input_type="string", dtype=np.float32).transform(features)


def _weights(inputs: Any, targets: Floats) -> Floats:
    """Return the weights that tell each label from the rest."""
    weights = np.zeros((_WIDTH, targets.shape[1]), np.float32)
    # Most hashed features never occur, and each would cost the solver time.
    used = np.unique(inputs.indices)
    inputs = inputs[:, used]
    for column in np.flatnonzero((targets.min(0, initial=1) == 0) & targets.any(0)):
        model = LogisticRegression(alpha=_PENALTY, solver="newton-cg", fit_intercept=False, tol=1e-3)
        weights[used, column] = model.fit(inputs, targets[:, column]).coef_[0]
    return weights


def _logs(odds: Floats) -> Floats:
    return np.asarray(-np.logaddexp(0, -odds), np.float32)
