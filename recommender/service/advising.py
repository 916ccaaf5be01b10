"""Answers a request for suggestions before its platform gives up: finds, flags, records and explains."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.arrays import Floats
from recommender.documents import Advice, Document, Mark, Option, Reply, Target
from recommender.service.engine import Engine
from recommender.service.finding import Question, find
from recommender.service.learners import Follower
from recommender.store.log import Log
from recommender.store.served import Served, load_served, recent_risks, save_served
from recommender.tasks import Outcome, Place
from recommender.tasks.explanation import Explainer
from recommender.tasks.showing import labels_by_place, not_yet_marked
from recommender.units import Finding, digest

# After a large import, a person waits this long at most for the memory to fill. The newest labels go in first.
_ABSORB_SECONDS = 8.0
_OPTIONS, _LEAST_ALTERNATIVE = 3, 0.01
# How many earlier risks a flag is ranked against, and how many a request must bring for its own to count.
_USUAL, _FEWEST_OWN = 100, 20


@dataclass(frozen=True)
class Manner:
    """How a platform wants to be answered. `deadline` is a time on the monotonic clock.

    With `by_document`, `share` counts documents and not single suggestions. `with_decided` keeps the advice on what a
    person has labelled already. Without `record`, the answer is not kept as what was served. Without
    `explain`, it holds the chosen labels alone.
    """

    deadline: float
    share: float | None = None
    by_document: bool = False
    with_decided: bool = False
    record: bool = True
    explain: bool = True


def advise(
    engine: Engine, log: Log, target: Target, questions: Sequence[Question], manner: Manner
) -> list[Reply | None]:
    """For each question, advice on the parts that were ready in time. None if there is nothing to go by.

    What is decided gets what was served before the decision, so that a second annotator is independent of the first.
    If nothing was, a whole text gets a label that leaves its own decision out. No model can do that exactly for spans
    or written answers, so they get none.
    """
    follower = engine.learners.get(log, target)
    learner = follower.learner
    is_ready = learner.absorb(until=min(manner.deadline, time.monotonic() + _ABSORB_SECONDS))
    engine.pass_on(follower)
    if not is_ready or learner.needs_fit:
        engine.learn_later(log)

    earlier = _served_before(follower, questions, manner)
    answers = {i: served for i, served in earlier.items() if questions[i].closed}
    outcomes: dict[int, Outcome] = {}
    for closed in (False, True) if target.kind == "text" and not target.free_text else (False,):
        if asked := [i for i, question in enumerate(questions) if question.closed == closed and i not in answers]:
            found = find(engine, follower, [questions[i] for i in asked], manner.deadline)
            outcomes |= {i: outcome for i, outcome in zip(asked, found, strict=True) if outcome}

    records = {}
    for i, (fresh, risks) in zip(outcomes, _flag(follower, questions, outcomes, manner), strict=True):
        answers[i], kept = _with_earlier(fresh, earlier.get(i), questions[i], target)
        records[questions[i].document.key] = replace(kept, late=questions[i].closed), risks[:: len(risks) // _USUAL + 1]
    if manner.record and records:
        save_served(log, target.name, records)
    explainer = Explainer(follower.task, follower.base.trouble if follower.base else None)
    return [
        _reply(follower, explainer, q, answers[i], manner) if i in answers else None for i, q in enumerate(questions)
    ]


def _served_before(follower: Follower, questions: Sequence[Question], manner: Manner) -> dict[int, Served]:
    """By question, what was served on the same texts, if its labels are still on offer."""
    wanted = [question.document.key for question in questions if question.closed or (question.marks and manner.record)]
    loaded = load_served(follower.log, follower.target.name, wanted) if wanted else {}
    return {
        i: served
        for i, question in enumerate(questions)
        if (served := loaded.get(question.document.key))
        and served.texts == _digest(question.document)
        and all(map(follower.task.is_offered, {label for one in served.findings for label in one.suggestion.labels}))
    }


def _flag(
    follower: Follower, questions: Sequence[Question], outcomes: dict[int, Outcome], manner: Manner
) -> list[tuple[Served, Floats]]:
    """Each outcome with its flags, and the risks that were ranked for it."""
    risks = [
        np.array([outcome.risk] if manner.by_document else [one.suggestion.error for one in outcome.findings])
        for outcome in outcomes.values()
    ]
    own, usual = np.concatenate([[], *risks]), None
    # A fit knows the usual errors of its units. Where those are not what is flagged, the latest served ones stand in.
    if not follower.task.has_one_unit_per_finding and len(own):
        asked = [questions[i].document.key for i in outcomes]
        usual = own if len(own) >= _FEWEST_OWN else own[:0]
        if len(usual) < _USUAL:
            usual = np.r_[usual, recent_risks(follower.log, follower.target.name, _USUAL - len(usual), without=asked)]
    flags = np.split(follower.learner.flags(own, share=manner.share, usual=usual), np.cumsum([*map(len, risks)]))

    flagged: list[tuple[Served, Floats]] = []
    for (i, outcome), some, ranked in zip(outcomes.items(), flags, risks, strict=False):
        marked = some.tolist()
        if manner.by_document:
            worst = max(outcome.findings, key=lambda one: one.suggestion.error, default=None)
            marked = [bool(some[0]) and one is worst for one in outcome.findings]
        findings = (
            replace(one, flagged=True) if flag else one for one, flag in zip(outcome.findings, marked, strict=True)
        )
        flagged.append(
            (
                Served(
                    _digest(questions[i].document), tuple(findings), outcome.risk, bool(some.any()), outcome.by_base
                ),
                ranked,
            )
        )
    return flagged


def _with_earlier(fresh: Served, earlier: Served | None, question: Question, target: Target) -> tuple[Served, Served]:
    """What to answer and what to record. At a labelled place, both keep what was served before the label."""
    decided = {place for place, labels in labels_by_place(_own(question, target)).items() if labels}
    if not decided:
        return fresh, fresh
    before = {
        place: one for one in (earlier.findings if earlier else ()) if (place := _place(one, question)) in decided
    }
    shown = [*before.values(), *(one for one in fresh.findings if _place(one, question) not in before)]
    kept = [*before.values(), *(one for one in fresh.findings if _place(one, question) not in decided)]
    by_base = [one for one in fresh.by_base if one[:2] not in decided]
    by_base += [one for one in (earlier.by_base if earlier else ()) if one[:2] in decided]
    return replace(fresh, findings=tuple(shown)), replace(fresh, findings=tuple(kept), by_base=tuple(by_base))


def _reply(follower: Follower, explainer: Explainer, question: Question, served: Served, manner: Manner) -> Reply:
    target, findings = follower.target, served.findings
    if not manner.with_decided and (marks := _own(question, target)):
        several = target.several or follower.learner.several
        placed = (replace(one, span=question.document.extent) if not one.span else one for one in findings)
        exclusive = target.kind in ("span", "token") and not follower.learner.several
        findings = tuple(not_yet_marked(placed, marks, several=several, exclusive=exclusive))
    advice = []
    for finding in findings:
        suggestion = finding.suggestion
        precedents = (
            follower.learner.precedents(suggestion, question.document.key, finding.span) if manner.explain else []
        )
        options = tuple(
            Option(label, round(score, 4), explainer.explain(finding, precedents, rank) if manner.explain else "")
            for rank, (label, score) in enumerate(
                suggestion.ranked[: max(suggestion.chosen, _OPTIONS * manner.explain)]
            )
            if rank < suggestion.chosen or (score >= _LEAST_ALTERNATIVE and follower.task.is_offered(label))
        )
        advice.append(Advice(finding.span, options, suggestion.error, finding.flagged, suggestion.chosen, finding.to))
    return Reply(tuple(advice), served.risk, served.flagged)


def _own(question: Question, target: Target) -> list[Mark]:
    return [mark for mark in question.marks if mark.target == target.name]


def _place(finding: Finding, question: Question) -> Place:
    return finding.span or question.document.extent, finding.to


def _digest(document: Document) -> str:
    return digest(*document.texts.values())
