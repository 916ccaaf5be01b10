import numpy as np

from recommender.experts.sampling import choose_apart

POINTS = np.array([[1.0, 0], [1, 0.1], [0, 1], [-1, 0]])


def test_near_duplicates_of_chosen_and_queued_items_are_passed_over():
    assert choose_apart(np.arange(4), 3, lambda rows: POINTS[rows], POINTS[3:]) == [0, 2]


def test_items_without_a_place_are_nobodys_duplicate():
    assert choose_apart(np.arange(4), 2, lambda rows: POINTS[rows], np.zeros((2, 0))) == [0, 2]
    assert choose_apart(np.arange(4), 2, lambda rows: np.zeros((len(rows), 0)), POINTS) == [0, 1]
