"""The facts that take a while to work out: savings, probable mistakes, and the gold standard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from recommender.arrays import unit_length
from recommender.documents import FLAG, Span, Target
from recommender.evaluation.history import History, history_of
from recommender.evaluation.plots import Point
from recommender.evaluation.scoring import Tally, answers_of_marks, comparable, measure_of, total
from recommender.evaluation.simulation import question_of
from recommender.service.auditing import has_audit
from recommender.service.background import Background
from recommender.service.engine import Engine, noting_errors
from recommender.service.finding import find
from recommender.service.finishing import truths_of
from recommender.service.learners import Follower
from recommender.store.log import Log
from recommender.store.notes import Note, Noted
from recommender.store.targets import labels_in_use
from recommender.store.writer import REVIEW_NOTE
from recommender.tasks.explanation import Explainer, quote
from recommender.tasks.fields import with_fields
from recommender.units import Example, Unit
from recommender.writing.descriptions import Describer
from recommender.writing.statistics import corpus_statistics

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
    """`mistakes` come with the model's label and score. `gold` pairs labels learnt with the score on the audit.

    `unused` counts the uses of each label that is no longer offered.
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


def review(engine: Engine, log: Log) -> None:
    """Work it all out, and keep it."""
    position, settings, reviews = log.row().position, engine.settings_of(log), []
    with noting_errors(log):
        engine.learn_now(log)
        for target in engine.suggested_targets(log):
            history = history_of(log, target, by_annotator=bool(log.feature) and not settings.share_memory)
            follower = engine.learners.get(log, target)
            mistakes, conflicts = _doubts(follower)
            gold, audited = _gold(engine, log, target)
            corpus = _corpus(engine, follower)
            reviews.append(
                Review(
                    target.name,
                    measure_of(target),
                    history,
                    mistakes,
                    conflicts,
                    gold,
                    audited,
                    corpus,
                    _unused(log, target),
                )
            )
        REVIEWS.save(log, reviews, position)


class Reviews:
    """Shows what was last worked out, and brings that up to date in the background."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.background = engine, Background(threads=4)

    def of(self, log: Log) -> tuple[Noted[list[Review]] | None, bool]:
        """Also tells whether a newer one is on its way."""
        noted = REVIEWS.load(log)
        is_old = not noted or noted.position != log.row().position
        if is_old and log not in self.background.busy_with():
            self.background.submit(log, lambda: self._review(log), log.endpoint.workspace)
        return noted, is_old

    def close(self) -> None:
        self.background.stop(patience=10)

    def _review(self, log: Log) -> bool:
        review(self._engine, log)
        return True


def _doubts(follower: Follower) -> tuple[list[tuple[Labelled, str, float]], list[tuple[Labelled, Labelled]]]:
    learner, explainer = follower.learner, Explainer(follower.task)
    # Many texts are right, so another one shows no mistake.
    examples = [] if follower.writing in ("description", "paraphrase") else learner.in_force()[-_CHECKED:]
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


def _corpus(engine: Engine, follower: Follower) -> dict[str, float]:
    if follower.writing != "description":
        return {}
    examples, pool, describer = follower.learner.in_force(), engine.pool_of(follower.log), Describer(follower.settings)
    pooled = (Unit("", tuple(one.document.texts.values())) for one in pool.entries([*pool.standings()]))
    labelled_types = describer.types(one.unit for one in examples)
    return corpus_statistics([one.labels[0] for one in examples], labelled_types, describer.types(pooled))


def _gold(engine: Engine, log: Log, target: Target) -> tuple[list[Point], int]:
    """Today's audit scores the models of earlier days, each fitted anew on the labels that there were then."""
    standings = engine.pool_of(log).standings() if has_audit(engine, log) else {}
    audited = [key for key, one in standings.items() if one.audit and one.labelled]
    truths = list(truths_of(engine, log, audited).values())
    if not truths:
        return [], 0
    positions = [change.position for change in log.changes() if change.entry and not change.audit]
    follower, curve = engine.learners.new(log, target), list[Point]()
    truths = [with_fields(entry, target) for entry in truths]
    questions = [question_of(entry, target) for entry in truths]
    for count in _sizes(len(positions)):
        follower.read(until=positions[count - 1])
        follower.learner.absorb()
        follower.learner.fit()
        tallies = []
        for entry, outcome in zip(truths, find(engine, follower, questions, math.inf), strict=True):
            true = answers_of_marks(entry.marks, target)
            finished = not log.feature or standings[entry.document.key].answered
            suggested = comparable(outcome.answers if outcome else set(), true, target, finished=finished)
            tallies.append(Tally.of(suggested, true, target))
        curve.append((count, total(tallies).score))
    return curve, len(truths)


def _sizes(count: int) -> Iterator[int]:
    halved = (count >> times for times in reversed(range(_CURVE_POINTS)))
    return (size for size in halved if size >= min(_FEWEST_ON_CURVE, max(count, 1)))
