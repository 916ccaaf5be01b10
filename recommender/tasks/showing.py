"""From the findings of a document's passages to those that an annotator is shown."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from recommender.domain.documents import PARAGRAPH_BREAK, Mark
from recommender.domain.units import Finding
from recommender.tasks.task import Place


def join_continued(findings: Iterable[Finding], text: str) -> list[Finding]:
    """Join the parts of a span that runs through several windows. It is as doubtful as its most doubtful part."""
    joined: list[Finding] = []
    for one in findings:
        last = joined[-1] if joined and one.continues else None
        if last and last.span and one.span and last.suggestion.labels == one.suggestion.labels:
            gap = text[last.span[1] : one.span[0]]
            if not gap.strip() and PARAGRAPH_BREAK not in gap:
                weakest = max(last, one, key=lambda part: part.suggestion.error)
                joined[-1] = replace(weakest, span=(last.span[0], one.span[1]))
                continue
        joined.append(one)
    return joined


def labels_by_place(marks: Iterable[Mark]) -> dict[Place, set[str]]:
    placed: defaultdict[Place, set[str]] = defaultdict(set)
    for mark in marks:
        placed[mark.span, mark.to].update(mark.labels)
    return dict(placed)


def not_yet_marked(
    findings: Iterable[Finding], marks: Sequence[Mark], *, several: bool, exclusive: bool
) -> Iterator[Finding]:
    """Leave out what a person has decided. With `several`, a place may still get further labels.

    With `exclusive`, no finding overlaps a mark, unless it fills a blank one.
    """
    placed = labels_by_place(marks)
    spans = sorted(mark.span for mark in marks if mark.span and exclusive)
    starts, reach = [start for start, _ in spans], [0, *accumulate((end for _, end in spans), max)]
    for one in findings:
        if (held := placed.get((one.span, one.to))) is None:
            if not one.span or reach[bisect_left(starts, one.span[1])] <= one.span[0]:
                yield one
        elif (several or not held) and (chosen := set(one.suggestion.labels) - held - {""}):
            ranked = tuple((label, score) for label, score in one.suggestion.ranked if label and label not in held)
            yield replace(one, suggestion=replace(one.suggestion, ranked=ranked, chosen=len(chosen)))
