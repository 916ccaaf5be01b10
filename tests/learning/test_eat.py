import numpy as np
import pytest
import torch

from recommender.learning.eat import CalibratedEat, PrintedEat, class_weights, margin_loss, neighbourhood_entropy
from tests.support.points import evidence_of, single


def test_neighbourhood_entropy_weighs_the_nearest_three_by_cosine():
    evidence = evidence_of(base_entropy=[[0.6, 0.2, 0.5, 0.7]], cosines=[[0.9, 0.5, 0.2, 0.1]])
    assert neighbourhood_entropy(evidence)[0] == pytest.approx([0.54, 0.1, 0.1])


def test_the_rarer_outcome_weighs_more():
    assert class_weights(torch.tensor([0] * 7 + [1])).tolist() == [10 / 16, 10 / 4]


def test_the_margin_loss_is_equation_2_for_hard_assignments():
    losses = torch.tensor([1.0, 2.0, 1.5, 1.7])
    assert margin_loss(torch.tensor([0.0, 0, 1, 1]), losses).item() == pytest.approx(0.3 + 1.5 - 1.6)
    assert margin_loss(torch.tensor([0.0, 1, 0, 0]), losses).item() == 0


def test_the_margin_loss_pulls_hard_items_to_the_expert():
    to_expert = torch.full((2,), 0.5, requires_grad=True)
    margin_loss(to_expert, torch.tensor([0.1, 2.0])).backward()
    assert to_expert.grad[1] < 0 < to_expert.grad[0]


@pytest.fixture
def two_regions():
    """The model always claims 80%. It is wrong 60% of the time among uncertain neighbours, and 5% elsewhere."""
    evidence = evidence_of(base_entropy=[[0.69] * 3] * 500 + [[0.05] * 3] * 1500, cosines=[[0.9] * 3] * 2000)
    return evidence, np.tile([0.8, 0.2], (2000, 1)), single([1] * 300 + [0] * 200 + [1] * 75 + [0] * 1425)


def test_the_default_corrects_the_models_claim_to_the_true_rate(two_regions):
    evidence, probabilities, answers = two_regions
    eat = CalibratedEat()
    errors = eat.errors(eat.fit(evidence, probabilities, answers), evidence, probabilities)
    assert errors[[0, -1]] == pytest.approx([0.6, 0.05], abs=0.08)


def test_the_printed_network_flags_the_hard_region(two_regions):
    evidence, probabilities, answers = two_regions
    eat = PrintedEat()
    errors = eat.errors(eat.fit(evidence, probabilities, answers), evidence, probabilities)
    assert eat.flags(errors, errors, 0.2)[[0, -1]].tolist() == [True, False]


def test_only_the_likeliest_errors_are_flagged():
    flags = CalibratedEat().flags(np.array([0.75, 0.85]), np.linspace(0, 1, 100), 0.2)
    assert flags.tolist() == [False, True]


def test_nothing_under_five_percent_is_flagged():
    flags = CalibratedEat().flags(np.array([0.049, 0.051]), np.linspace(0, 0.01, 100), 0.2)
    assert flags.tolist() == [False, True]
