"""Runs a learner over the passages of some documents, for as long as a deadline allows."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from recommender.documents import Document, Mark
from recommender.service.engine import Engine
from recommender.service.learners import Follower
from recommender.service.outcomes import LONG
from recommender.tasks import Outcome, Passage
from recommender.tasks.showing import join_continued
from recommender.units import NOTHING, Unit, portions


@dataclass(frozen=True)
class Question:
    """`marks` are on the document already. A `closed` document has been annotated by someone."""

    document: Document
    marks: Sequence[Mark] = ()
    closed: bool = False


@dataclass(frozen=True)
class _Job:
    question: int
    index: int
    passage: Passage
    is_kept: bool


def find(engine: Engine, follower: Follower, questions: Sequence[Question], deadline: float) -> list[Outcome | None]:
    """Each document's outcome over the passages that were ready. None where there is none.

    Whether the first question is closed decides for all whether the gate is impartial.
    """
    learner, task, state = follower.learner, follower.task, follower.outcomes.state
    outcomes: list[dict[int, Outcome]] = []
    jobs: deque[_Job] = deque()
    for number, question in enumerate(questions):
        passages = task.passages(question.document, question.marks, learner.sample)
        ready: dict[int, Outcome] = {}
        work: Sequence[int] = range(len(passages))
        if is_long := sum(len(passage.forms) for passage in passages) > LONG:
            ready, work = follower.outcomes.plan(question.document.key, passages, _cursor(question, follower))
        outcomes.append(ready)
        jobs.extend(_Job(number, index, passages[index], is_long) for index in work)

    wanted: Iterable[Unit] = (unit for job in tuple(jobs) for unit in job.passage.units())
    wait_for_base = None
    if follower.base:
        wanted = list(wanted)
        wait_for_base = follower.base.ask(wanted, patient=deadline == math.inf)
    remaining = portions(wanted)
    for count, units in enumerate(remaining):
        if count and time.monotonic() > deadline:
            _encode_later(engine, follower, units, remaining)
            break
        taken = list(_take(jobs, len(units)))
        documents = [questions[job.question].document.key for job, _ in taken for _ in job.passage.forms]
        if wait_for_base:
            # The base works meanwhile.
            if space := learner.space_for(units):
                space.vectors(units)
            wait_for_base(units, deadline)
        if not (suggestions := learner.suggest(units, documents, impartial=questions[0].closed, wary=task.is_wary)):
            break
        for job, rows in taken:
            outcome = task.find(job.passage, units[rows], suggestions[rows], learner.several)
            outcomes[job.question][job.index] = outcome
            if job.is_kept:
                forms = (u.form for u, one in zip(units[rows], suggestions[rows], strict=True) if one.label != NOTHING)
                follower.outcomes.keep(documents[rows.start], job.passage, outcome, state, forms)
    return [_whole(ready, question, follower) for ready, question in zip(outcomes, questions, strict=True)]


def find_blends(follower: Follower, questions: Sequence[Question], weights: Sequence[float]) -> list[list[Outcome]]:
    """For each constant λ in place of the gate, each document's outcome. A wrapped base must have been asked."""
    learner, task = follower.learner, follower.task
    passages = [task.passages(question.document, question.marks, learner.sample) for question in questions]
    units = [[passage.units() for passage in some] for some in passages]
    outcomes: list[list[Outcome]] = []
    for suggestions in map(iter, learner.blends([unit for some in units for part in some for unit in part], weights)):
        outcomes.append([])
        for question, some, parts in zip(questions, passages, units, strict=True):
            taken = [list(islice(suggestions, len(part))) for part in parts]
            ready = {i: task.find(some[i], parts[i], own, learner.several) for i, own in enumerate(taken) if own}
            outcomes[-1].append(_whole(ready, question, follower) or Outcome((), 0))
    return outcomes


def _cursor(question: Question, follower: Follower) -> int:
    """People work from the top, so the last mark shows how far they have come."""
    return max(
        (mark.span[0] for mark in question.marks if mark.span and mark.target == follower.target.name), default=0
    )


def _take(jobs: deque[_Job], count: int) -> Iterator[tuple[_Job, slice]]:
    """The jobs that make up the next `count` units, each with its rows among them."""
    start = 0
    while start < count:
        job = jobs.popleft()
        yield job, slice(start, start := start + len(job.passage.forms))


def _encode_later(engine: Engine, follower: Follower, units: list[Unit], rest: Iterator[list[Unit]]) -> None:
    if space := follower.learner.space_for(units):
        engine.encode_later(follower.log, space, units, rest)


def _whole(ready: dict[int, Outcome], question: Question, follower: Follower) -> Outcome | None:
    findings = (finding for index in sorted(ready) for finding in ready[index].findings)
    risk, by_base = sum(one.risk for one in ready.values()), tuple(a for one in ready.values() for a in one.by_base)
    text = question.document.texts.get(follower.target.fields[0], "")
    return Outcome(tuple(join_continued(findings, text)), risk, by_base) if ready else None
