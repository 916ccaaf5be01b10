import numpy as np
import pytest

from recommender.experts.bound import Audit, most_errors, risk_of
from recommender.experts.sampling import bi_weighted, choose_apart, informativeness


@pytest.mark.parametrize("people_take", ["nothing", "the hardest", "the correct"])
def test_the_bound_holds_whatever_people_chose_to_label(people_take):
    random, exceeded, labelled = np.random.default_rng(0), [], []
    for _ in range(200):
        risks = random.random(6000) ** 2 * 0.4
        errors, audited = random.random(6000) < risks, random.random(6000) < 0.1
        taken = {"nothing": risks > 1, "the hardest": risks > 0.3, "the correct": ~errors & (random.random(6000) < 0.3)}
        is_open = ~audited & ~taken[people_take]
        safe = Audit(risks[is_open], risks[audited], errors[audited], 0.1).largest(0.06)
        exceeded.append(errors[is_open][np.argsort(risks[is_open])[:safe]].sum() > 0.06 * safe)
        labelled.append(safe / is_open.sum())
    assert np.mean(exceeded) <= 0.05
    assert np.mean(labelled) > 0.2


def test_a_clean_audit_is_bounded_a_little_above_the_exact_binomial():
    exact = np.log(0.05) / np.log(1 - 0.02)
    assert exact < most_errors(0, 0.02) < 1.6 * exact


def test_without_an_audit_nothing_is_safe_and_a_small_one_asks_for_more():
    risks = np.linspace(0, 1, 1000)
    assert Audit(risks, risks[:0], risks[:0], 0).largest(0.5) == 0
    small = Audit(risks, risks[::50], np.zeros(20), 0.02)
    more, freed, share = small.advice(0.05)
    assert small.largest(0.05) == 0 < freed
    assert Audit(risks[more:], risks[::50], np.zeros(20), share).largest(0.05) == pytest.approx(freed, abs=2)


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [("entropy", 0.7219), ("calibrated-entropy", 0.8611), ("ent-gn", 0.3137), ("exp-gn", 0.4525)],
)
def test_the_active_learning_scores_by_hand(sampling, expected):
    # Ent-gn is √2 · 0.8 · 0.2 · ln 4, and Exp-gn is 2 · √2 · 0.8 · 0.2.
    assert informativeness(sampling, np.array([[0.8, 0.2]]), np.zeros(1))[0] == pytest.approx(expected, abs=1e-3)


def test_equation_3():
    assert [bi_weighted(np.array(0.5), np.array(0.4), done) for done in (0.2, 0.2 + np.log(2))] == pytest.approx(
        [0.2, 0.1]
    )


def test_near_duplicates_are_passed_over():
    points = np.array([[1, 0, 0], [1, 0.1, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1.0]])
    assert choose_apart(np.arange(5), 3, points.__getitem__, queued=np.array([[0, 2.0, 0]])) == [0, 3, 4]


def test_the_confidence_holds_for_a_lead_who_tries_models_until_one_passes():
    """No set of these items is under the bound, but each new model errs on others."""
    random, risks, passed = np.random.default_rng(0), np.zeros(3000), {"shared": 0, "fresh each time": 0}
    for _ in range(100):
        audited = random.random(3000) < 0.1
        errors = [(random.permutation(3000) < 310).astype(float) for _ in range(150)]
        for name, risk in (("shared", risk_of), ("fresh each time", lambda _: 0.05)):
            audits = (Audit(risks[~audited], risks[audited], e[audited], 0.1, risk(k)) for k, e in enumerate(errors, 1))
            passed[name] += any(audit.largest(0.1) for audit in audits)
    assert passed["shared"] <= 5 < passed["fresh each time"]
