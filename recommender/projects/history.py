"""What the suggestions that were really served saved, compared with the labels that people then gave."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, islice

from recommender.domain.documents import Answer, Entry, Target
from recommender.projects.context import Context
from recommender.store.log import IMPORTED, Change
from recommender.store.served import Served, load_served
from recommender.tasks.scoring import Tally, answers_of_marks, total
from recommender.tasks.task import Task

_AT_ONCE, _BINS, _SHOWN = 500, 10, 12
_MOST_POINTS = 120

Point = tuple[float, float]


@dataclass(frozen=True)
class History:
    """How the served suggestions fared.

    `curves` holds the corrections so far, ours and the base's. `calibration` pairs scores with how often they held.
    """

    ours: Tally = field(default_factory=Tally)
    base: Tally = field(default_factory=Tally)
    curves: tuple[list[Point], list[Point]] = ([], [])
    labels: dict[str, Tally] = field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)
    calibration: list[Point] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Reception:
    """Whether an author kept a suggestion as it was. `risk` is the number of corrections that were expected."""

    author: str
    risk: float
    is_accepted: bool


def history_of(project: Context, task: Task) -> tuple[History, list[Reception]]:
    """Score what was served against the labels that followed."""
    target, receptions = task.target, []
    ours, base, confusions = list[Tally](), list[Tally](), Counter[tuple[str, str]]()
    counts, bins = defaultdict[str, list[int]](lambda: [0, 0, 0]), defaultdict[int, list[tuple[float, bool]]](list)
    for entry, finished, served in _pairs(project, target):
        true = answers_of_marks(entry.marks, target)
        scores = {
            answer: score
            for one in served.findings
            for answer, (_, score) in zip(one.answers, one.suggestion.ranked, strict=False)
        }
        suggested = task.comparable(set(scores), true, finished=finished)
        ours.append(task.tally(suggested, true))
        base.append(task.tally(task.comparable(set(served.by_base), true, finished=finished), true))
        receptions.append(Reception(entry.author, served.risk, not ours[-1].corrections))
        if task.has_many_right_answers:
            continue
        for column, answers in enumerate((suggested & true, suggested, true)):
            for *_, label in answers:
                counts[label][column] += 1
        for answer in suggested:
            bins[min(int(scores[answer] * _BINS), _BINS - 1)].append((scores[answer], answer in true))
        confusions.update(_confusions(suggested, true))
    means = ([100 * sum(values) / len(values) for values in zip(*bins[number], strict=True)] for number in sorted(bins))
    history = History(
        total(ours),
        total(base),
        (_so_far(ours), _so_far(base)),
        {label: Tally(0, *some) for label, some in sorted(counts.items(), key=lambda item: -item[1][2])[: 4 * _SHOWN]},
        [(*pair, count) for pair, count in confusions.most_common(_SHOWN)],
        [(score, share) for score, share in means],
    )
    return history, receptions


def thinned(points: Sequence[Point]) -> list[Point]:
    """Return evenly spaced points of a curve, few enough to draw. The last point always stays."""
    return list(points[:: -(len(points) // _MOST_POINTS + 1)])[::-1]


def _pairs(project: Context, target: Target) -> Iterator[tuple[Entry, bool, Served]]:
    log, by_annotator, changes = project.log, project.keeps_annotators_apart, _suggested_for(project)
    while some := list(islice(changes, _AT_ONCE)):
        decided = [(one.entry, one.finished) for one in some if one.entry]
        for view, run in groupby(decided, lambda one: one[0].author if by_annotator else ""):
            own = [one for one in run if any(mark.target == target.name for mark in one[0].marks)]
            served = load_served(log.seen_by(view), target.name, [entry.document.key for entry, _ in own])
            for entry, finished in own:
                if (before := served.get(entry.document.key)) and not before.late:
                    yield entry, finished, before


def _suggested_for(project: Context) -> Iterator[Change]:
    """Yield the entries that began from a suggestion. An expert who reviews an annotation begins from that one."""
    states = project.pool.states() if project.log.is_connected and not project.log.takes_unfinished_work else {}
    answers, experts, annotated = project.pool.answers_to_requests(), project.settings.experts, set[str]()
    for change in project.log.changes():
        if (entry := change.entry) and entry.author != IMPORTED:
            key, is_expert = entry.document.key, change.key in answers or entry.author in experts
            if not (is_expert and key in annotated and key in states and states[key].cause):
                yield change
            annotated.add(key)


def _confusions(suggested: set[Answer], true: set[Answer]) -> Iterator[tuple[str, str]]:
    missed = {(span, to): label for span, to, label in true - suggested}
    return ((label, missed[span, to]) for span, to, label in suggested - true if (span, to) in missed)


def _so_far(tallies: list[Tally]) -> list[Point]:
    return thinned(list(enumerate(accumulate(one.corrections for one in tallies), 1)))
