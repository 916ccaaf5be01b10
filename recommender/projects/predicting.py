"""Answers requests for suggestions, with regard to the audit, the expert queue and other annotators."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from recommender.domain.documents import FLAG_NOTICE, Advice, Document, Entry, Mark, Reply, Target, Triaged
from recommender.experts.notices import notice_of, why_queued
from recommender.projects.context import Context
from recommender.projects.recording import register
from recommender.projects.scheduler import QUICK_DECISIONS
from recommender.store.log import IMPORTED
from recommender.store.pool import DocumentState
from recommender.suggesting.finding import Question, questions_of
from recommender.suggesting.online import OnlineLearner
from recommender.suggesting.replies import SuggestOptions, replies_to

# After a large import, a person waits this long at most for the memory to fill. The newest labels go in first.
_MEMORY_SECONDS = 8.0
# With more fits waiting than this, many people are at work, and a fit inside one request would hold them all up.
_BUSY_BACKLOG = 4


def suggest(
    project: Context, target: Target, questions: Sequence[Question], options: SuggestOptions
) -> list[Reply | None]:
    """Return a reply to each question, or None where there is nothing to go by. It never waits for a fit."""
    online, scheduler = project.learner(target), project.engine.scheduler
    is_ready = online.learner.update_memory(until=min(options.deadline, time.monotonic() + _MEMORY_SECONDS))
    scheduler.teach_later(online)
    if not is_ready or online.learner.needs_fit:
        project.fit_later()
    else:
        scheduler.improve_later(online)
    return replies_to(online, questions, options, scheduler.encode_later)


def suggest_all(
    project: Context, targets: Sequence[Target], questions: Sequence[Question], options: SuggestOptions
) -> list[dict[str, Reply]]:
    """Return each document's replies by target. Regions and relations rest on the spans that are suggested first."""
    by_document: list[dict[str, Reply]] = [{} for _ in questions]
    for target in targets:
        asked = [with_hosts(one, target, replies) for one, replies in zip(questions, by_document, strict=True)]
        for replies, reply in zip(by_document, suggest(project, target, asked, options), strict=True):
            replies |= {target.name: reply} if reply else {}
    return by_document


def suggest_to_author(project: Context, target: Target, entry: Entry, options: SuggestOptions) -> Sequence[Advice]:
    """Return the advice for a document that the entry's author is working on. A document of the audit gets none."""
    key = entry.document.key
    if project.auditor.is_on:
        states = project.pool.states([key]) or register(project, [entry.without(target.name)])
        if key in states and states[key].audit:
            return ()
    if project.log.authors_on(key) - {entry.author, IMPORTED}:
        # A learner that knows another person's work on this very document would give it away.
        project = Context(project.engine, project.log.seen_by(entry.author, alone=True))
    if project.engine.scheduler.backlog <= _BUSY_BACKLOG:
        _fit_if_far_behind(project.learner(target))
    [reply] = suggest(project, target, questions_of([entry]), options)
    return reply.advice if reply else ()


def _fit_if_far_behind(online: OnlineLearner) -> None:
    """Fit a small learner now if that would change much, because the next request comes only with the next edit."""
    learner = online.learner
    is_behind = learner.decisions <= QUICK_DECISIONS and learner.is_far_behind and not online.base
    if is_behind and learner.update_memory(until=time.monotonic() + _MEMORY_SECONDS / 2):
        online.is_awaited.set()
        try:
            online.fit()
        finally:
            online.is_awaited.clear()


def triage(
    project: Context,
    targets: Sequence[Target],
    documents: Sequence[Document],
    states: Mapping[str, DocumentState],
    deadline: float = math.inf,
    part: float = 1,
) -> list[Triaged]:
    """Return each document's replies, with a flag if it is in the expert queue. `states` comes from `register`.

    A project that is not connected has no other chance to fill its queue, so its riskiest documents join it here. They
    may use a `part` of the remaining budget.
    """
    queue, targets, is_connected = project.queue, project.targets(targets), project.log.is_connected
    share = 0 if is_connected else queue.share_to_nominate()
    # A document is nominated if any of its targets is flagged, and the share counts documents.
    options = SuggestOptions(deadline, 1 - (1 - share) ** (1 / max(len(targets), 1)), by_document=True)
    known = ((one, states.get(one.key)) for one in documents)
    asked = [Question(one, is_labelled=state.labelled) for one, state in known if state and not state.audit]
    found = dict(zip((one.document.key for one in asked), suggest_all(project, targets, asked, options), strict=True))
    flagged = {key: some.values() for key, some in found.items() if any(reply.flagged for reply in some.values())}
    risks = {key: sum(one.risk for one in some) for key, some in flagged.items() if share and not states[key].labelled}
    now = project.pool.states(admitted) if (admitted := queue.admit(risks, part)) else {}

    tagged = {target.name for target in targets if project.learner(target).task.tags_every_word}

    def triaged(key: str) -> Triaged:
        state, replies = now.get(key) or states.get(key), found.get(key, {})
        # The notice says it once for the whole document. Only doubtful tags keep flags of their own.
        plain = {name: one if name in tagged else _unflagged(one) for name, one in replies.items()}
        if state and state.is_awaiting:
            notice = notice_of(why_queued(state, project.name_of), has_experts=bool(project.settings.experts))
            return Triaged(plain, notice, state.priority, state.audit)
        # Where no tab lists the queue, a second annotator gets the flag too if the first one did.
        return Triaged(plain, FLAG_NOTICE if state and state.labelled and key in flagged and not is_connected else None)

    return [triaged(document.key) for document in documents]


def with_hosts(question: Question, target: Target, replies: Mapping[str, Reply]) -> Question:
    """Return a question with the suggested spans that a target rests on added as marks."""
    found = ((name, one) for name in target.hosts if name in replies for one in replies[name].advice)
    spans = (Mark(name, tuple(filter(None, one.labels)), one.span) for name, one in found)
    return replace(question, marks=[*question.marks, *spans])


def _unflagged(reply: Reply) -> Reply:
    """Return a reply without its flags and their notices."""

    def plain(one: Advice) -> Advice:
        options = (replace(o, explanation=o.explanation.removeprefix(FLAG_NOTICE).lstrip()) for o in one.options)
        return replace(one, options=tuple(options), flagged=False) if one.flagged else one

    return replace(reply, advice=tuple(map(plain, reply.advice)))
