import numpy as np
import pytest

from recommender.domain.documents import Label
from recommender.domain.units import Example, Opinion
from recommender.learning import label_learner as learner_module
from recommender.learning.heads import Ridge
from recommender.learning.snapshot import Snapshot
from tests.support.points import LABELS, accuracy, draw, learner_of, teach

PRESETS = pytest.mark.parametrize("preset", ["default", "paper"])
TEST = draw(1000, seed=1)
UNITS = [unit for unit, _ in TEST]


class Frozen:
    """Names the true label of known units `skill` of the time, and guesses otherwise."""

    def __init__(self, examples, skill, names="abc"):
        random = np.random.default_rng(0)
        guesses = {u.key: "abc".index(a) if random.random() < skill else random.integers(3) for u, a in examples}
        self.said = {key: Opinion({names[guess]: 1.0}, graded=False) for key, guess in guesses.items()}

    def opinions(self, units):
        return [self.said.get(unit.key) for unit in units]

    def matching_labels(self, label, values):
        return [values.index(label)] if label in values else []


def fitted(examples, **options):
    learner = learner_of(examples, **options)
    learner.fit()
    return learner


def scores(learner):
    return [one.ranked for one in learner.suggest(UNITS[:20])]


@PRESETS
def test_it_learns(preset):
    assert accuracy(learner_of(preset=preset), TEST) < 0.6
    assert accuracy(fitted(draw(200), preset=preset), TEST) > 2 / 37


def test_the_memory_helps_before_any_fit():
    assert accuracy(learner_of(draw(100)), TEST) > 0.75


@PRESETS
def test_a_base_that_guesses_is_overruled(preset):
    examples = draw(300)
    assert accuracy(fitted(examples, base=Frozen(examples + TEST, 0), preset=preset), TEST) > 2 / 3


@PRESETS
def test_a_base_that_knows_better_is_trusted(preset):
    examples, test = draw(300, spread=2), draw(500, seed=1, spread=2)
    assert accuracy(fitted(examples, base=Frozen(examples + test, 0.98), preset=preset), test) > 0.95


@PRESETS
@pytest.mark.parametrize("names", ["xyz", "bca"], ids=["unknown", "misleading"])
def test_what_a_bases_labels_mean_is_learnt(preset, names):
    examples, test = draw(300, spread=2), draw(500, seed=1, spread=2)
    assert accuracy(fitted(examples, base=Frozen(examples + test, 0.98, names), preset=preset), test) > 0.95


def test_without_the_bases_opinion_the_rest_answers():
    examples = draw(300)
    learner = fitted(examples, base=Frozen(examples, 1))
    assert all(one.unanswered and one.base_weight == 0 for one in learner.suggest(UNITS[:9]))
    assert accuracy(learner, TEST) > accuracy(fitted(examples), TEST) - 0.03


def test_scores_and_error_estimates_are_calibrated():
    learner, test = fitted(draw(600, spread=1)), draw(3000, seed=1, spread=1)
    suggestions = learner.suggest([unit for unit, _ in test])
    right = np.array([one.label == label for one, (_, label) in zip(suggestions, test, strict=True)])
    for claimed in (np.array([one.score for one in suggestions]), np.array([1 - one.error for one in suggestions])):
        for third in np.array_split(np.argsort(claimed), 3):
            assert claimed[third].mean() == pytest.approx(right[third].mean(), abs=0.07)


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_about_the_expert_share_is_flagged(share):
    learner = fitted(draw(500, spread=1), expert_share=share)
    suggestions = learner.suggest([u for u, _ in draw(1000, seed=1, spread=1)])
    assert np.mean(learner.flags(np.array([one.error for one in suggestions]))) == pytest.approx(share, abs=0.05)


@PRESETS
def test_the_latest_decision_on_a_unit_wins_and_disagreement_lowers_its_score(preset):
    learner, unit = fitted(draw(100), preset=preset), UNITS[0]
    [agreed] = teach(learner, [(unit, "b"), (unit, "b")], start=101).suggest([unit])
    [disputed] = teach(learner, [(unit, "c")], start=103).suggest([unit])
    assert (agreed.label, disputed.label) == ("b", "c")
    assert agreed.score > 0.95 > disputed.score


def test_eviction_bounds_the_memory_but_repeats_survive_it():
    examples = [(unit, "abc"[i % 3]) for i, (unit, _) in enumerate(draw(120))]
    learner = learner_of(examples, memory_size=30)
    assert len(learner.fit().header.remembered) <= 30
    assert accuracy(learner, examples) == 1


def test_of_a_huge_import_the_newest_and_the_rare_are_remembered():
    examples = [(unit, "b" if i == 0 else "a") for i, (unit, _) in enumerate(draw(100))]
    learner = learner_of(examples, memory_size=10, head=type("Small", (Ridge,), {"capacity": 10})())
    assert set(learner._model.remembered()) <= {unit.key for unit, _ in [examples[0], *examples[-10:]]}
    assert examples[0][0].key in learner._model.remembered()


@PRESETS
def test_unlearning_leaves_no_trace(preset):
    learner = fitted(draw(60) + [(unit, "a") for unit in UNITS[:20]], preset=preset)
    for position in range(61, 81):
        learner.learn(str(position), [], position=100 + position)
    assert learner.needs_fit
    learner.fit()
    assert scores(learner) == scores(fitted(draw(60), preset=preset))


def test_a_fit_is_not_served_once_much_of_what_it_learnt_is_withdrawn():
    learner = fitted([(UNITS[0], "b")])
    learner.learn("1", [], position=2)
    assert scores(learner) == scores(learner_of())


def test_sets_of_labels_are_learnt_with_their_cutoff():
    def with_sets(examples):
        return [(unit, (label, "d") if float(unit.texts[0].split()[7]) > 0 else (label,)) for unit, label in examples]

    learner, test = learner_of(), with_sets(draw(300, seed=1, spread=0.3))
    for position, (unit, labels) in enumerate(with_sets(draw(300, spread=0.3)), 1):
        learner.learn(str(position), [Example(unit, labels, str(position), "", (0, position))], position=position)
    learner.fit()
    suggestions = learner.suggest([unit for unit, _ in test])
    assert np.mean([set(one.labels) == set(labels) for one, (_, labels) in zip(suggestions, test, strict=True)]) > 0.85


@PRESETS
def test_a_snapshot_and_the_later_labels_give_the_same_suggestions(preset):
    examples = draw(90)
    learner = learner_of(examples[:60], preset=preset)
    stored = learner.fit().to_bytes()
    teach(learner, examples[60:], start=61)

    restarted = learner_of(examples, preset=preset)
    restarted.restore(Snapshot.from_bytes(stored))
    restarted.update_memory()
    for ours, theirs in zip(scores(learner), scores(restarted), strict=True):
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-4)


def test_a_snapshot_of_other_settings_is_ignored():
    learner = learner_of(draw(60), preset="paper")
    before = scores(learner)
    learner.restore(learner_of(draw(60)).fit())
    assert scores(learner) == before
    assert learner.needs_fit


@PRESETS
def test_a_snapshot_serves_changed_labels(preset):
    examples = draw(200)
    kept = [(unit, label) for unit, label in examples if label != "a"]
    examples = kept + [example for example in examples if example[1] == "a"][:10]
    learner = learner_of(kept, labels=(LABELS[2], Label("d", "d"), LABELS[1]), preset=preset)
    learner.restore(learner_of(examples, preset=preset).fit())
    learner.update_memory()
    assert accuracy(learner, [(unit, label) for unit, label in TEST if label != "a"]) > 0.85
    assert learner.needs_fit


@PRESETS
def test_open_labels_start_with_none_then_one(preset):
    learner = learner_of(labels=(), preset=preset)
    assert (learner.suggest(UNITS[:1]), learner.fit()) == ([], None)
    teach(learner, [(UNITS[0], "a")]).fit()
    assert [one.label for one in learner.suggest(UNITS[1:3])] == ["a", "a"]
    teach(learner, [(UNITS[1], "b")], start=2)
    assert {label for label, _ in learner.suggest(UNITS[2:3])[0].ranked} == {"a", "b"}


def test_changes_made_during_a_fit_are_in_its_result(monkeypatch):
    examples = draw(50)
    learner, fit = learner_of(examples), learner_module.fit_on_trusted

    def interrupted(*arguments, **options):
        teach(learner, TEST[:1], start=51).learn("1", [], position=52)
        return fit(*arguments, **options)

    monkeypatch.setattr(learner_module, "fit_on_trusted", interrupted)
    learner.fit()
    remembered = learner._model.remembered()
    assert UNITS[0].key in remembered
    assert examples[0][0].key not in remembered
    assert learner.needs_fit
