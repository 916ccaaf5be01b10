"""Replays a labelled file through the server's learner. Each round is scored before it is learnt."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from recommender.documents import Entry, Target
from recommender.evaluation.scoring import Tally, answers_of_marks, total
from recommender.service.finding import Question, find_blends
from recommender.service.offline import Offline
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
    for weight, outcomes in zip(weights, find_blends(project.follower, questions, weights), strict=True):
        tallies = (Tally.of(outcome.answers, true, target) for outcome, true in zip(outcomes, truths, strict=True))
        replay.blends.setdefault(weight, []).extend(tallies)


def replay(
    project: Offline,
    entries: Sequence[Entry],
    *,
    size: int = 50,
    weights: Sequence[float] = WEIGHTS,
    annotate: Callable[[Entry], Entry] = lambda entry: entry,
    advance: Callable[[int], object] = lambda count: None,
) -> Replay:
    """In the order given. `annotate` turns the truth into what an annotator submits."""
    result = Replay()
    with encoding_ahead(project, entries):
        for start in range(0, len(entries), size):
            project.settle()
            score_round(project, some := entries[start : start + size], result, weights)
            project.record([*map(annotate, some)])
            advance(len(some))
    return result


@contextmanager
def encoding_ahead(project: Offline, entries: Sequence[Entry]) -> Iterator[None]:
    """Fills the cache of vectors on other cores while this one fits."""
    follower, is_wanted = project.follower, True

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
