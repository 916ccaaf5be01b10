import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils import estimator_checks

from recommender.estimator import AraidaClassifier
from tests.support.tickets import LABELS, TICKETS, UNSEEN

TEXTS, NUMBERS = pd.Series([text for text, _ in TICKETS]), np.array([LABELS.index(label) for _, label in TICKETS])
# The others fit it on numbers.
CHECKS = (
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_estimators_unfitted",
)


@pytest.mark.parametrize("name", CHECKS)
def test_the_checks_of_scikit_learn_that_need_no_numbers(name):
    getattr(estimator_checks, name)("AraidaClassifier", AraidaClassifier())


def test_it_cross_validates():
    assert cross_val_score(AraidaClassifier(), TEXTS, NUMBERS, cv=3, error_score="raise").mean() > 0.7


def test_probabilities_labels_and_copies():
    fitted, asked = (
        AraidaClassifier(settings={"neighbours": 10}).fit(TEXTS.to_frame(), NUMBERS),
        [text for text, _ in UNSEEN],
    )
    chances = fitted.predict_proba(asked)
    assert chances.sum(1) == pytest.approx(1)
    assert fitted.predict(asked).tolist() == [0, 1, 2]
    assert pickle.loads(pickle.dumps(fitted)).predict_proba(asked) == pytest.approx(chances, abs=1e-3)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(asked)
    with pytest.raises(ValueError, match="only texts"):
        fitted.predict([[1.5]])
