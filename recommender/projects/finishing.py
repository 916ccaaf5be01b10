"""Finishes a connected project: certifies machine labels, and previews or writes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

from recommender.domain.documents import Entry, Mark
from recommender.domain.progress import Advance, Progress
from recommender.errors import ConfigError, shorten
from recommender.experts.certifying import Labeller, certify, model_of
from recommender.projects.connection import Connection
from recommender.projects.context import Context
from recommender.projects.predicting import suggest_all
from recommender.projects.writing import Changes, changes_for, withdraw_all, write_certificate
from recommender.store.certificates import Certificate, Proposal, Verdict, latest_certificate
from recommender.store.notes import Note
from recommender.store.pool import DocumentState
from recommender.store.writer import PREVIEW_NOTE
from recommender.suggesting.finding import questions_of
from recommender.suggesting.online import strong_lock_of
from recommender.suggesting.replies import SuggestOptions
from recommender.tasks.explanation import summary_of

_AT_ONCE, _SAMPLES = 500, 10


@dataclass(frozen=True)
class Sample:
    """A machine label, for people to judge before it is written."""

    key: str
    text: str
    labels: str


@dataclass(frozen=True)
class Finish:
    """A certificate's number and verdict, with what writing it as a user changes.

    `samples` has the least certain of its labels. It `is_older` if the model has learnt more since it was made.
    """

    number: int
    verdict: Verdict
    changes: Changes
    samples: list[Sample]
    as_user: str
    is_older: bool = False


PREVIEW = Note(PREVIEW_NOTE, Finish)


def finish(
    project: Context,
    connection: Connection,
    max_error: float,
    *,
    write: bool,
    as_user: str,
    progress: Progress,
    shown: int | None = None,
) -> Finish:
    """Certify, and preview or write. Given the number of a certificate that was `shown`, write no other labels."""
    signature = connection.sign(max_error, as_user, to_write=write)
    survey, earlier = connection.survey(signature), latest_certificate(project.log)
    # A strong model that arrived halfway would answer for some of the documents only.
    with (
        progress("Certifying", project.pool.counts().documents) as advance,
        project.log.database.waiting_for(strong_lock_of(project.log)),
    ):
        model = Labeller(project.targets(), partial(_propose, project, advance), connection.as_written)
        occupied = survey.occupied | survey.in_use
        certificate = certify(project.pool, project.settings, model, max_error, occupied=occupied, to_write=write)
    changes = changes_for(project, connection, certificate, survey)
    preview = Finish(certificate.number, certificate.verdict, changes, _samples(project, certificate), as_user)
    PREVIEW.save(project.log, preview)
    if not write:
        return preview
    if shown is not None and not (earlier and earlier.number == shown and _is_within(certificate, earlier)):
        raise ConfigError(
            "Nothing was written, because the project has changed since the certificate that you saw. "
            "Look at the new one, and confirm that."
        )
    is_older = certificate.basis.model != model_of(project.log, project.settings)
    changes = write_certificate(project, connection, certificate, survey, signature, progress)
    PREVIEW.drop(project.log)
    return replace(preview, changes=changes, is_older=is_older)


def undo(project: Context, connection: Connection, progress: Progress) -> Changes:
    PREVIEW.drop(project.log)
    return withdraw_all(project, connection, progress)


def _is_within(certificate: Certificate, earlier: Certificate) -> bool:
    """Return whether an earlier certificate has every label of this one."""
    new, old = certificate.basis, earlier.basis
    return set(new.chosen) <= set(old.chosen) and all(new.proposals[key] == old.proposals[key] for key in new.chosen)


def _samples(project: Context, certificate: Certificate) -> list[Sample]:
    basis, targets, samples = certificate.basis, project.targets(), []
    for item in project.pool.entries(basis.chosen[: -_SAMPLES - 1 : -1]):
        replies = basis.proposals[item.key].replies.items()
        marks = (Mark(name, tuple(one.labels), one.span, one.to) for name, reply in replies for one in reply.advice)
        text = shorten(" | ".join(item.document.texts.values()), 160)
        samples.append(Sample(item.key, text, summary_of(marks, item.document, targets)))
    return samples


def _propose(
    project: Context, advance: Advance, states: Mapping[str, DocumentState], truths: Mapping[str, Entry]
) -> dict[str, Proposal]:
    """Ask the model about audited and open documents in one pass, so that a base that varies treats both alike."""
    project.fit()
    used = {mark.target for truth in truths.values() for mark in truth.marks if mark.labels or mark.span}
    # A control that people never fill in is no part of the corpus.
    learners = [one for one in project.pooled_learners() if one.learner.decisions or one.target.name in used]
    pool, targets = project.pool, [online.target for online in learners]
    for online in learners:
        if online.base:
            online.base.expire()
    options = SuggestOptions(share=0, by_document=True, record=False, explain=False)
    proposals = {key: Proposal(one.digest, 0, {}) for key, one in states.items()}
    for keys in batched(sorted(states), _AT_ONCE, strict=False):
        items = pool.entries(keys)
        for item, replies in zip(items, suggest_all(project, targets, questions_of(items), options), strict=True):
            risk = sum(reply.risk for reply in replies.values()) / max(len(item.document.sentences), 1)
            proposals[item.document.key] = Proposal(states[item.document.key].digest, risk, replies)
        advance(len(keys))
    return proposals
