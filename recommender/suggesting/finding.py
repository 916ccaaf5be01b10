"""Runs a learner over the passages of some documents, for as long as a deadline allows."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from recommender.domain.arrays import Ints
from recommender.domain.documents import Document, Entry, Mark, Target
from recommender.domain.units import NOTHING, Unit, portions
from recommender.errors import EncoderError
from recommender.suggesting.online import OnlineLearner
from recommender.suggesting.outcomes import LONG
from recommender.tasks.rules import within_rules
from recommender.tasks.showing import join_continued
from recommender.tasks.task import Outcome, Passage


@dataclass(frozen=True)
class Question:
    """A document to suggest for. `marks` are on it already, and `is_labelled` says that someone has annotated it.

    With `only_marked`, the task need not look for further places.
    """

    document: Document
    marks: Sequence[Mark] = ()
    is_labelled: bool = False
    only_marked: bool = False

    @classmethod
    def before(cls, entry: Entry, target: Target) -> Question:
        """Return an annotated item as it was before its annotation."""
        return cls(entry.document, [mark for mark in entry.marks if mark.target in (*target.hosts, *target.partners)])


def questions_of(entries: Iterable[Entry]) -> list[Question]:
    return [Question(entry.document, entry.marks) for entry in entries]


# Called with the portions of units that a deadline has cut off, so that they can be encoded for the next request.
OnLate = Callable[[OnlineLearner, Iterator[list[Unit]]], None]


@dataclass(frozen=True)
class _Work:
    question: int
    index: int
    passage: Passage
    is_kept: bool


def find(
    online: OnlineLearner, questions: Sequence[Question], deadline: float, on_late: OnLate | None = None
) -> list[Outcome | None]:
    """Return each document's outcome for the passages that were ready by the deadline, or None if none was.

    The questions must be all labelled or all unlabelled, because the gate treats the two differently.
    """
    learner, task, state = online.learner, online.task, online.outcomes.state
    if online.target.needs_example and not learner.decisions:
        return [None] * len(questions)
    outcomes: list[dict[int, Outcome]] = []
    jobs: deque[_Work] = deque()
    for number, question in enumerate(questions):
        cut = task.marked_passages if question.only_marked else task.passages
        passages = cut(question.document, question.marks, learner.sample)
        ready: dict[int, Outcome] = {}
        work: Sequence[int] = range(len(passages))
        if is_kept := sum(len(passage.forms) for passage in passages) > LONG:
            ready, work = online.outcomes.plan(question.document.key, passages, _cursor(question, online))
        elif (
            is_kept := online.log.takes_unfinished_work
            and not (online.base or question.is_labelled)
            and deadline < math.inf
        ):
            # INCEpTION asks again whenever a document is opened or paged through, and once more for the flags.
            ready, work = online.outcomes.unchanged(question.document.key, passages)
        outcomes.append(ready)
        jobs.extend(_Work(number, index, passages[index], is_kept) for index in work)

    wanted: Iterable[Unit] = (unit for job in tuple(jobs) for unit in job.passage.units())
    wait_for_base = None
    if online.base:
        wanted = list(wanted)
        wait_for_base = online.base.ask(wanted, patient=deadline == math.inf)
    remaining = portions(wanted)
    for count, units in enumerate(remaining):
        if count and time.monotonic() > deadline:
            if on_late:
                on_late(online, chain([units], remaining))
            break
        if not count and not _has_ground(online, units, deadline, is_batch=len(questions) > 1):
            break
        taken = list(_take(jobs, len(units)))
        documents = [questions[job.question].document.key for job, _ in taken for _ in job.passage.forms]
        if wait_for_base:
            # The base works meanwhile.
            learner.encode(units)
            wait_for_base(units, deadline)
        if not (
            suggestions := learner.suggest(
                units, documents, impartial=questions[0].is_labelled, warming_up=task.is_warming_up
            )
        ):
            break
        for job, rows in taken:
            outcome = task.find(job.passage, units[rows], suggestions[rows], learner.several)
            outcomes[job.question][job.index] = outcome
            if job.is_kept:
                forms = (u.form for u, one in zip(units[rows], suggestions[rows], strict=True) if one.label != NOTHING)
                online.outcomes.keep(documents[rows.start], job.passage, outcome, state, forms)
    return [_whole(ready, question, online) for ready, question in zip(outcomes, questions, strict=True)]


def _has_ground(online: OnlineLearner, units: Sequence[Unit], deadline: float, *, is_batch: bool) -> bool:
    """Return False if there is neither a decision, a base nor an encoder to go by.

    The encoder is waited for, unless a person sits waiting for this one document.
    """
    if online.learner.decisions or online.base:
        return True
    is_awaited = not is_batch and not online.log.takes_unfinished_work and deadline < math.inf
    online.await_encoder(units, 0 if is_awaited else deadline)
    if failure := online.spaces.failure:
        raise EncoderError(failure)
    return not online.spaces.missing or online.spaces.have_arrived


def find_blends(online: OnlineLearner, questions: Sequence[Question], weights: Sequence[float]) -> list[list[Outcome]]:
    """Return each document's outcome for each constant λ in place of the gate. Ask a wrapped base first."""
    learner, task = online.learner, online.task
    passages = [task.passages(question.document, question.marks, learner.sample) for question in questions]
    units = [[passage.units() for passage in some] for some in passages]
    outcomes: list[list[Outcome]] = []
    for suggestions in map(iter, learner.blends([unit for some in units for part in some for unit in part], weights)):
        outcomes.append([])
        for question, some, parts in zip(questions, passages, units, strict=True):
            taken = [list(islice(suggestions, len(part))) for part in parts]
            ready = {i: task.find(some[i], parts[i], own, learner.several) for i, own in enumerate(taken) if own}
            outcomes[-1].append(_whole(ready, question, online) or Outcome((), 0))
    return outcomes


def _cursor(question: Question, online: OnlineLearner) -> int:
    """Return the offset at which the annotator is at work. People work from the top, so that is their last mark."""
    return max((mark.span[0] for mark in question.marks if mark.span and mark.target == online.target.name), default=0)


def _take(jobs: deque[_Work], count: int) -> Iterator[tuple[_Work, slice]]:
    """Yield the work that makes up the next `count` units, each with its rows among them."""
    start = 0
    while start < count:
        job = jobs.popleft()
        yield job, slice(start, start := start + len(job.passage.forms))


def _whole(ready: dict[int, Outcome], question: Question, online: OnlineLearner) -> Outcome | None:
    findings = (finding for index in sorted(ready) for finding in ready[index].findings)
    risk, by_base = sum(one.risk for one in ready.values()), tuple(a for one in ready.values() for a in one.by_base)
    text = question.document.texts.get(online.target.fields[0], "")
    shown = within_rules(join_continued(findings, text), online.target, text)
    return Outcome(tuple(shown), risk, by_base) if ready else None


def units_of(online: OnlineLearner, questions: Sequence[Question], most: int | None = None) -> tuple[Ints, list[Unit]]:
    """Return the index of each unit's document, and the units themselves. A document gives `most` units at most."""
    passages = (online.task.passages(one.document, one.marks, online.learner.sample) for one in questions)
    units = [[unit for passage in some for unit in passage.units()][:most] for some in passages]
    owners = np.repeat(np.arange(len(units)), [len(some) for some in units]).astype(int)
    return owners, [unit for some in units for unit in some]
