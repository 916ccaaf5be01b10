"""A space in which a unit's text spells its vector, so that the learner is tested without an encoder."""

import numpy as np

from recommender.config import Settings
from recommender.domain.arrays import Layout
from recommender.domain.documents import Label
from recommender.domain.units import Example, Unit
from recommender.learning.evidence import Evidence
from recommender.learning.heads import Ridge
from recommender.learning.label_learner import LabelLearner
from recommender.learning.model import Method

LABELS = tuple(Label(value, value) for value in "abc")


class Points:
    """The first block of a vector tells its class, and the second is noise."""

    name = "points"
    layout = Layout((6, 6), meaning=(0,))

    def vectors(self, units):
        return np.array([unit.texts[0].split() for unit in units], np.float32).reshape(-1, 12)

    def label_vectors(self, labels):
        """The names say nothing."""
        return np.zeros((len(labels), 12), np.float32)

    def suited_to(self, units):
        return self

    def named(self, name):
        return self

    def strong_for(self, space):
        return None


def draw(count, *, seed=0, spread=0.6):
    """Units around three centres, with their labels."""
    random = np.random.default_rng(seed)
    answers = random.integers(3, size=count)
    vectors = random.normal(scale=spread, size=(count, 12)) + 1.5 * np.eye(12)[answers]
    return [(Unit.of(" ".join(map(str, row))), "abc"[answer]) for row, answer in zip(vectors, answers, strict=True)]


def teach(learner, examples, *, start=1):
    for position, (unit, label) in enumerate(examples, start):
        key = str(position)
        learner.learn(key, [Example(unit, (label,), key, key, (0, position))], position=position)
    learner.update_memory()
    return learner


def learner_of(examples=(), *, base=None, head=None, labels=LABELS, **settings):
    return teach(
        LabelLearner(
            Method(Settings.model_validate(settings), head or Ridge(), [base] if base else []), Points(), labels
        ),
        examples,
    )


def single(answers):
    """Answers of one label each."""
    return np.array(answers)[..., None]


def accuracy(learner, examples):
    suggestions = learner.suggest([unit for unit, _ in examples])
    return np.mean([one.label == label for one, (_, label) in zip(suggestions, examples, strict=True)])


def evidence_of(**given):
    """Evidence with the given fields, and zeros in the others."""
    given = {name: np.array(values) for name, values in given.items()}
    rows = len(next(iter(given.values())))
    count = next((given[name].shape[1] for name in ("distances", "cosines") if name in given), 3)
    zeros = {name: np.zeros((rows, count)) for name in ("rows", "distances", "cosines", "base_entropy")}
    zeros |= {"answers": np.zeros((rows, count, 1), int), "alike": np.zeros((rows, count), bool)}
    zeros |= {name: np.zeros((rows, 2)) for name in ("points", "base", "memory")}
    zeros |= {"answered": np.ones(rows, bool), "graded": np.ones(rows, bool), "helper": np.zeros((rows, 0))}
    fields = zeros | {"names": np.zeros((rows, 2, 1)), "base_right": np.zeros((rows, count), bool)} | given
    each = {"bases": "base", "bases_answered": "answered", "bases_right": "base_right"}
    extras = {"keywords": 0 * fields["base"], "strong": np.nan * fields["base"]}
    return Evidence(**extras | {name: fields[single][:, None] for name, single in each.items()} | fields)
