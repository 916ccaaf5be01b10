"""`preset = "paper"` against cases worked out by hand from Araida, section 3."""

import numpy as np
import pytest
import torch

from recommender.config import Settings
from recommender.domain.arrays import Layout
from recommender.learning.gate import PrintedGate, signed_distances
from recommender.learning.metric import project, relaxed_retrieval
from recommender.learning.networks import new_network, seeded
from recommender.learning.votes import printed_vote
from tests.support.points import evidence_of, single


def constant_gate(trust):
    return new_network(3, 32, 1) | {"bias2": np.array([np.log(trust / (1 - trust))])}


def test_the_preset_has_the_papers_constants():
    settings = Settings.model_validate({"preset": "paper"})
    assert (settings.neighbours, settings.memory_size, settings.eviction) == (20, 1000, "class-aware")


def test_neighbours_vote_by_inverse_distance_with_smoothed_labels():
    # Weights 1, 1/2 and 1/4 give shares 4/7, 3/7 and 0. With C = 3, α = 2/3, so g = share/3 + 2/9.
    vote = printed_vote(np.array([[1.0, 2.0, 4.0]]), single([[0, 1, 1]]), 3)
    assert vote[0] == pytest.approx([4 / 21 + 2 / 9, 3 / 21 + 2 / 9, 2 / 9])


def test_a_neighbour_at_distance_zero_takes_the_whole_vote():
    assert printed_vote(np.array([[0.0, 0.5]]), single([[1, 0]]), 2)[0] == pytest.approx([0.25, 0.75], abs=1e-4)


def test_an_empty_memory_votes_evenly():
    assert printed_vote(np.full((1, 3), np.inf), single([[-1] * 3]), 4)[0] == pytest.approx([0.25] * 4)


def test_the_distance_weighs_each_dimension():
    # x − a = (−0.2, 0.2) and w = (3, 4), so d = √(0.36 + 0.64).
    metric = {"centre": np.zeros(2), "weights": np.array([3.0, 4.0])}
    x, a = project(metric, np.array([[0.6, 0.8], [0.8, 0.6]]), Layout((2,)))
    assert np.linalg.norm(x - a) == pytest.approx(1.0)


def test_the_relaxed_retrieval_draws_the_nearest_other_example_and_has_a_gradient():
    squared = torch.tensor([[0.0, 0.1, 3.0], [0.1, 0.0, 2.0], [3.0, 2.0, 0.0]], requires_grad=True)
    assert relaxed_retrieval(squared, torch.tensor(100.0), seeded()).argmax(1).tolist() == [1, 0, 1]
    relaxed_retrieval(squared, torch.tensor(1.0), seeded())[0, 1].backward()
    assert squared.grad[0, 1] < 0 < squared.grad[0, 2]


def test_the_gates_input_is_the_distance_signed_by_the_bases_success():
    evidence = evidence_of(distances=[[0.5, 1.0, 2.0]], base_right=[[True, False, True]])
    assert signed_distances(evidence).tolist() == [[0.5, -1.0, 2.0]]


def test_equation_1_mixes_base_and_memory():
    verdict = PrintedGate().weigh(constant_gate(0.75), evidence_of(base=[[0.8, 0.2]], memory=[[0.4, 0.6]]))
    assert verdict.probabilities[0] == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(("trust", "expected"), [(0.6, [1.0, 0.0]), (0.4, [0.4, 0.6])])
def test_a_base_without_probabilities_gets_a_binary_weight(trust, expected):
    verdict = PrintedGate().weigh(
        constant_gate(trust), evidence_of(graded=[False], base=[[1.0, 0.0]], memory=[[0.4, 0.6]])
    )
    assert verdict.probabilities[0] == pytest.approx(expected)


def test_squared_error_drives_the_weight_to_the_bases_local_success_rate():
    # The base is right 9 times in 10 where it was right on the neighbours, and 2 times in 10 where it was not.
    evidence = evidence_of(
        distances=[[1.0] * 3] * 200, base_right=[[True] * 3] * 100 + [[False] * 3] * 100, base=[[1, 0]] * 200
    )
    answers = single([0] * 90 + [1] * 10 + [0] * 20 + [1] * 80)
    gate = PrintedGate()
    weights = gate.weigh(gate.fit(evidence, answers), evidence).base_weights
    assert weights[[0, -1]] == pytest.approx([0.9, 0.2], abs=0.05)
