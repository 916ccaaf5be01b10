"""Finishes a connected project: certifies machine labels, and previews or writes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import batched

from recommender.domain.documents import Entry
from recommender.domain.progress import Advance, Progress
from recommender.experts.certifying import Labeller, certify, model_of
from recommender.projects.connection import Connection
from recommender.projects.context import Context
from recommender.projects.predicting import suggest_all
from recommender.projects.writing import Changes, changes_for, write_certificate
from recommender.store.certificates import Certificate, Proposal
from recommender.store.pool import DocumentState
from recommender.suggesting.finding import questions_of
from recommender.suggesting.replies import SuggestOptions

_AT_ONCE = 500


@dataclass(frozen=True)
class Finish:
    """A certificate, with what writing it changes. It `is_older` if people have labelled more since it was made."""

    certificate: Certificate
    changes: Changes
    is_older: bool = False


def finish(
    project: Context, connection: Connection, max_error: float, *, write: bool, as_user: str, progress: Progress
) -> Finish:
    signature = connection.sign(max_error, as_user, to_write=write)
    survey = connection.survey(signature)
    with progress("Certifying", project.pool.counts().documents) as advance:
        model = Labeller(project.targets(), partial(_propose, project, advance), connection.as_written)
        occupied = survey.occupied | survey.in_use
        certificate = certify(project.pool, project.settings, model, max_error, occupied=occupied, to_write=write)
    if not write:
        return Finish(certificate, changes_for(project, connection, certificate, survey))
    is_older = certificate.basis.model != model_of(project.log, project.settings)
    return Finish(
        certificate, write_certificate(project, connection, certificate, survey, signature, progress), is_older
    )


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
