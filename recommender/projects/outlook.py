"""Answers "When can we stop?" for several error bounds.

Looking at the audit's outcome uses up some of the certificate's confidence. So unless a certificate is up to date, the
figures are estimated from the model's own scores, and the lead may look as often as they like.
"""

import heapq
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, quantiles

import numpy as np

from recommender.domain.units import digest
from recommender.experts.bound import USUAL_BOUNDS, Audit, risk_of
from recommender.experts.certifying import model_of
from recommender.experts.ranking import rank
from recommender.projects.context import Context
from recommender.store.audits import deleted_audits
from recommender.store.certificates import Verdict, latest_certificate, latest_verdict
from recommender.store.directory import latest_timings
from recommender.store.notes import Note, noting_errors
from recommender.suggesting.finding import questions_of

_SAMPLED, _QUANTILES = 1000, 200
_TIMED, _FEWEST_TIMED = 200, 5
# A longer time between two of a person's documents is a break.
_BREAK_SECONDS = 2 * 3600


@dataclass(frozen=True)
class Stop:
    """At one bound, the items that the `machine` can take, and the `labels` and `hours` left for experts."""

    bound: float
    machine: int
    labels: int
    hours: float | None


@dataclass(frozen=True)
class Outlook:
    """`seconds` is the team's pace for one item. `basis` is a digest of the project's state when it was worked out."""

    stops: list[Stop]
    is_certified: bool
    seconds: float | None
    basis: str


_OUTLOOK = Note("outlook", Outlook)


def outlook(project: Context) -> tuple[Outlook | None, bool]:
    """Return the stored outlook, and whether it is out of date. If it is, a new one is worked out in the background."""
    noted = _OUTLOOK.load(project.log)
    if is_old := not noted or noted.value.basis != _basis_of(project):
        project.engine.scheduler.work_out_later("outlook", project.log, lambda: _work_out(project))
    return noted.value if noted else None, is_old


def _basis_of(project: Context) -> str:
    facts = project.log.row().position, project.log.plan, project.pool.counts(), latest_verdict(project.log)
    return digest(repr(facts))


def _work_out(project: Context) -> None:
    with noting_errors(project.log):
        basis, counts, seconds = _basis_of(project), project.pool.counts(), _pace(project)
        verdict = _current_verdict(project)
        machine = dict(verdict.safe_by_bound) if verdict else _estimate(project)
        left = {bound: counts.awaiting + counts.open - count for bound, count in machine.items()}
        stops = [Stop(bound, machine[bound], n, seconds and n * seconds / 3600) for bound, n in left.items()]
        _OUTLOOK.save(project.log, Outlook(stops, verdict is not None, seconds, basis))


def _current_verdict(project: Context) -> Verdict | None:
    """Return the latest certificate's verdict, if its audit was complete and nothing has been labelled since."""
    certificate, counts = latest_certificate(project.log), project.pool.counts()
    if not certificate or not (verdict := certificate.verdict).safe_by_bound or verdict.unanswered:
        return None
    is_same = certificate.basis.draw == project.auditor.current_draw() and verdict.awaiting == counts.awaiting
    is_same = is_same and verdict.open + verdict.occupied == counts.open
    return verdict if is_same and certificate.basis.model == model_of(project.log, project.settings) else None


def _estimate(project: Context) -> dict[float, int]:
    """Return what a certificate would allow if the answered audit had as many errors as the model expects."""
    pool, draw, verdict = project.pool, project.auditor.current_draw(), latest_verdict(project.log)
    states = pool.states().values()
    opened = [one.key for one in states if one.is_open and one.had_draw]
    project.fit()
    if not (opened and draw.rate and (learners := project.pooled_learners())):
        return dict.fromkeys(USUAL_BOUNDS, 0)
    items = pool.entries(heapq.nsmallest(_SAMPLED, opened, key=digest))
    sentences = [max(len(item.document.sentences), 1) for item in items]
    sample = np.minimum(rank(learners, questions_of(items), 1).risks / sentences, 1)
    audited = np.quantile(sample, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    size = sum(one.is_in_random_audit and draw.includes(one.key) for one in states)
    audit = Audit(
        np.quantile(sample, (np.arange(len(opened)) + 0.5) / len(opened)),
        np.r_[-np.inf, audited],
        np.r_[deleted_audits(project.log, draw), audited * size / _QUANTILES],
        draw.rate,
        risk_of(verdict.attempt + 1 if verdict else 1),
    )
    return dict(audit.largest_by_bound())


def _pace(project: Context) -> float | None:
    """Return the seconds that an item takes the experts or, until they have done a few, the whole team."""
    for authors in filter(lambda some: some != [], (project.settings.experts, None)):
        timings = latest_timings(project.log, authors, _TIMED)
        times = [seconds for _, _, seconds in timings if seconds]
        if not times:
            # INCEpTION tells only when each document was last changed.
            gaps = ((b[1] - a[1]) / 10**6 for a, b in pairwise(sorted(timings)) if a[0] == b[0] and a[1])
            times = [gap for gap in gaps if 0 < gap < _BREAK_SECONDS]
        if len(times) >= _FEWEST_TIMED:
            # Now and then someone leaves an item open over lunch.
            longest = quantiles(times, n=10, method="inclusive")[-1]
            return fmean(min(seconds, longest) for seconds in times)
    return None
