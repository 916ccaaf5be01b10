"""Ranks documents for experts: by the corrections to expect, and by what their labels would teach."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recommender.domain.arrays import Floats, Ints
from recommender.domain.progress import Advance
from recommender.domain.units import digest
from recommender.experts.sampling import bi_weighted, choose_apart, informativeness
from recommender.suggesting.finding import Question, units_of
from recommender.suggesting.online import OnlineLearner

_DOCUMENTS_AT_ONCE = 1024
# Of a long document, this many units stand for it when it is compared with others.
_UNITS_COMPARED = 200


@dataclass(frozen=True)
class Ranking:
    """For each document, the corrections to expect and how much an expert's time on it is worth."""

    risks: Floats
    priorities: Floats


def rank(
    learners: Sequence[OnlineLearner], questions: Sequence[Question], progress: float, advance: Advance | None = None
) -> Ranking:
    """Return each document's risk and priority over all targets. `progress` is the share that is labelled so far.

    A target whose learner knows nothing yet counts as one error.
    """
    settings = learners[0].settings
    risks, priorities = np.zeros(len(questions)), np.zeros(len(questions))

    def weigh(probabilities: Floats, errors: Floats) -> Floats:
        worth = informativeness(settings.sampling, probabilities, errors)
        return np.stack([errors, bi_weighted(worth, errors, progress) if settings.bi_weighting else worth])

    for start in range(0, len(questions), _DOCUMENTS_AT_ONCE):
        some, rows = questions[start : start + _DOCUMENTS_AT_ONCE], slice(start, start + _DOCUMENTS_AT_ONCE)
        for online in learners:
            owners, units = units_of(online, some)
            online.await_encoder(units[:200], math.inf)
            if online.base and units:
                online.base.ask(units, patient=True)(units, math.inf)
            weighed = online.learner.weigh(units, weigh, among=len(units) * len(questions) // len(some))
            for totals, values in zip(
                (risks, priorities), np.hstack(weighed) if weighed else np.ones((2, len(units))), strict=True
            ):
                totals[rows] += np.bincount(owners, values, len(some))
        if advance:
            advance(len(some))
    for online in learners:
        online.learner.release()
    if (order := learners[0].task.own_ranking([one.document for one in questions], learners[0].learner)) is not None:
        priorities[order] = np.linspace(1, 0, len(questions))
    if settings.sampling == "random":
        draws = _draws(questions)
        priorities[:] = bi_weighted(draws, risks, progress) if settings.bi_weighting else draws
    elif _is_cold(learners[0]):
        priorities[:] = _draws(questions)
    return Ranking(risks, priorities)


def choose(
    online: OnlineLearner, questions: Sequence[Question], order: Ints, count: int, queued: Sequence[Question] = ()
) -> list[int]:
    """Return the first `count` indices of `order` that are not near-duplicates. The paper's preset skips none."""

    def points_of(some: Sequence[Question]) -> Floats:
        owners, units = units_of(online, some, _UNITS_COMPARED)
        if not (parts := online.learner.points(units)):
            return np.zeros((len(some), 0))
        points = np.zeros((len(some), parts[0].shape[1]), np.float32)
        np.add.at(points, owners, np.concatenate(parts))
        return points

    if online.settings.follows_paper or online.settings.sampling in ("random", "dart"):
        return [int(row) for row in order[:count]]
    return choose_apart(order, count, lambda rows: points_of([questions[row] for row in rows]), points_of(queued))


def _is_cold(online: OnlineLearner) -> bool:
    """Return whether to choose at random for now.

    With sets of many labels, the most doubtful items have rare labels, which teach little until the usual are known.
    """
    is_usual = online.settings.sampling == "exp-gn" and not online.settings.follows_paper
    return is_usual and online.target.several and online.learner.decisions < 2 * len(online.learner.labels())


def _draws(questions: Sequence[Question]) -> Floats:
    return np.array([int(digest(one.document.key, *one.document.texts.values())[:8], 16) / 16**8 for one in questions])
