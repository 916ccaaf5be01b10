"""Chooses the documents that one frozen model may label, with a bound on how wrong they are."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from recommender.documents import Answer, Entry, Reply, Target
from recommender.evaluation.scoring import answers_of_marks
from recommender.service.advising import Manner
from recommender.service.engine import Engine
from recommender.service.queue import advise_all, followers_of, questions_of
from recommender.service.ranking import Advance, rank
from recommender.store.log import CURATOR, Log
from recommender.store.notes import Note
from recommender.store.targets import targets_of
from recommender.triage.bound import Audit

_AT_ONCE = 100


@dataclass(frozen=True)
class Verdict:
    """Of the `open` documents, the `safe` ones have an error of at most `bound`, and all of `bound_of_all`.

    An `unanswered` audit counts as an error. About `more_audits`, drawn at a `wider_share`, would probably free
    `freed` more.
    """

    max_error: float
    open: int
    safe: int
    bound: float
    bound_of_all: float
    audited: int
    wrong: float
    unanswered: int
    awaiting: int
    more_audits: int
    freed: int
    wider_share: float


VERDICT = Note("verdict", Verdict)


def judge(
    engine: Engine, log: Log, max_error: float, advance: Advance | None = None, *, without: Collection[str] = ()
) -> tuple[Verdict, list[str]]:
    """Also returns the safe documents, safest first. The learners must not change until their labels are taken.

    `without` names documents that cannot be written to.
    """
    pool, position = engine.pool_of(log), log.row().position
    # A document may have become open since the audit was drawn, and must have had its chance too.
    pool.widen_audit()
    standings = [one for one in pool.standings().values() if one.labelled or one.key not in without]
    audits = {one.key: one for one in standings if one.audit and not one.flag}
    items = pool.entries([one.key for one in standings if one.is_open or one.key in audits])
    risks = rank(followers_of(engine, log), questions_of(items), 1, advance).risks
    risks /= [max(len(item.document.sentences), 1) for item in items]
    is_audit = np.array([item.document.key in audits for item in items], bool)

    truths = truths_of(engine, log, [key for key, one in audits.items() if one.answered])
    audited = np.flatnonzero(is_audit)
    targets, replies = targets_of(log), label(engine, log, [items[row].document.key for row in audited])
    errors = np.array(
        [_error(found, truths[key], targets) if (key := item.document.key) in truths else 1 for item, found in replies]
    )
    audit = Audit(risks[~is_audit], risks[is_audit], errors, engine.settings_of(log).audit_share)
    safe, bounds = audit.largest(max_error), np.r_[0, audit.bounds()]
    verdict = Verdict(
        max_error,
        len(audit.risks),
        safe,
        float(bounds[safe]),
        float(bounds[-1]),
        len(truths),
        float(errors.sum()) - (len(audits) - len(truths)),
        len(audits) - len(truths),
        sum(one.is_awaiting for one in standings),
        *audit.advice(max_error),
    )
    VERDICT.save(log, verdict, position)
    rows = np.flatnonzero(~is_audit)[np.argsort(audit.risks, kind="stable")[:safe]]
    return verdict, [items[row].document.key for row in rows]


def label(engine: Engine, log: Log, keys: Sequence[str]) -> Iterator[tuple[Entry, dict[str, Reply]]]:
    """The model's answer on each document, by target."""
    pool, targets = engine.pool_of(log), targets_of(log)
    manner = Manner(math.inf, share=0, by_document=True, record=False)
    for start in range(0, len(keys), _AT_ONCE):
        items = pool.entries(keys[start : start + _AT_ONCE])
        yield from zip(items, advise_all(engine, log.seen_by(""), targets, questions_of(items), manner), strict=True)


def truths_of(engine: Engine, log: Log, keys: Sequence[str]) -> dict[str, Entry]:
    """The entry that counts on each document: a curator's, an expert's, a finished one, or the latest."""
    experts = engine.settings_of(log).experts
    found = [(change, change.entry) for change in log.seen_by("").changes(documents_among=keys) if change.entry]
    found.sort(key=lambda one: (one[1].author == CURATOR, one[1].author in experts, one[0].finished, one[1].stamp))
    return {entry.document.key: entry for _, entry in found}


def _error(replies: Mapping[str, Reply], truth: Entry, targets: Sequence[Target]) -> float:
    """Whether anything is wrong or missed. Of a document with sentences, in what share of them."""
    wrong: set[Answer] = set()
    for target in targets:
        true, reply = answers_of_marks(truth.marks, target), replies.get(target.name, Reply())
        suggested = reply.answers
        if target.kind == "sentence":
            suggested = {(span or truth.document.extent, to, label) for span, to, label in suggested}
        # A control that a person left out or could not see says nothing about our answer.
        if true or target.kind != "text" or any(mark.target == target.name for mark in truth.marks):
            wrong |= true ^ suggested
    starts = [start for start, _ in truth.document.sentences]
    if not starts:
        return float(bool(wrong))
    spans = (span or truth.document.extent for span, _, _ in wrong)
    touched = {
        n for start, end in spans for n in range(max(bisect_right(starts, start), 1), bisect_right(starts, end - 1) + 1)
    }
    return len(touched) / len(starts)
