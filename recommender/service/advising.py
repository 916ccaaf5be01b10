"""Answers a request for suggestions before its platform gives up."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from recommender.documents import Advice, Document, Mark, Option, Span, Target
from recommender.service.engine import Engine
from recommender.service.learners import Follower
from recommender.store.log import Log
from recommender.store.served import load_served, save_served
from recommender.tasks.explanation import explain
from recommender.units import Suggestion, Unit, portions

# After a large import, a person waits this long at most for the memory to fill. The newest labels go in first.
_ABSORB_SECONDS = 8.0
_LEAST_ALTERNATIVE = 0.01


@dataclass(frozen=True)
class Question:
    """`decided` holds the spans that a person has labelled already; the document's extent stands for all of it."""

    document: Document
    marks: Sequence[Mark] = ()
    decided: Collection[Span] = ()

    def is_decided(self, unit: Unit) -> bool:
        return (unit.span or self.document.extent) in self.decided


def advise(
    engine: Engine,
    log: Log,
    target: Target,
    questions: Sequence[Question],
    *,
    deadline: float,
    share: float | None = None,
    skip_decided: bool = False,
) -> list[list[Advice]]:
    """For each question, advice on the units that were ready by `deadline`, a time on the monotonic clock.

    A unit that is decided gets what was served before the decision, so that a second annotator is independent of the
    first. If nothing was, it gets a suggestion that leaves its document's own decision out. With `skip_decided`
    it gets no advice.
    """
    follower = engine.learners.get(log, target)
    learner = follower.learner
    if not learner.absorb(until=min(deadline, time.monotonic() + _ABSORB_SECONDS)) or learner.needs_fit:
        engine.learn_later(log)

    units = [follower.task.units(question.document, question.marks, learner.sample) for question in questions]
    served = load_served(log, target.name, [question.document.key for question in questions if question.decided])
    answers: dict[tuple[int, Unit], Suggestion] = {}
    unanswered: list[tuple[int, Unit]] = []
    for index, question in enumerate(questions):
        for unit in units[index]:
            earlier = served.get(question.document.key, {}).get(unit.key) if question.is_decided(unit) else None
            if earlier and _is_offered(earlier.label, target):
                answers[index, unit] = earlier
            elif not (skip_decided and question.is_decided(unit)):
                unanswered.append((index, unit))

    ready = unanswered[: _encode(engine, follower, [unit for _, unit in unanswered], deadline)]
    for decided in (False, True):
        asked = [(index, unit) for index, unit in ready if questions[index].is_decided(unit) == decided]
        without = [questions[index].document.key for index, _ in asked] if decided else None
        answers.update(zip(asked, learner.suggest([u for _, u in asked], share=share, without=without), strict=False))

    found = [[(unit, answers[i, unit]) for unit in some if (i, unit) in answers] for i, some in enumerate(units)]
    fresh = {index for index, _ in ready if found[index]}
    save_served(log, target.name, {questions[i].document.key: {u.key: s for u, s in found[i]} for i in fresh})
    names = {label.value: label.name for label in target.labels or ()}
    return [
        [
            _advice(follower, question, unit, suggestion, names)
            for unit, suggestion in some
            if not (skip_decided and question.is_decided(unit))
        ]
        for question, some in zip(questions, found, strict=True)
    ]


def _is_offered(label: str, target: Target) -> bool:
    return target.labels is None or any(one.value == label for one in target.labels)


def _encode(engine: Engine, follower: Follower, units: Sequence[Unit], deadline: float) -> int:
    """How many of the units are encoded by the deadline. The rest are left to the background."""
    space, done = follower.learner.space_for(units) if units else None, 0
    if space is None:
        return 0
    for some in portions(units):
        if done and time.monotonic() > deadline:
            engine.encode_later(space, units[done:])
            break
        space.vectors(some)
        done += len(some)
    return done


def _advice(
    follower: Follower, question: Question, unit: Unit, suggestion: Suggestion, names: dict[str, str]
) -> Advice:
    without = question.document.key if question.is_decided(unit) else None
    precedents = follower.learner.precedents(suggestion, without=without)
    options = tuple(
        Option(label, round(score, 4), explain(unit, suggestion, precedents, names, rank=rank))
        for rank, (label, score) in enumerate(suggestion.ranked)
        if not rank or score >= _LEAST_ALTERNATIVE
    )
    return Advice(unit.span, options, suggestion.error, suggestion.flagged)
