"""Certifies the documents that one model may label, with a bound on how wrong they are."""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from recommender.araida.snapshot import method_of
from recommender.documents import Answer, Entry, Mark, Reply, Target
from recommender.evaluation.scoring import answers_of_marks
from recommender.service.advising import Manner
from recommender.service.auditing import draw_audit, has_audit
from recommender.service.engine import Engine
from recommender.service.learners import authority_of
from recommender.service.queue import advise_all, followers_of, questions_of
from recommender.service.ranking import Advance
from recommender.store.audits import count_attempt, deleted_audits
from recommender.store.certificates import Certificate, Grounds, Proposal, Verdict, latest_certificate, save_certificate
from recommender.store.log import CURATOR, Log
from recommender.store.pool import Standing
from recommender.triage.bound import Audit, risk_of
from recommender.units import digest

_AT_ONCE = 500

# The marks that a platform would hold on a document once these replies are written to it.
AsWritten = Callable[[Entry, Mapping[str, Reply]], list[Mark]]


def certify(
    engine: Engine,
    log: Log,
    max_error: float,
    *,
    as_written: AsWritten,
    occupied: Collection[str],
    to_write: bool = False,
    advance: Advance | None = None,
) -> Certificate:
    """The certificate for the project as it is now. `occupied` names documents that cannot be written to.

    The model is asked once, and its stored answers are used until it changes, so that asking again uses no confidence.
    Answers that were previewed or partly written are kept `to_write` even if people have labelled more since.
    """
    draw, earlier = draw_audit(engine, log), latest_certificate(log)
    standings, targets = engine.pool_of(log).standings(), engine.suggested_targets(log)
    audited = {key: one for key, one in standings.items() if one.is_in_random_audit and draw.includes(key)}
    opened = {key: one for key, one in standings.items() if one.is_open and key not in occupied}
    candidates = {key: one for key, one in opened.items() if one.had_draw}
    truths = truths_of(engine, log, [key for key, one in audited.items() if one.answered])
    grounds = Grounds(digest(repr(targets)), model_of(engine, log), draw, {}, {}, [])

    def judged(grounds: Grounds) -> Grounds:
        answers = {key: grounds.proposals[key].replies for key in audited if grounds.proposals[key].replies}
        errors: dict[str, float | None] = dict.fromkeys(answers)
        for item in engine.pool_of(log).entries([key for key in answers if key in truths]):
            key = item.document.key
            errors[key] = _error(as_written(item, answers[key]), truths[key], targets)
        return replace(grounds, errors=errors)

    attempt, stored, undrawn = 0, None, len(opened) - len(candidates)
    if earlier and (earlier.grounds.task, earlier.grounds.draw) == (grounds.task, draw):
        covered = _covered(earlier.grounds, candidates)
        stored = judged(earlier.grounds) if _covered(earlier.grounds, audited) == audited else None
        is_pending = not earlier.is_written and earlier.verdict.max_error == max_error and earlier.verdict.safe
        is_as_previewed = is_pending and stored and stored.errors.items() <= earlier.grounds.errors.items()
        if (to_write and is_as_previewed) or (stored and stored.model == grounds.model and covered == candidates):
            attempt, candidates = earlier.verdict.attempt, covered
        else:
            stored = None
    grounds = stored or judged(replace(grounds, proposals=_propose(engine, log, audited | candidates, truths, advance)))

    answered = [error for error in grounds.errors.values() if error is not None]
    attempt = attempt or (count_attempt(log) if answered else 0)
    deleted, risks = deleted_audits(log, draw), {key: one.risk for key, one in grounds.proposals.items() if one.replies}
    order = sorted(candidates.keys() & risks.keys(), key=lambda key: (risks[key], key))
    audit = Audit(
        np.array([risks[key] for key in order]),
        # What the model would have said of a deleted document is unknown, so it counts against even the safest.
        np.array([*(risks[key] for key in grounds.errors), *[-math.inf] * deleted]),
        np.array([*(1 if error is None else error for error in grounds.errors.values()), *[1] * deleted], float),
        draw.rate if answered else 0,
        risk_of(max(attempt, 1)),
    )
    safe, bounds = audit.largest(max_error), np.r_[0, audit.bounds()]
    # A wider audit would be another attempt.
    more_audits, freed, wider_share = replace(audit, risk=risk_of(attempt + 1)).advice(max_error)
    verdict = Verdict(
        max_error=max_error,
        open=len(opened),
        safe=safe,
        bound=float(bounds[safe]),
        bound_of_all=float(bounds[-1]) if len(order) == len(opened) else 1,
        audited=len(answered),
        wrong=sum(answered),
        unanswered=len(grounds.errors) - len(answered),
        awaiting=sum(one.is_awaiting for one in standings.values()),
        more_audits=more_audits,
        freed=freed,
        wider_share=wider_share,
        deleted=deleted,
        undrawn=undrawn if has_audit(engine, log) else 0,
        attempt=attempt,
    )
    grounds = replace(grounds, chosen=order[:safe])
    if earlier and (earlier.verdict, earlier.grounds) == (verdict, grounds):
        return earlier
    certificate = Certificate(earlier.number + 1 if earlier else 1, verdict, grounds)
    save_certificate(log, certificate)
    return certificate


def truths_of(engine: Engine, log: Log, keys: Sequence[str]) -> dict[str, Entry]:
    """The entry that counts on each document. Of the finished ones, that is a curator's, an expert's or the latest."""
    settings = engine.settings_of(log)
    found = [(change, change.entry) for change in log.seen_by("").changes(documents_among=keys) if change.entry]
    found.sort(
        key=lambda one: (one[0].finished, authority_of(one[0], settings), one[1].author == CURATOR, one[1].stamp)
    )
    return {entry.document.key: entry for _, entry in found}


def model_of(engine: Engine, log: Log) -> str:
    """A digest of the settings and of every decision that teaches."""
    settings = engine.settings_of(log)
    taught = (f"{one.key} {one.position}" for one in log.changes() if one.entry and not one.audit)
    return digest(method_of(settings), settings.writing, *settings.experts, *taught)


def _covered(grounds: Grounds, standings: Mapping[str, Standing]) -> dict[str, Standing]:
    """The documents for which an answer is stored, and whose texts have not changed since."""
    held = ((key, grounds.proposals.get(key), one) for key, one in standings.items())
    return {key: one for key, proposal, one in held if proposal and proposal.digest == one.digest}


def _propose(
    engine: Engine, log: Log, standings: Mapping[str, Standing], truths: Mapping[str, Entry], advance: Advance | None
) -> dict[str, Proposal]:
    """Ask the model about audited and open documents in one pass, so that a base that varies treats both alike."""
    engine.learn_now(log)
    used = {mark.target for truth in truths.values() for mark in truth.marks if mark.labels or mark.span}
    # A control that people never fill in is no part of the corpus.
    followers = [one for one in followers_of(engine, log) if one.learner.decisions or one.target.name in used]
    pool, targets = engine.pool_of(log), [follower.target for follower in followers]
    for follower in followers:
        if follower.base:
            follower.base.expire()
    manner = Manner(math.inf, share=0, by_document=True, record=False, explain=False)
    proposals = {key: Proposal(one.digest, 0, {}) for key, one in standings.items()}
    for keys in batched(sorted(standings), _AT_ONCE, strict=False):
        items = pool.entries(keys)
        for item, replies in zip(items, advise_all(engine, log, targets, questions_of(items), manner), strict=True):
            risk = sum(reply.risk for reply in replies.values()) / max(len(item.document.sentences), 1)
            proposals[item.document.key] = Proposal(standings[item.document.key].digest, risk, replies)
        if advance:
            advance(len(keys))
    return proposals


def _error(written: Sequence[Mark], truth: Entry, targets: Sequence[Target]) -> float:
    """Whether anything is wrong or missed. Of a document with sentences, in what share of them.

    A label for a control that the person left out is wrong, since people leave out what they find hard.
    """
    wrong: set[Answer] = set()
    for target in targets:
        wrong |= answers_of_marks(truth.marks, target) ^ answers_of_marks(written, target)
    starts = [start for start, _ in truth.document.sentences]
    if not starts:
        return float(bool(wrong))
    spans = (span or truth.document.extent for span, _, _ in wrong)
    touched = {
        n for start, end in spans for n in range(max(bisect_right(starts, start), 1), bisect_right(starts, end - 1) + 1)
    }
    return len(touched) / len(starts)
