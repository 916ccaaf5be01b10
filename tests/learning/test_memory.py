from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.domain.arrays import answers_of
from recommender.domain.units import Unit
from recommender.learning.memory import Memory
from recommender.learning.metric import fit_metric
from recommender.learning.votes import kernel_vote
from tests.support.points import Points, draw, single


def memory_of(rows, size=10, eviction="class-aware"):
    """`rows` maps each key to its point and label, oldest first."""
    memory = Memory(2, size=size, eviction=eviction)
    for age, (key, (point, answer)) in enumerate(rows.items()):
        known = {"orders": [(0, age)], "base_right": np.array([True]), "base_entropy": np.zeros(1)}
        memory.add([Unit(key)], np.array([point]), single([answer]), **known)
    return memory


@pytest.mark.parametrize(
    ("eviction", "evicted"),
    [("fifo", "rare"), ("class-fifo", "old"), ("class-aware", "typical"), ("noisy", "odd")],
)
def test_each_strategy_evicts_its_own_example(eviction, evicted):
    # The majority's prototype is (0.77, 0.43).
    rows = {"rare": ([-1, 0], 1), "old": ([1, 0], 0), "typical": ([1, 0.3], 0), "odd": ([0.3, 1], 0)}
    assert set(rows) - set(memory_of(rows, 3, eviction).keys) == {evicted}


def test_a_large_import_is_evicted_from_the_largest_classes():
    memory, answers = Memory(2, size=12, eviction="class-aware"), np.array([0] * 20 + [1] * 10 + [2] * 2)
    known = {"orders": [(0, 0)] * 32, "base_right": np.ones(32, bool), "base_entropy": np.zeros(32)}
    memory.add(
        [Unit(str(i)) for i in range(32)], np.random.default_rng(0).normal(size=(32, 2)), single(answers), **known
    )
    assert np.bincount(answers[[int(key) for key in memory.keys]]).tolist() == [5, 5, 2]


def test_a_search_skips_the_query_itself_and_what_was_removed():
    memory = memory_of({"gone": ([0, 1], 0), "own": ([0, 0], 1), "far": ([0, 4], 2), "near": ([3, 0], 3)})
    memory.remove(["gone"])
    found = memory.search([Unit("own")], np.zeros((1, 2)), 3)
    assert found.distances.tolist() == [[3, 4, np.inf]]
    assert found.answers[0, :2, 0].tolist() == [3, 2]
    assert [memory.keys[row] for row in found.rows[0, :2]] == ["near", "far"]


def test_near_copies_do_not_outvote_a_closer_neighbour():
    points = np.array([[[0.4, 0.0]] + [[0.0, 0.6]] * 10], np.float32)
    scores = kernel_vote(
        np.linalg.norm(points, axis=2), single([[0] + [1] * 10]), 2, points @ points.transpose(0, 2, 1)
    )
    assert scores[0, 0] > scores[0, 1]


@pytest.mark.parametrize("printed", [False, True])
def test_the_metric_learns_to_ignore_noise(printed):
    units, labels = zip(*draw(300), strict=True)
    vectors = Points().vectors(units)
    weights = fit_metric(vectors, answers_of(labels, "abc"), vectors.mean(0), Points.layout, printed=printed)["weights"]
    assert weights[:3].mean() > 1.5 * weights[6:].mean()


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 12), unique=True, min_size=1))))
def test_every_key_keeps_its_point_and_label_through_additions_and_removals(steps):
    memory, held = Memory(2, size=20, eviction="fifo"), set()
    for adds, numbers in steps:
        blank = np.zeros(len(numbers))
        if adds:
            known = {"orders": [(0, 0)] * len(numbers), "base_right": blank > 0, "base_entropy": blank}
            memory.add([Unit(str(n)) for n in numbers], np.c_[numbers, blank], single(numbers), **known)
        else:
            memory.remove(map(str, numbers))
        held = held.union(numbers) if adds else held.difference(numbers)
    assert sorted(map(int, memory.keys)) == sorted(held)
    for number in held:
        found = memory.search([Unit("query")], np.array([[number, 0.0]]), 1)
        assert (memory.keys[found.rows[0, 0]], found.answers[0, 0, 0], found.distances[0, 0]) == (
            str(number),
            number,
            0,
        )


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(0, 99)), min_size=2, max_size=5))
def test_a_search_that_is_brought_up_to_date_equals_a_fresh_one(steps):
    memory, queries = Memory(4, size=150, eviction="fifo"), np.random.default_rng(0).normal(size=(9, 4))
    with patch("recommender.learning.searches._FEWEST_NUMBERS", 0):
        for step, (added, removed, seed) in enumerate([(120, 0, 100), *steps]):
            draw = np.random.default_rng([seed, step])
            units = [Unit(str(key)) for key in draw.choice(300, added, replace=False)]
            known = {"orders": [(step, 0)] * added, "base_right": np.ones(added), "base_entropy": np.zeros(added)}
            memory.remove(draw.permutation(memory.keys)[:removed])
            memory.add(units, draw.normal(size=(added, 4)), single(np.zeros(added, int)), **known)
            asked = draw.permutation(9)[:6]
            kept = memory.search([Unit("query")] * 6, queries[asked], 5)
            with patch("recommender.learning.searches._FEWEST_NUMBERS", 10**9):
                fresh = memory.search([Unit("query")] * 6, queries[asked], 5)
            assert kept.distances == pytest.approx(fresh.distances, abs=1e-3)
            assert (kept.rows == fresh.rows).all()
