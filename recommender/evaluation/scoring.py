"""How right suggestions were, and how many corrections they cost."""

from collections.abc import Iterable
from dataclasses import dataclass

from recommender.documents import Answer, Mark, Target


@dataclass(frozen=True, slots=True)
class Tally:
    """`right`, `suggested` and `true` count labels at their places. A correction puts one place right."""

    items: int = 0
    right: int = 0
    suggested: int = 0
    true: int = 0
    corrections: int = 0

    @classmethod
    def of(cls, suggested: set[Answer], true: set[Answer], target: Target) -> "Tally":
        wrong = suggested ^ true
        corrections = len(wrong) if target.several else len({(span, to) for span, to, _ in wrong})
        # Where every item has one label, no suggestion counts as a wrong one, which makes the score an accuracy.
        count = max(len(suggested), len(true)) if is_single(target) else len(suggested)
        return cls(1, len(suggested & true), count, len(true), corrections)

    def __add__(self, other: "Tally") -> "Tally":
        return total([self, other])

    @property
    def score(self) -> float:
        """Accuracy, or micro F1, in percent."""
        return 200 * self.right / max(self.suggested + self.true, 1)


def is_single(target: Target) -> bool:
    return target.kind in ("text", "sentence") and not target.several


def measure_of(target: Target) -> str:
    return "accuracy" if is_single(target) else "F1"


def answers_of_marks(marks: Iterable[Mark], target: Target) -> set[Answer]:
    own = (mark for mark in marks if mark.target == target.name and (mark.span or mark.labels))
    return {(m.span, m.to, target.renames.get(label, label)) for m in own for label in m.labels or ("",)}


def comparable(suggested: set[Answer], true: set[Answer], target: Target, *, finished: bool) -> set[Answer]:
    """In a document that is not finished, the suggestions on the part that has been worked on."""
    spans = [span for span, _, _ in true if span]
    if target.kind == "sentence":
        return {answer for answer in suggested if answer[0] in spans}
    if finished or not spans:
        return suggested
    first, last = min(spans)[0], max(end for _, end in spans)
    return {answer for answer in suggested if answer[0] and first < answer[0][1] and answer[0][0] < last}


def total(tallies: Iterable[Tally]) -> Tally:
    columns = zip(*((t.items, t.right, t.suggested, t.true, t.corrections) for t in tallies), strict=True)
    return Tally(*map(sum, columns))
