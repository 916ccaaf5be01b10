"""Turns a learner's findings into replies: it flags them, records them as served, and explains them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.domain.arrays import Floats
from recommender.domain.documents import Advice, Document, Mark, Option, Reply, Target
from recommender.domain.units import Finding, digest
from recommender.store.served import Served, load_served, recent_risks, save_served
from recommender.suggesting.finding import OnLate, Question, find
from recommender.suggesting.online import OnlineLearner
from recommender.tasks.explanation import Explainer
from recommender.tasks.showing import labels_by_place, not_yet_marked
from recommender.tasks.task import Outcome, Place

_LEAST_ALTERNATIVE = 0.01
# How many earlier risks a flag is ranked against, and how many a request must bring for its own to count.
_USUAL, _FEWEST_OWN = 100, 20


@dataclass(frozen=True)
class SuggestOptions:
    """How a caller wants its suggestions. `deadline` is a time on the monotonic clock.

    `share` replaces the setting `expert_share`. With `by_document`, it counts documents and not single suggestions.
    `with_decided` keeps the advice on what a person has labelled already. `record` stores the reply as what was served.
    Without `explain`, the reply holds only the chosen labels, and otherwise alternatives up to `most` labels in all.
    """

    deadline: float = math.inf
    share: float | None = None
    by_document: bool = False
    with_decided: bool = False
    record: bool = True
    explain: bool = True
    most: int = 3


def replies_to(
    online: OnlineLearner, questions: Sequence[Question], options: SuggestOptions, on_late: OnLate
) -> list[Reply | None]:
    """Return a reply to each question for the parts that were ready in time, or None if there is nothing to go by.

    A labelled document gets the reply that was served before its label, so that a second annotator stays independent of
    the first. If none was served, it gets a new one only where the task can leave the document's own decision out.
    """
    log, target = online.log, online.target
    earlier = _served_before(online, questions, options)
    answers = {i: served for i, served in earlier.items() if questions[i].is_labelled}
    outcomes: dict[int, Outcome] = {}
    for is_labelled in (False, True) if online.task.can_hide_own_decision else (False,):
        if asked := [
            i for i, question in enumerate(questions) if question.is_labelled == is_labelled and i not in answers
        ]:
            found = find(online, [questions[i] for i in asked], options.deadline, on_late)
            outcomes |= {i: outcome for i, outcome in zip(asked, found, strict=True) if outcome}

    records = {}
    for i, (fresh, risks) in zip(outcomes, _flag(online, questions, outcomes, options), strict=True):
        answers[i], kept = _with_earlier(fresh, earlier.get(i), questions[i], target)
        records[questions[i].document.key] = (
            replace(kept, late=questions[i].is_labelled),
            risks[:: len(risks) // _USUAL + 1],
        )
    if options.record and records:
        save_served(log, target.name, records)
    explainer = Explainer(online.task, online.base.trouble if online.base else None, _caveat(online))
    return [
        _reply(online, explainer, q, answers[i], options) if i in answers else None for i, q in enumerate(questions)
    ]


def _caveat(online: OnlineLearner) -> str:
    why = "could not be fetched" if online.spaces.failure else "is still being fetched"
    return f"This rests on the wording alone, because the encoder {why}." if online.spaces.missing else ""


def _served_before(online: OnlineLearner, questions: Sequence[Question], options: SuggestOptions) -> dict[int, Served]:
    """Return what was last served for each question, if the texts are the same and its labels are still on offer."""
    wanted = [
        question.document.key for question in questions if question.is_labelled or (question.marks and options.record)
    ]
    loaded = load_served(online.log, online.target.name, wanted) if wanted else {}
    return {
        i: served
        for i, question in enumerate(questions)
        if (served := loaded.get(question.document.key))
        and served.texts == _digest(question.document)
        and all(map(online.task.is_offered, {label for one in served.findings for label in one.suggestion.labels}))
    }


def _flag(
    online: OnlineLearner, questions: Sequence[Question], outcomes: dict[int, Outcome], options: SuggestOptions
) -> list[tuple[Served, Floats]]:
    """Return each outcome with its flags, together with the risks that decided them."""
    risks = [
        np.array([outcome.risk] if options.by_document else [one.suggestion.error for one in outcome.findings])
        for outcome in outcomes.values()
    ]
    own, usual = np.concatenate([[], *risks]), None
    # A fit knows the usual errors of its units. Where those are not what is flagged, the latest served ones stand in.
    if not online.task.has_one_unit_per_finding and len(own):
        asked = [questions[i].document.key for i in outcomes]
        usual = own if len(own) >= _FEWEST_OWN else own[:0]
        if len(usual) < _USUAL:
            usual = np.r_[usual, recent_risks(online.log, online.target.name, _USUAL - len(usual), without=asked)]
    flags = np.split(online.learner.flags(own, share=options.share, usual=usual), np.cumsum([*map(len, risks)]))

    flagged: list[tuple[Served, Floats]] = []
    for (i, outcome), some, ranked in zip(outcomes.items(), flags, risks, strict=False):
        marked = some.tolist()
        if options.by_document and online.task.tags_every_word:
            marked = online.learner.flags(np.array([one.suggestion.error for one in outcome.findings])).tolist()
        elif options.by_document:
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
    """Return what to answer and what to record. At a labelled place, both keep what was served before the label."""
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


def _reply(
    online: OnlineLearner, explainer: Explainer, question: Question, served: Served, options: SuggestOptions
) -> Reply:
    target, findings = online.target, served.findings
    if not options.with_decided and (marks := _own(question, target)):
        several = target.several or online.learner.several
        placed = (replace(one, span=question.document.extent) if not one.span else one for one in findings)
        exclusive = online.task.is_exclusive and not online.learner.several
        findings = tuple(not_yet_marked(placed, marks, several=several, exclusive=exclusive))
    advice = []
    for finding in findings:
        suggestion = finding.suggestion
        precedents = (
            online.learner.precedents(suggestion, question.document.key, finding.span) if options.explain else []
        )
        offered = tuple(
            Option(label, round(score, 4), explainer.explain(finding, precedents, rank) if options.explain else "")
            for rank, (label, score) in enumerate(
                suggestion.ranked[: max(suggestion.chosen, options.most * options.explain)]
            )
            if rank < suggestion.chosen or (score >= _LEAST_ALTERNATIVE and online.task.is_offered(label))
        )
        advice.append(Advice(finding.span, offered, suggestion.error, finding.flagged, suggestion.chosen, finding.to))
    return Reply(tuple(advice), served.risk, served.flagged)


def _own(question: Question, target: Target) -> list[Mark]:
    return [mark for mark in question.marks if mark.target == target.name]


def _place(finding: Finding, question: Question) -> Place:
    return finding.span or question.document.extent, finding.to


def _digest(document: Document) -> str:
    return digest(*document.texts.values())
