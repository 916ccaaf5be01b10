import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as Reference

from recommender.domain.units import Batch, Labels, Unit
from recommender.learning.heads import Ridge
from recommender.learning.heads.ridge import _solve
from tests.support.points import LABELS, Points


@pytest.mark.parametrize("together", [1, 3])
@pytest.mark.parametrize("rows", [5, 30])
def test_weights_and_held_out_predictions_match_scikit_learn(rows, together):
    random = np.random.default_rng(0)
    inputs, outputs = random.normal(size=(rows, 8)), random.normal(size=(rows, 2))
    groups = [str(row // together) for row in range(rows)]
    [_, (weights, held_out)] = _solve(torch.tensor(inputs), torch.tensor(outputs), groups, (3.0, 0.5))

    reference = Reference(alpha=0.5, fit_intercept=False)
    assert weights.numpy() == pytest.approx(reference.fit(inputs, outputs).coef_.T)
    assert held_out[0].numpy() == pytest.approx(
        reference.fit(inputs[together:], outputs[together:]).predict(inputs[:1])[0]
    )


def test_held_out_predictions_do_not_flatter_the_base():
    random, labels = np.random.default_rng(0), Labels(tuple("abc"), Points().label_vectors(LABELS))
    batch, answers = (
        Batch([Unit(str(number)) for number in range(15)], random.normal(size=(15, 12))),
        random.integers(3, size=15),
    )
    fitted = Ridge().fit(batch, answers[:, None], labels, Points.layout)
    trained = Ridge().scores(fitted.state, batch, Points.layout)
    assert (fitted.held_out.argmax(1) == answers).mean() + 0.2 < (trained.argmax(1) == answers).mean()
