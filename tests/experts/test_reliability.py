import numpy as np
import pytest

from recommender.domain.units import Example, Unit
from recommender.learning.reliability import judge

VALUES = "a", "b", "c", "d"


def judged(seed, habit, *, skill=1.5, count=600, annotators_per_item=1):
    """A team of four, whose last has the habit, beside a model whose scores are calibrated."""
    draw, given = np.random.default_rng(seed), []
    truths = draw.integers(4, size=count)
    scores = np.exp(skill * (draw.normal(size=(count, 4)) + skill * np.eye(4)[truths]))
    for number, truth in enumerate(truths):
        authors = draw.choice(list("wxyz"), annotators_per_item, replace=False)
        if habit == "searches":
            authors = ["z" if truth == 0 else draw.choice(list("wxy"))]
        for author in authors:
            guess = {"first label": 0, "any label": draw.integers(4)}.get(habit, truth)
            label = (
                guess if author == "z" and draw.random() < 0.8 else truth if draw.random() > 0.05 else draw.integers(4)
            )
            given.append(
                Example(Unit(str(number), form=str(number)), (VALUES[label],), "", "", (0, 0), author=str(author))
            )
    return judge(
        given, {str(number): number for number in range(count)}, scores / scores.sum(1, keepdims=True), VALUES, str
    )


def suspects(found):
    return [name for name, one in found.items() if one.is_suspect]


@pytest.mark.parametrize("habit", ["careful", "searches"])
@pytest.mark.parametrize("count", [40, 600])
def test_nobody_is_named_in_a_clean_team(habit, count):
    assert not any(suspects(judged(seed, habit, count=count)) for seed in range(30))


def test_only_the_guessed_label_of_a_careless_annotator_is_set_aside():
    for seed in range(10):
        found = judged(seed, "first label")
        assert (suspects(found), found["z"].distrusted) == (["z"], ("a",))
        assert found["z"].careless == pytest.approx(0.8, abs=0.12)


def test_overlap_shows_guessing_where_the_model_knows_nothing():
    assert suspects(judged(0, "any label", skill=0)) == []
    assert suspects(judged(0, "any label", skill=0, annotators_per_item=3)) == ["z"]
