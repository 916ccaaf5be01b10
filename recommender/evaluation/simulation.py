"""Replays a labelled file through the server's learner. Each round is scored before it is learnt."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from recommender.documents import Entry, Mark, Target
from recommender.evaluation.scoring import Tally, answers_of_marks, total
from recommender.service.finding import Question, find, find_blends
from recommender.service.offline import Offline
from recommender.service.queue import wave_size
from recommender.service.ranking import choose, rank
from recommender.units import portions

# The constant values of λ that are tried beside the gate.
MEMORY_ALONE, BASE_ALONE = 0.0, 1.0
WEIGHTS = (MEMORY_ALONE, 0.25, 0.5, 0.75, BASE_ALONE)


@dataclass
class Replay:
    """One tally per item, in the order of annotation. `blends` holds those of each constant λ."""

    combined: list[Tally] = field(default_factory=list)
    blends: dict[float, list[Tally]] = field(default_factory=dict)
    flagged: list[bool] = field(default_factory=list)
    risks: list[float] = field(default_factory=list)

    @property
    def best_weight(self) -> float:
        """The best λ between the two ends, chosen with hindsight."""
        between = [weight for weight in self.blends if MEMORY_ALONE < weight < BASE_ALONE]
        return max(between, key=lambda weight: total(self.blends[weight]).score)


def question_of(entry: Entry, target: Target) -> Question:
    """The item as it is before its annotation."""
    return Question(entry.document, [mark for mark in entry.marks if mark.target in (*target.hosts, *target.partners)])


def score_round(project: Offline, entries: Sequence[Entry], replay: Replay, weights: Sequence[float]) -> None:
    target = project.target
    questions, truths = [question_of(e, target) for e in entries], [answers_of_marks(e.marks, target) for e in entries]
    replies = project.advise(questions)
    replay.combined += [Tally.of(reply.answers, true, target) for reply, true in zip(replies, truths, strict=True)]
    replay.flagged += [reply.flagged for reply in replies]
    replay.risks += [reply.risk for reply in replies]
    for weight, outcomes in zip(weights, find_blends(project.follower, questions, weights), strict=True):
        tallies = (Tally.of(outcome.answers, true, target) for outcome, true in zip(outcomes, truths, strict=True))
        replay.blends.setdefault(weight, []).extend(tallies)


def replay(
    project: Offline,
    entries: Sequence[Entry],
    *,
    size: int = 50,
    active: bool = False,
    weights: Sequence[float] = WEIGHTS,
    annotate: Callable[[Entry], Entry] = lambda entry: entry,
    advance: Callable[[int], object] = lambda count: None,
) -> Replay:
    """In the order given, or if `active` as the expert queue would.

    `annotate` turns the truth into what is submitted.
    """
    result, left = Replay(), list(entries)
    with encoding_ahead(project, entries):
        while left:
            project.settle()
            some, left = _next_in_queue(project, left, size, len(entries)) if active else (left[:size], left[size:])
            score_round(project, some, result, weights)
            project.record([*map(annotate, some)])
            advance(len(some))
    return result


def spend(
    project: Offline,
    entries: Sequence[Entry],
    budgets: Sequence[int],
    *,
    scored: bool = True,
    annotate: Callable[[Entry], Entry] = lambda entry: entry,
    advance: Callable[[int], object] = lambda count: None,
) -> dict[int, Tally]:
    """Experts answer the queue. For each of some rising budgets, how the final model does on all that they leave."""
    left, results, target = list(entries), {}, project.target
    for budget in budgets:
        while (used := len(entries) - len(left)) < budget:
            some, left = _next_in_queue(project, left, min(wave_size(budgets[-1], used), budget - used), len(entries))
            project.record([*map(annotate, some)])
            project.settle()
            advance(len(some))
        if not scored:
            continue
        outcomes = find(project.engine, project.follower, [question_of(entry, target) for entry in left], math.inf)
        pairs = zip(outcomes, left, strict=True)
        results[budget] = total(
            Tally.of(o.answers if o else set(), answers_of_marks(e.marks, target), target) for o, e in pairs
        )
    return results


def careless(target: Target, share: float, seed: int) -> Callable[[Entry], Entry]:
    """An annotator who gives this share of the marks another label, at random (Araida, section on limitations)."""
    values = [label.value for label in target.labels or ()]

    def slip(mark: Mark, draw: random.Random) -> Mark:
        others = [value for value in values if value not in mark.labels]
        is_wrong = mark.target == target.name and mark.labels and others and draw.random() < share
        return replace(mark, labels=(draw.choice(others), *mark.labels[1:])) if is_wrong else mark

    def annotate(entry: Entry) -> Entry:
        draw = random.Random(f"{seed} {entry.key}")
        return replace(entry, marks=tuple(slip(mark, draw) for mark in entry.marks)) if share else entry

    return annotate


def _next_in_queue(project: Offline, left: Sequence[Entry], count: int, size: int) -> tuple[list[Entry], list[Entry]]:
    follower, questions = project.follower, [question_of(entry, project.target) for entry in left]
    order = np.argsort(-rank([follower], questions, 1 - len(left) / size).priorities, kind="stable")
    chosen = dict.fromkeys(choose(follower, questions, order, count))
    return [left[row] for row in chosen], [entry for row, entry in enumerate(left) if row not in chosen]


@contextmanager
def encoding_ahead(project: Offline, entries: Sequence[Entry]) -> Iterator[None]:
    """Fills the cache of vectors on other cores while this one fits."""
    follower, is_wanted = project.follower, not project.target.free_text

    def encode() -> None:
        questions = (question_of(entry, project.target) for entry in entries)
        passages = (one for q in questions for one in follower.task.passages(q.document, q.marks, lambda: ()))
        space = None
        for units in portions((unit for passage in passages for unit in passage.units()), most=25):
            if not is_wanted:
                return
            (space := space or follower.spaces.suited_to(units)).vectors(units)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(encode)
        try:
            yield
        finally:
            is_wanted = False
