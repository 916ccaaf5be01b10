"""Certifies the documents that one model may label, with a bound on how wrong they are."""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.config import Settings
from recommender.domain.documents import Answer, Entry, Mark, Reply, Target
from recommender.domain.units import digest
from recommender.experts.auditing import Auditor
from recommender.experts.bound import Audit, risk_of
from recommender.learning.snapshot import extras_of, method_of
from recommender.store.audits import count_attempt, deleted_audits
from recommender.store.certificates import Basis, Certificate, Proposal, Verdict, latest_certificate, save_certificate
from recommender.store.log import CURATOR, Log
from recommender.store.notes import gain_in
from recommender.store.pool import DocumentState, Pool
from recommender.store.targets import targets_of
from recommender.suggesting.online import authority_of
from recommender.tasks.scoring import answers_of_marks


@dataclass(frozen=True)
class Labeller:
    """The model to certify.

    `propose` asks it about some documents, given people's answers in the audit. `as_written` returns the marks that the
    platform would hold on a document once the model's replies were written to it.
    """

    targets: Sequence[Target]
    propose: Callable[[Mapping[str, DocumentState], Mapping[str, Entry]], dict[str, Proposal]]
    as_written: Callable[[Entry, Mapping[str, Reply]], list[Mark]]


def certify(
    pool: Pool, settings: Settings, model: Labeller, max_error: float, *, occupied: Collection[str], to_write: bool
) -> Certificate:
    """Store and return the certificate for the project as it is now. `occupied` documents cannot be written to.

    The model is asked once, and its stored answers are used until it changes. Asking again therefore uses up none of
    the confidence. With `to_write`, previewed or partly written answers are kept even if people have labelled more.
    """
    log, auditor, targets = pool.log, Auditor(pool, settings), model.targets
    draw, earlier, states = auditor.draw(), latest_certificate(log), pool.states()
    audited = {key: one for key, one in states.items() if one.is_in_random_audit and draw.includes(key)}
    opened = {key: one for key, one in states.items() if one.is_open and key not in occupied}
    candidates = {key: one for key, one in opened.items() if one.had_draw}
    truths = truths_of(log, settings, [key for key, one in audited.items() if one.answered])
    basis = Basis(digest(repr(targets)), model_of(log, settings), draw, {}, {}, [])

    def judged(basis: Basis) -> Basis:
        answers = {key: basis.proposals[key].replies for key in audited if basis.proposals[key].replies}
        errors: dict[str, float | None] = dict.fromkeys(answers)
        for item in pool.entries([key for key in answers if key in truths]):
            key = item.document.key
            errors[key] = _error(model.as_written(item, answers[key]), truths[key], targets)
        return replace(basis, errors=errors)

    attempt, stored, undrawn = 0, None, len(opened) - len(candidates)
    if earlier and (earlier.basis.task, earlier.basis.draw) == (basis.task, draw):
        covered = _covered(earlier.basis, candidates)
        stored = judged(earlier.basis) if _covered(earlier.basis, audited) == audited else None
        is_pending = not earlier.is_written and earlier.verdict.max_error == max_error and earlier.verdict.safe
        is_as_previewed = is_pending and stored and stored.errors.items() <= earlier.basis.errors.items()
        if (to_write and is_as_previewed) or (stored and stored.model == basis.model and covered == candidates):
            attempt, candidates = earlier.verdict.attempt, covered
        else:
            stored = None
    basis = stored or judged(replace(basis, proposals=model.propose(audited | candidates, truths)))

    answered = [error for error in basis.errors.values() if error is not None]
    attempt = attempt or (count_attempt(log) if answered else 0)
    deleted, risks = deleted_audits(log, draw), {key: one.risk for key, one in basis.proposals.items() if one.replies}
    order = sorted(candidates.keys() & risks.keys(), key=lambda key: (risks[key], key))
    audit = Audit(
        np.array([risks[key] for key in order]),
        # What the model would have said of a deleted document is unknown, so it counts against even the safest.
        np.array([*(risks[key] for key in basis.errors), *[-math.inf] * deleted]),
        np.array([*(1 if error is None else error for error in basis.errors.values()), *[1] * deleted], float),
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
        unanswered=len(basis.errors) - len(answered),
        awaiting=sum(one.is_awaiting for one in states.values()),
        more_audits=more_audits,
        freed=freed,
        wider_share=wider_share,
        deleted=deleted,
        undrawn=undrawn if auditor.is_on else 0,
        attempt=attempt,
        occupied=sum(one.is_open for one in states.values()) - len(opened),
        safe_by_bound=audit.largest_by_bound(),
    )
    basis = replace(basis, chosen=order[:safe])
    if earlier and (earlier.verdict, earlier.basis) == (verdict, basis):
        return earlier
    certificate = Certificate(earlier.number + 1 if earlier else 1, verdict, basis)
    save_certificate(log, certificate)
    return certificate


def truths_of(log: Log, settings: Settings, keys: Sequence[str]) -> dict[str, Entry]:
    """Return the entry that counts on each document. Among finished ones, a curator's wins, then an expert's."""
    found = [(change, change.entry) for change in log.seen_by("").changes(documents_among=keys) if change.entry]
    found.sort(
        key=lambda one: (one[0].finished, authority_of(one[0], settings), one[1].author == CURATOR, one[1].stamp)
    )
    return {entry.document.key: entry for _, entry in found}


def model_of(log: Log, settings: Settings) -> str:
    """Return a digest of the settings, of the strong models, and of every decision that teaches."""
    gains = (gain_in(target.name, "").load(log) for target in targets_of(log))
    strong = (gain.value.version for gain in gains if gain and gain.value.answers)
    taught = (f"{one.key} {one.position}" for one in log.changes() if one.entry and not one.audit)
    return digest(method_of(settings), extras_of(settings), settings.writing, *strong, *settings.experts, *taught)


def _covered(basis: Basis, states: Mapping[str, DocumentState]) -> dict[str, DocumentState]:
    """Return the documents for which an answer is stored, and whose texts have not changed since."""
    held = ((key, basis.proposals.get(key), one) for key, one in states.items())
    return {key: one for key, proposal, one in held if proposal and proposal.digest == one.digest}


def _error(written: Sequence[Mark], truth: Entry, targets: Sequence[Target]) -> float:
    """Return 1 if anything is wrong or missed, and else 0. For a document with sentences, return their wrong share.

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
