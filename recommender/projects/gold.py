"""Scores the model on the audit, whose labels were given without a suggestion."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recommender.experts.certifying import truths_of
from recommender.projects.context import Context
from recommender.projects.history import Point, Reception
from recommender.suggesting.finding import Question, find
from recommender.tasks.fields import with_fields
from recommender.tasks.scoring import answers_of_marks, total
from recommender.tasks.task import Task

_CURVE_POINTS, _FEWEST_ON_CURVE = 6, 10
FEWEST_BLIND = 20


@dataclass(frozen=True)
class Gold:
    """`curve` pairs labels learnt with the score on `audited` items. `blind` has how suggestions fared there."""

    curve: list[Point] = field(default_factory=list)
    audited: int = 0
    blind: list[Reception] = field(default_factory=list)


@dataclass(frozen=True)
class Acceptance:
    """The share of some `suggestions` that was accepted, and the share that blind labels would predict."""

    suggestions: int
    accepted: float
    expected: float | None


def gold_of(project: Context, task: Task) -> Gold:
    """For each point of the curve, a model is fitted anew on the labels that there were at that time."""
    log, target = project.log, task.target
    states = project.pool.states() if project.auditor.is_on else {}
    audited = [key for key, one in states.items() if one.audit and one.labelled]
    truths = [with_fields(entry, target) for entry in truths_of(log, project.settings, audited).values()]
    if not truths:
        return Gold()
    positions = [change.position for change in log.changes() if change.entry and not change.audit]
    online, gold = project.engine.learners.new(log, target), Gold(audited=len(truths))
    questions = [Question.before(entry, target) for entry in truths]
    for count in _sizes(len(positions)):
        online.read(until=positions[count - 1])
        online.learner.update_memory()
        online.learner.fit()
        tallies = []
        for entry, outcome in zip(truths, find(online, questions, math.inf), strict=True):
            true = answers_of_marks(entry.marks, target)
            finished = not log.takes_unfinished_work or states[entry.document.key].answered
            suggested = task.comparable(outcome.answers if outcome else set(), true, finished=finished)
            tallies.append(task.tally(suggested, true))
            if outcome:
                gold.blind.append(Reception(entry.author, outcome.risk, not tallies[-1].corrections))
        gold.curve.append((count, total(tallies).score))
    return gold


def acceptance_of(receptions: Sequence[Reception], gold: Gold) -> dict[str, Acceptance]:
    """Return each author's acceptance, and that of the whole team under the empty name.

    People get items of unequal difficulty, so each suggestion is compared with blind labels at the same risk.
    """
    expected: Sequence[float | None] = [None] * len(receptions)
    if receptions and gold.blind and gold.audited >= FEWEST_BLIND:
        from sklearn.isotonic import IsotonicRegression

        curve = IsotonicRegression(increasing=False, out_of_bounds="clip")
        curve.fit([one.risk for one in gold.blind], [float(one.is_accepted) for one in gold.blind])
        expected = curve.predict([one.risk for one in receptions]).tolist()
    pairs = defaultdict(list)
    for one, chance in zip(receptions, expected, strict=True):
        for name in {"", one.author}:
            pairs[name].append((one.is_accepted, chance))
    return {name: _acceptance(some) for name, some in pairs.items()}


def _acceptance(pairs: Sequence[tuple[bool, float | None]]) -> Acceptance:
    chances = [chance for _, chance in pairs if chance is not None]
    accepted = sum(is_accepted for is_accepted, _ in pairs) / len(pairs)
    return Acceptance(len(pairs), accepted, sum(chances) / len(chances) if chances else None)


def _sizes(count: int) -> Iterator[int]:
    halved = (count >> times for times in reversed(range(_CURVE_POINTS)))
    return (size for size in halved if size >= min(_FEWEST_ON_CURVE, max(count, 1)))
