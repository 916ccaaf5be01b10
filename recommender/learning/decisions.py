"""Every human decision that a learner holds, by entry and by unit. Eviction never touches these."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from recommender.domain.documents import Span
from recommender.domain.units import Example, Unit

# Until a project shows otherwise, people are taken to label a repeated text the same way 97 times in 100.
_USUAL_AGREEMENT, _PRIOR_REPEATS = 0.97, 20


class Decisions:
    """The decisions for which `is_set_aside` holds are kept, and are never in force."""

    def __init__(self) -> None:
        self.label_counts: Counter[str] = Counter()
        self.is_set_aside: Callable[[Example], bool] = lambda example: example.presumed == "between"
        self._sets = 0
        self._by_entry: dict[str, frozenset[Example]] = {}
        self._by_unit: dict[str, list[Example]] = {}

    def __len__(self) -> int:
        """Return the number of distinct units."""
        return len(self._by_unit)

    @property
    def several(self) -> bool:
        """Whether people give a unit more than one label."""
        return self._sets > 0

    def replace(self, entry: str, examples: Sequence[Example]) -> tuple[frozenset[Example], frozenset[Example]]:
        """Set an entry's examples. Return those added and those removed."""
        old, new = self._by_entry.pop(entry, frozenset()), frozenset(examples)
        if new:
            self._by_entry[entry] = new
        added, removed = new - old, old - new
        for example in removed:
            self._by_unit[example.unit.key].remove(example)
            if not self._by_unit[example.unit.key]:
                del self._by_unit[example.unit.key]
        for example in added:
            self._by_unit.setdefault(example.unit.key, []).append(example)
        for key in {example.unit.key for example in added}:
            self._by_unit[key].sort(key=lambda example: (example.authority, age(example)))
        self.label_counts.update(label for example in added for label in example.labels)
        for label in (label for example in removed for label in example.labels):
            self.label_counts[label] -= 1
            if not self.label_counts[label]:
                del self.label_counts[label]
        self._sets += sum(len(e.labels) > 1 for e in added) - sum(len(e.labels) > 1 for e in removed)
        return added, removed

    def on(self, key: str) -> Sequence[Example]:
        """Return the decisions on a unit, oldest first and then those of experts. The last is in force."""
        return [one for one in self._by_unit.get(key, ()) if not self.is_set_aside(one)]

    def apart_from(self, key: str, document: str | None, span: Span | None) -> list[Example]:
        """Return the decisions on a unit, other than at one place in one document."""
        return [one for one in self.on(key) if (one.document, one.unit.span) != (document, span)]

    def in_force(self) -> Iterator[Example]:
        return (examples[-1] for examples in map(self.on, self._by_unit) if examples)

    def given(self) -> list[tuple[Example, ...]]:
        """Return the decisions on each unit in the order of `on`, including those that are set aside."""
        return [*map(tuple, self._by_unit.values())]

    def sample(self, count: int) -> list[Unit]:
        """Return some decided units. Their keys are hashes, so the lowest are a random choice that seldom changes."""
        return [self._by_unit[key][-1].unit for key in heapq.nsmallest(count, self._by_unit)]

    def repeat_agreement(self) -> float:
        """Return how often the next decision on a unit equals the one before."""
        outcomes = [a.labels == b.labels for examples in map(self.on, self._by_unit) for a, b in pairwise(examples)]
        return (sum(outcomes) + _USUAL_AGREEMENT * _PRIOR_REPEATS) / (len(outcomes) + _PRIOR_REPEATS)


def trust_in_latest(earlier: Sequence[Example], agreement: float = _USUAL_AGREEMENT) -> float:
    """Return the probability to give the latest decision on a repeated unit. It is lower where people differed."""
    return max(0.51, agreement * sum(example.labels == earlier[-1].labels for example in earlier) / len(earlier))


def age(example: Example) -> tuple[tuple[int, int], tuple[int, int], tuple[str, ...]]:
    """Return a key that sorts from oldest to newest. Content breaks ties, so every process gets the same order."""
    return example.order, example.unit.span or (0, 0), example.labels
