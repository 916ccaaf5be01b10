"""Fills a project's expert queue within its budget, and answers for documents as they stand in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recommender.documents import FLAG, Entry, Mark, Reply, Target
from recommender.service.advising import Manner, advise
from recommender.service.engine import Engine
from recommender.service.finding import Question
from recommender.service.learners import Follower
from recommender.service.ranking import Advance, choose, rank
from recommender.store.log import Log
from recommender.store.pool import Standing
from recommender.triage.eat import LEAST_FLAGGED_ERROR

# The queue is filled a wave at a time, so that later choices profit from the earlier answers.
_WAVES, _SMALLEST_WAVE = 10, 100


def wave_size(budget: int, labelled: int) -> int:
    """A model that has learnt little chooses badly, so the first waves are small."""
    return max(_SMALLEST_WAVE, min(budget // _WAVES, labelled))


def questions_of(entries: Sequence[Entry]) -> list[Question]:
    return [Question(entry.document, entry.marks) for entry in entries]


def followers_of(engine: Engine, log: Log) -> list[Follower]:
    """Those that have learnt from every annotator, with every decision in their memory."""
    followers = [engine.learners.get(log.seen_by(""), target) for target in engine.suggested_targets(log)]
    for follower in followers:
        follower.learner.absorb()
    return followers


def refill(engine: Engine, log: Log, advance: Advance | None = None) -> int:
    """Once half a wave is answered, flag the next documents. Returns how many.

    The choice is blind to the audit, or the audit would not show how the rest fares. What is left of a budget goes to
    the next in line, even to those that the machine has labelled.
    """
    pool, settings = engine.pool_of(log), engine.settings_of(log)
    counts = pool.counts()
    budget = settings.budget_for(counts.documents, settings.expert_share)
    # Without a budget, the audit comes on top of the usual share.
    left = budget - counts.flagged - (counts.audit if settings.budget else 0)
    waiting = [one.key for one in pool.awaiting() if one.flag]
    wave = wave_size(budget, counts.labelled)
    if left <= 0 or len(waiting) > wave // 2 or not (followers := followers_of(engine, log)):
        return 0
    keys = [one.key for one in pool.standings().values() if not one.flag and (one.audit or not one.labelled)]
    questions = questions_of(pool.entries(keys))
    ranking = rank(followers, questions, counts.labelled / counts.documents, advance)
    order = np.argsort(-ranking.priorities, kind="stable")
    if settings.budget is None:
        order = order[ranking.risks[order] >= LEAST_FLAGGED_ERROR]
    count = min(left, wave - len(waiting))
    chosen = choose(followers[0], questions, order, count, questions_of(pool.entries(waiting)))
    pool.flag(
        {
            questions[row].document.key: (float(ranking.priorities[row]), reason_for(ranking.risks[row]))
            for row in chosen
        }
    )
    return len(chosen)


def reason_for(risk: float) -> str:
    return (
        f"Probably needs {risk:.0f} corrections."
        if risk >= 1.5
        else f"Wrong with a chance of about {min(risk, 0.99):.0%}."
    )


def advise_all(
    engine: Engine, log: Log, targets: Sequence[Target], questions: Sequence[Question], manner: Manner
) -> list[dict[str, Reply]]:
    """Each document's replies by target. Regions' labels and relations are suggested for the spans that we suggest."""
    by_document: list[dict[str, Reply]] = [{} for _ in questions]
    for target in targets:
        asked = [
            with_hosts(question, target, replies) for question, replies in zip(questions, by_document, strict=True)
        ]
        for replies, reply in zip(by_document, advise(engine, log, target, asked, manner), strict=True):
            replies |= {target.name: reply} if reply else {}
    return by_document


def with_hosts(question: Question, target: Target, replies: Mapping[str, Reply]) -> Question:
    found = ((name, one) for name in target.hosts if name in replies for one in replies[name].advice)
    spans = (Mark(name, tuple(filter(None, one.labels)), one.span) for name, one in found)
    return replace(question, marks=[*question.marks, *spans])


def notice_of(standing: Standing) -> str | None:
    """What tells an annotator that a document awaits an expert."""
    return f"{FLAG}: {standing.why_queued}" if standing.is_awaiting else None
