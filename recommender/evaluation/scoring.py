"""How right suggestions were, and how many corrections they cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from recommender.documents import Answer, Mark, Span, Target
from recommender.gaps import marks_in


@dataclass(frozen=True, slots=True)
class Tally:
    """`right`, `suggested` and `true` count labels at their places. A correction puts one place right."""

    items: int = 0
    right: int = 0
    suggested: int = 0
    true: int = 0
    corrections: int = 0
    gaps: int = 0
    gaps_right: int = 0

    @classmethod
    def of(cls, suggested: set[Answer], true: set[Answer], target: Target) -> Tally:
        if target.free_text == "always":
            return total(_written(place, suggested, true) for place in {answer[:2] for answer in true})
        wrong = suggested ^ true
        corrections = len(wrong) if target.several else len({(span, to) for span, to, _ in wrong})
        # Where every item has one label, no suggestion counts as a wrong one, which makes the score an accuracy.
        count = max(len(suggested), len(true)) if is_single(target) else len(suggested)
        return cls(1, len(suggested & true), count, len(true), corrections)

    def __add__(self, other: Tally) -> Tally:
        return total([self, other])

    @property
    def score(self) -> float:
        """Accuracy, or micro F1, in percent."""
        return 200 * self.right / max(self.suggested + self.true, 1)


def _written(place: tuple[Span | None, Span | None], suggested: set[Answer], true: set[Answer]) -> Tally:
    """Counts words, against whichever true text is closest. For single words, the score is therefore an accuracy."""
    text, tallies = next((label for *at, label in suggested if tuple(at) == place), ""), []
    for truth in (label for *at, label in true if tuple(at) == place):
        ours, theirs, word = text.split() or [""], truth.split(), "".join(filter(str.isalnum, truth))
        kept = sum(block.size for block in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks())
        marks = marks_in(truth, word) if len(theirs) == 1 else None
        gaps = (
            [a == b for a, b in zip(marks, marks_in(text, word) or [""] * len(marks), strict=True)][1:-1]
            if marks
            else []
        )
        tallies.append(Tally(1, kept, len(ours), len(theirs), max(len(ours), len(theirs)) - kept, len(gaps), sum(gaps)))
    return min(tallies, key=lambda one: one.corrections)


def is_single(target: Target) -> bool:
    return target.kind in ("text", "sentence") and not target.several


def measure_of(target: Target) -> str:
    return "word F1" if target.free_text == "always" else "accuracy" if is_single(target) else "F1"


def answers_of_marks(marks: Iterable[Mark], target: Target) -> set[Answer]:
    own = (mark for mark in marks if mark.target == target.name and (mark.span or mark.labels))
    return {(m.span, m.to, target.current(label)) for m in own for label in m.labels or ("",)}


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
    columns = zip(
        *((t.items, t.right, t.suggested, t.true, t.corrections, t.gaps, t.gaps_right) for t in tallies), strict=True
    )
    return Tally(*map(sum, columns))
