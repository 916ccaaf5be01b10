"""Which unmarked parts of a document a person has read, so that they teach "nothing here"."""

from bisect import bisect_left
from collections.abc import Iterable

from recommender.domain.documents import Mark, Span
from recommender.domain.units import Presumed, Unit
from recommender.tasks.windows import Windows

# Someone who jumps ahead has not read all that lies between two marks.
_WINDOWS_BEFORE_A_MARK = 25


class Reading:
    """A finished document is read whole. Any other is read from its first mark's window up to its last mark."""

    def __init__(self, marks: Iterable[Mark], windows: Windows) -> None:
        self._finished: tuple[int, int] | None = None
        placed = []
        for mark in marks:
            if mark.span is None:
                self._finished = mark.order
            elif tokens := windows.covered(hull(mark.span, mark.to)):
                placed.append((windows.tokens[tokens[-1]][1], windows.window_at(tokens.start), mark.order))
        placed.sort()
        self._marked_windows = {windows.windows[number].key for _, number, _ in placed}
        self._ends, self._orders = [end for end, _, _ in placed], [order for _, _, order in placed]
        first = min((number for _, number, _ in placed), default=0)
        self._starts = [windows.windows[max(first, n - _WINDOWS_BEFORE_A_MARK)].span[0] for _, n, _ in placed]

    def presumption(self, unit: Unit) -> Presumed:
        """Return the ground for taking an unmarked unit as read, or nothing where the document is finished."""
        return "" if self._finished is not None else "beside" if unit.group in self._marked_windows else "between"

    def order_at(self, span: Span) -> tuple[int, int] | None:
        """Return when a span was passed over, as shown by the marks around it. Return None if it may be unread."""
        if self._finished is not None:
            return self._finished
        following = bisect_left(self._ends, span[1])
        if following == len(self._ends) or span[0] < self._starts[following]:
            return None
        return max(self._orders[max(following - 1, 0) : following + 1])


def hull(span: Span, to: Span | None) -> Span:
    return (min(span[0], to[0]), max(span[1], to[1])) if to else span


class SumByEntry:
    """A sum to which each entry contributes once, however often it changes."""

    def __init__(self) -> None:
        self._by_entry: dict[str, float] = {}
        self.total = 0.0

    def count(self, entry: str, amount: float) -> None:
        self.total += amount - self._by_entry.get(entry, 0)
        self._by_entry[entry] = amount


class WarmUp(SumByEntry):
    """Counts the decisions that show where a span or a relation is not. It is true while there are fewer than ten.

    A learner that has seen only marked words would mark every word. So during the warm-up, a task suggests only what
    people have marked before.
    """

    _ENOUGH = 10

    def __bool__(self) -> bool:
        return self.total < self._ENOUGH
