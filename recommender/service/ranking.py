"""Ranks documents for experts: by the corrections to expect, and by what their labels would teach."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from recommender.arrays import Floats, Ints
from recommender.service.finding import Question
from recommender.service.learners import Follower
from recommender.triage.sampling import bi_weighted, choose_apart, informativeness
from recommender.units import Unit, digest
from recommender.writing.descriptions import Describer
from recommender.writing.sampler import dart_order

_DOCUMENTS_AT_ONCE = 1024
# Of a long document, this many units stand for it when it is compared with others.
_UNITS_COMPARED = 200

Advance = Callable[[int], object]


@dataclass(frozen=True)
class Ranking:
    """For each document, the corrections to expect and how much an expert's time on it is worth."""

    risks: Floats
    priorities: Floats


def rank(
    followers: Sequence[Follower], questions: Sequence[Question], progress: float, advance: Advance | None = None
) -> Ranking:
    """`progress` is the share of the project that is labelled. A target with nothing to go by counts as one error."""
    settings = followers[0].settings
    risks, priorities = np.zeros(len(questions)), np.zeros(len(questions))

    def weigh(probabilities: Floats, errors: Floats) -> Floats:
        worth = informativeness(settings.sampling, probabilities, errors)
        return np.stack([errors, bi_weighted(worth, errors, progress) if settings.bi_weighting else worth])

    for start in range(0, len(questions), _DOCUMENTS_AT_ONCE):
        some, rows = questions[start : start + _DOCUMENTS_AT_ONCE], slice(start, start + _DOCUMENTS_AT_ONCE)
        for follower in followers:
            owners, units = units_of(follower, some)
            if follower.base and units:
                follower.base.ask(units, patient=True)(units, math.inf)
            weighed = follower.learner.weigh(units, weigh, among=len(units) * len(questions) // len(some))
            for totals, values in zip(
                (risks, priorities), np.hstack(weighed) if weighed else np.ones((2, len(units))), strict=True
            ):
                totals[rows] += np.bincount(owners, values, len(some))
        if advance:
            advance(len(some))
    for follower in followers:
        follower.learner.rest()
    if settings.sampling == "dart" and followers[0].writing == "description" and questions:
        priorities[_by_dart(followers[0], questions)] = np.linspace(1, 0, len(questions))
    if settings.sampling == "random":
        draws = _draws(questions)
        priorities[:] = bi_weighted(draws, risks, progress) if settings.bi_weighting else draws
    elif _is_cold(followers[0]):
        priorities[:] = _draws(questions)
    return Ranking(risks, priorities)


def choose(
    follower: Follower, questions: Sequence[Question], order: Ints, count: int, queued: Sequence[Question] = ()
) -> list[int]:
    """The first `count` of `order` that are not near-duplicates. The paper takes them as they come."""

    def points_of(some: Sequence[Question]) -> Floats:
        owners, units = units_of(follower, some, _UNITS_COMPARED)
        if not (parts := follower.learner.points(units)):
            return np.zeros((len(some), 0))
        points = np.zeros((len(some), parts[0].shape[1]), np.float32)
        np.add.at(points, owners, np.concatenate(parts))
        return points

    if follower.settings.printed or follower.settings.sampling in ("random", "dart"):
        return [int(row) for row in order[:count]]
    return choose_apart(order, count, lambda rows: points_of([questions[row] for row in rows]), points_of(queued))


def _is_cold(follower: Follower) -> bool:
    """With sets of many labels, the most doubtful items have rare ones, and teach little until the usual are known."""
    is_usual = follower.settings.sampling == "exp-gn" and not follower.settings.printed
    return is_usual and follower.target.several and follower.learner.decisions < 2 * len(follower.learner.labels())


def _draws(questions: Sequence[Question]) -> Floats:
    return np.array([int(digest(one.document.key, *one.document.texts.values())[:8], 16) / 16**8 for one in questions])


def _by_dart(follower: Follower, questions: Sequence[Question]) -> Ints:
    inputs, settings = ["\n".join(one.document.texts.values()) for one in questions], follower.settings
    types = Describer(settings).types(Unit("", (text,)) for text in inputs)
    labelled = [("\n".join(one.unit.texts), one.labels[0]) for one in follower.learner.in_force()]
    return dart_order(inputs, types, labelled, settings.tokens)


def units_of(follower: Follower, questions: Sequence[Question], most: int | None = None) -> tuple[Ints, list[Unit]]:
    """The units of all the documents, and the number of the document that each belongs to."""
    passages = (follower.task.passages(one.document, one.marks, follower.learner.sample) for one in questions)
    units = [[unit for passage in some for unit in passage.units()][:most] for some in passages]
    owners = np.repeat(np.arange(len(units)), [len(some) for some in units]).astype(int)
    return owners, [unit for some in units for unit in some]
