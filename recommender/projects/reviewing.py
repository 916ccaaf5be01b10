"""The facts about a project that take a while to work out: savings, probable mistakes, and the gold standard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from recommender.domain.arrays import unit_length
from recommender.domain.documents import FLAG, Span, Target
from recommender.domain.units import Example
from recommender.experts.certifying import truths_of
from recommender.projects.context import Context
from recommender.projects.history import History, Point, history_of
from recommender.store.log import Log
from recommender.store.notes import Note, noting_errors
from recommender.store.targets import labels_in_use
from recommender.store.writer import REVIEW_NOTE
from recommender.suggesting.finding import Question, find
from recommender.suggesting.online import OnlineLearner
from recommender.tasks.explanation import Explainer, quote
from recommender.tasks.fields import with_fields
from recommender.tasks.kinds import task_for
from recommender.tasks.scoring import answers_of_marks, total
from recommender.tasks.task import Task

_CHECKED, _SHOWN = 3000, 15
# A label is doubted if the model, without it, gives another this probability. Two texts are alike from this cosine.
_DOUBT, _ALIKE = 0.8, 0.85
_CURVE_POINTS, _FEWEST_ON_CURVE = 6, 10


@dataclass(frozen=True)
class Labelled:
    """One decision, with what is needed to find it and to forget it."""

    text: str
    label: str
    document: str
    entry: str
    span: Span | None
    to: Span | None


@dataclass(frozen=True)
class Review:
    """The quality of one target's suggestions and labels.

    `mistakes` come with the model's label and score. `gold` pairs labels learnt with the score on the audit. `unused`
    counts the uses of each label that is no longer offered.
    """

    target: str
    measure: str
    history: History
    mistakes: list[tuple[Labelled, str, float]]
    conflicts: list[tuple[Labelled, Labelled]]
    gold: list[Point]
    audited: int
    corpus: dict[str, float]
    unused: dict[str, int]


REVIEWS = Note(REVIEW_NOTE, list[Review])


def reviews(project: Context) -> tuple[list[Review], bool]:
    """Return the latest stored review of each target, and whether the project has changed since."""
    noted = REVIEWS.load(project.log)
    return (noted.value, noted.position != project.log.row().position) if noted else ([], True)


def review(project: Context) -> None:
    """Work out a review of each target, and store it."""
    log, position = project.log, project.log.row().position
    with noting_errors(log):
        project.fit()
        REVIEWS.save(log, [_review_of(project, target) for target in project.targets()], position)


def review_later(project: Context) -> None:
    def step() -> bool:
        review(project)
        return True

    if project.log not in (errands := project.engine.scheduler.errands).busy_with():
        errands.submit(project.log, step, project.log.endpoint.workspace)


def _review_of(project: Context, target: Target) -> Review:
    task, online, pool = task_for(target), project.learner(target), project.pool
    history = history_of(project.log, task, by_annotator=project.keeps_annotators_apart)
    corpus = online.task.corpus_statistics(
        online.learner, lambda: (one.document for one in pool.entries([*pool.states()]))
    )
    unused = _unused(project.log, target)
    return Review(target.name, task.measure, history, *_doubts(online), *_gold(project, task), corpus, unused)


def _doubts(online: OnlineLearner) -> tuple[list[tuple[Labelled, str, float]], list[tuple[Labelled, Labelled]]]:
    learner, explainer = online.learner, Explainer(online.task)
    examples = [] if online.task.has_many_right_answers else learner.in_force()[-_CHECKED:]
    suggestions = learner.suggest([one.unit for one in examples], [one.document for one in examples])

    def shown(example: Example) -> Labelled:
        text, label = quote(example.unit, 160), explainer.names(example.labels)
        return Labelled(text, label, example.document, example.entry, example.unit.span, example.unit.to)

    mistakes, pairs = [], {}
    for example, suggestion in zip(examples, suggestions, strict=False):
        if suggestion.label not in example.labels and suggestion.score >= _DOUBT:
            mistakes.append((shown(example), explainer.names(suggestion.labels), suggestion.score))
        for other in learner.precedents(suggestion, example.document, example.unit.span)[:1]:
            if other.labels != example.labels:
                pairs[frozenset((example, other))] = example, other
    alike = []
    if parts := learner.points([one.unit for pair in pairs.values() for one in pair]):
        points = unit_length(np.concatenate(parts))
        alike = sorted(zip((points[::2] * points[1::2]).sum(1), pairs.values(), strict=True), key=lambda one: -one[0])
    conflicts = [(shown(first), shown(second)) for cosine, (first, second) in alike[:_SHOWN] if cosine >= _ALIKE]
    return sorted(mistakes, key=lambda one: -one[2])[:_SHOWN], conflicts


def _unused(log: Log, target: Target) -> dict[str, int]:
    if target.labels is None:
        return {}
    offered = {FLAG, *(label.value for label in target.labels)}
    return {
        label: count for label, count in labels_in_use(log, target.name).items() if target.current(label) not in offered
    }


def _gold(project: Context, task: Task) -> tuple[list[Point], int]:
    """Return the learning curve on the audit, and the audit's size.

    For each point of the curve, a model is fitted anew on the labels that there were at that time.
    """
    log, target = project.log, task.target
    states = project.pool.states() if project.auditor.is_on else {}
    audited = [key for key, one in states.items() if one.audit and one.labelled]
    truths = list(truths_of(log, project.settings, audited).values())
    if not truths:
        return [], 0
    positions = [change.position for change in log.changes() if change.entry and not change.audit]
    online, curve = project.engine.learners.new(log, target), list[Point]()
    truths = [with_fields(entry, target) for entry in truths]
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
        curve.append((count, total(tallies).score))
    return curve, len(truths)


def _sizes(count: int) -> Iterator[int]:
    halved = (count >> times for times in reversed(range(_CURVE_POINTS)))
    return (size for size in halved if size >= min(_FEWEST_ON_CURVE, max(count, 1)))
