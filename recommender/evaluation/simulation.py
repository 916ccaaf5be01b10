"""Replays a labelled file through a real project. Each round is scored before it is learnt."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from recommender.domain.documents import Answer, Entry, Mark, Reply, Target
from recommender.domain.progress import Advance
from recommender.domain.units import portions
from recommender.learning.learner import BASE_ALONE, MEMORY_ALONE
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question, find, find_blends
from recommender.tasks.scoring import Tally, answers_of_marks, total

# The constant values of λ that are tried beside the gate.
WEIGHTS = (MEMORY_ALONE, 0.25, 0.5, 0.75, BASE_ALONE)


@dataclass
class Replay:
    """One tally per item, in the order of annotation. `blends` holds those of each constant λ.

    `flagged` and `unflagged` sum up what was sent to an expert and what was not: whole items, or else single tags.
    """

    entries: list[Entry] = field(default_factory=list)
    combined: list[Tally] = field(default_factory=list)
    blends: dict[float, list[Tally]] = field(default_factory=dict)
    flagged: Tally = field(default_factory=Tally)
    unflagged: Tally = field(default_factory=Tally)
    risks: list[float] = field(default_factory=list)

    @property
    def best_weight(self) -> float:
        """The best λ between the two ends, chosen with hindsight."""
        between = [weight for weight in self.blends if MEMORY_ALONE < weight < BASE_ALONE]
        return max(between, key=lambda weight: total(self.blends[weight]).score)


def score_round(project: OfflineProject, entries: Sequence[Entry], replay: Replay, weights: Sequence[float]) -> None:
    """Suggest for some items without learning them, and add the scores to a replay."""
    target, tally = project.target, project.task.tally
    questions = [Question.before(entry, target) for entry in entries]
    replies, truths = project.replies(questions), [answers_of_marks(entry.marks, target) for entry in entries]
    replay.combined += [tally(reply.answers, true) for reply, true in zip(replies, truths, strict=True)]
    for reply, true in zip(replies, truths, strict=True):
        parts = _by_place(reply, true) if project.online.task.tags_every_word else [(reply, true)]
        replay.flagged += total(tally(one.answers, own) for one, own in parts if one.flagged)
        replay.unflagged += total(tally(one.answers, own) for one, own in parts if not one.flagged)
    replay.entries += entries
    replay.risks += [reply.risk for reply in replies]
    for weight, outcomes in zip(weights, find_blends(project.online, questions, weights), strict=True):
        tallies = (tally(outcome.answers, true) for outcome, true in zip(outcomes, truths, strict=True))
        replay.blends.setdefault(weight, []).extend(tallies)


def _by_place(reply: Reply, true: set[Answer]) -> list[tuple[Reply, set[Answer]]]:
    """Return the reply and the true answers at each place that has either."""
    replies = {one.span: Reply((one,), flagged=one.flagged) for one in reply.advice}
    places = replies.keys() | {span for span, _, _ in true}
    return [(replies.get(span, Reply()), {one for one in true if one[0] == span}) for span in places]


def replay(
    project: OfflineProject,
    entries: Sequence[Entry],
    *,
    size: int = 50,
    active: bool = False,
    improve: bool = False,
    weights: Sequence[float] = WEIGHTS,
    annotate: Callable[[Entry], Entry] = lambda entry: entry,
    advance: Advance = lambda count: None,
) -> Replay:
    """Annotate all entries in rounds of `size`, in the order given or, if `active`, in that of the expert queue.

    `annotate` turns a true entry into the one that is submitted. With `improve`, the strong model is trained between
    the rounds whenever a server would train it.
    """
    result, left = Replay(), _enqueue(project, entries, len(entries)) if active else {}
    with encoding_ahead(project, entries):
        while (done := len(result.combined)) < len(entries):
            _fit(project, improve=improve)
            some = _take_from_queue(project, left, size, wave=size) if active else entries[done : done + size]
            score_round(project, some, result, weights)
            project.add([*map(annotate, some)])
            advance(len(some))
    return result


def spend(
    project: OfflineProject,
    entries: Sequence[Entry],
    budgets: Sequence[int],
    *,
    scored: bool = True,
    improve: bool = False,
    annotate: Callable[[Entry], Entry] = lambda entry: entry,
    advance: Advance = lambda count: None,
) -> dict[int, Tally]:
    """Let experts answer the queue. For each of some rising budgets, return the model's score on what they leave."""
    left, results, target = _enqueue(project, entries, budgets[-1]), {}, project.target
    for budget in budgets:
        while (used := len(entries) - len(left)) < budget:
            project.add([*map(annotate, some := _take_from_queue(project, left, budget - used))])
            project.fit()
            advance(len(some))
        if scored:
            _fit(project, improve=improve)
            outcomes = find(project.online, [Question.before(entry, target) for entry in left.values()], math.inf)
            results[budget] = total(
                project.task.tally(outcome.answers if outcome else set(), answers_of_marks(entry.marks, target))
                for outcome, entry in zip(outcomes, left.values(), strict=True)
            )
    return results


def careless(target: Target, share: float, seed: int) -> Callable[[Entry], Entry]:
    """Return an annotator who gives this share of the marks a random other label (Araida, on limitations)."""
    values = [label.value for label in target.labels or ()]

    def slip(mark: Mark, draw: random.Random) -> Mark:
        others = [value for value in values if value not in mark.labels]
        is_wrong = mark.target == target.name and mark.labels and others and draw.random() < share
        return replace(mark, labels=(draw.choice(others), *mark.labels[1:])) if is_wrong else mark

    def annotate(entry: Entry) -> Entry:
        draw = random.Random(f"{seed} {entry.key}")
        return replace(entry, marks=tuple(slip(mark, draw) for mark in entry.marks)) if share else entry

    return annotate


def _fit(project: OfflineProject, *, improve: bool) -> None:
    if improve:
        project.improve(on_request=False)
    else:
        project.fit()


def _enqueue(project: OfflineProject, entries: Sequence[Entry], budget: int) -> dict[str, Entry]:
    """Give a project its documents and its budget, as connecting does. Return the entries by their document's key."""
    # Exports that were joined into one file may use a key twice.
    numbered = zip(map(str, range(1, len(entries) + 1)), entries, strict=True)
    keyed = {key: replace(one, key=key, document=replace(one.document, key=key)) for key, one in numbered}
    project.save_plan({"budget": budget, "audit_share": 0, "experts": []})
    questions = (Question.before(entry, project.target) for entry in keyed.values())
    project.register([Entry(one.document.key, one.document, tuple(one.marks)) for one in questions])
    return keyed


def _take_from_queue(
    project: OfflineProject, left: dict[str, Entry], most: int, *, wave: int | None = None
) -> list[Entry]:
    """Refill the queue, and remove the entries of its most urgent documents from `left`."""
    project.queue.refill(project.pooled_learners, wave=wave)
    return [left.pop(one.key) for one in project.pool.awaiting()[:most]]


@contextmanager
def encoding_ahead(project: OfflineProject, entries: Sequence[Entry]) -> Iterator[None]:
    """Fill the cache of vectors on other cores while this one fits."""
    online, is_wanted = project.online, not project.target.free_text

    def encode() -> None:
        questions = (Question.before(entry, project.target) for entry in entries)
        passages = (one for q in questions for one in online.task.passages(q.document, q.marks, lambda: ()))
        space = None
        for units in portions((unit for passage in passages for unit in passage.units()), most=25):
            if not is_wanted:
                return
            (space := space or online.spaces.suited_to(units)).vectors(units)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(encode)
        try:
            yield
        finally:
            is_wanted = False
