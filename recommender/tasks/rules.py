"""Makes a document's findings keep to what the platform demands of an answer."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import regex

from recommender.domain.documents import Granularity, Target
from recommender.domain.units import Finding

_STRETCHES = {
    "word": regex.compile(r"(?:(?!\s)\X)+?\b", regex.WORD | regex.V1),
    "sentence": regex.compile(r"\S[^\n\u2029]*?(?:\p{Sentence_Terminal}(?=\s|$)|(?=\s*(?:[\n\u2029]|$)))"),
    "paragraph": regex.compile(r"[^\n\u2029]+"),
}


def within_rules(findings: Sequence[Finding], target: Target, text: str) -> list[Finding]:
    """Return the findings in reading order. Where not all can stay, the likeliest do."""
    rules = target.rules
    if not (rules.most or rules.granularity):
        return list(findings)
    likeliest: Iterable[Finding] = sorted(findings, key=lambda one: -one.suggestion.score)
    if rules.granularity:
        likeliest = _widened(likeliest, text, rules.granularity)
    kept, used = [], Counter[str]()
    for finding in likeliest:
        # The limits on spans hold for a document, and all others for each place.
        used = used if target.kind == "span" else Counter()
        labels = []
        for label in finding.suggestion.labels:
            if all(used[name] < rules.most.get(name, math.inf) for name in ("", label)):
                used.update({"", label})
                labels.append(label)
        if labels:
            ranked = tuple(sorted(finding.suggestion.ranked, key=lambda pair: pair[0] not in labels))
            kept.append(replace(finding, suggestion=replace(finding.suggestion, ranked=ranked, chosen=len(labels))))
    return sorted(kept, key=lambda one: one.span or ())


def _widened(findings: Iterable[Finding], text: str, granularity: Granularity) -> Iterator[Finding]:
    """Yield each finding on the whole stretches that it touches, unless an earlier one with its labels has any."""
    stretches = [match.span() for match in _STRETCHES[granularity].finditer(text)]
    starts, ends, taken = [start for start, _ in stretches], [end for _, end in stretches], set[tuple[int, object]]()
    for finding in findings:
        start, end = finding.span or (0, 0)
        touched = range(bisect_right(ends, start), bisect_left(starts, end))
        claimed = {(number, finding.suggestion.labels) for number in touched}
        if touched and taken.isdisjoint(claimed):
            taken |= claimed
            yield replace(finding, span=(starts[touched[0]], ends[touched[-1]]))
