"""Keeps the outcomes of a long document's passages, so that an edit does not cost a pass over all of it."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from cachetools import LRUCache

from recommender.domain.units import NOTHING, Example
from recommender.learning.learner import Learner
from recommender.tasks.task import Outcome, Passage, Place

# A document of up to this many units is suggested for afresh after any change.
LONG = 1500
# In a longer one, this many units are renewed among the passages that a change bears on, and among those ahead.
_TOUCHED, _AHEAD = 400, 150
# An outcome is not used once this share of the learner's decisions has changed, or has been newly fitted.
_MOST_DRIFT = 0.1
_MOST_UNITS = 200_000


@dataclass(frozen=True)
class State:
    """How far a learner has come: the decisions changed so far, the position and size of its fit, and its `version`."""

    changes: int
    fitted: tuple[int, int]
    version: Hashable


@dataclass(frozen=True)
class _Kept:
    outcome: Outcome
    state: State
    size: int
    suggested: frozenset[str]  # The forms of the units that were not left unmarked.


class Outcomes:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._lock = learner, threading.Lock()
        self._kept = LRUCache[tuple[str, str, tuple[Place, ...]], _Kept](_MOST_UNITS, getsizeof=attrgetter("size"))
        self._changes = 0
        # For each form, the count of changes when it was last given a label, and when it was last left unmarked.
        self._marked: dict[str, int] = {}
        self._unmarked: dict[str, int] = {}

    @property
    def state(self) -> State:
        return State(self._changes, self._learner.fitted, self._learner.version)

    def note(self, changed: Sequence[Example]) -> None:
        self._changes += len(changed)
        for example in changed:
            (self._unmarked if example.labels == (NOTHING,) else self._marked)[example.unit.form] = self._changes

    def keep(self, document: str, passage: Passage, outcome: Outcome, state: State, suggested: Iterable[str]) -> None:
        key = document, passage.key, passage.blanks
        kept = _Kept(outcome, state, len(passage.forms), frozenset(suggested))
        with self._lock:
            self._kept[key] = kept

    def unchanged(self, document: str, passages: Sequence[Passage]) -> tuple[dict[int, Outcome], list[int]]:
        """Do what `plan` does, but use again only what the learner would say in just the same way."""
        now = self.state
        with self._lock:
            found = (self._kept.get((document, one.key, one.blanks)) for one in passages)
            ready = {i: one.outcome for i, one in enumerate(found) if one and one.state == now and now.version}
        return ready, [i for i in range(len(passages)) if i not in ready]

    def plan(self, document: str, passages: Sequence[Passage], cursor: int) -> tuple[dict[int, Outcome], list[int]]:
        """Return the outcomes that can be used again, and the passages to work on, most urgent first. Both go by index.

        `cursor` is where the annotator is at work.
        """
        now, allowed = self.state, _MOST_DRIFT * self._learner.decisions
        with self._lock:
            found = {i: self._kept.get((document, one.key, one.blanks)) for i, one in enumerate(passages)}
        kept = {i: one for i, one in found.items() if one}
        here = max((i for i, one in enumerate(passages) if one.start <= cursor), default=0)
        order = [*range(here, len(passages)), *range(here)]

        def is_usable(state: State) -> bool:
            return max(now.changes - state.changes, abs(now.fitted[1] - state.fitted[1])) <= allowed

        missing = [i for i in order if i not in kept]
        unusable = [i for i in order if i in kept and not is_usable(kept[i].state)]
        stale = [i for i in order if i in kept and kept[i].state != now and is_usable(kept[i].state)]
        touches = {i: self._touches(passages[i], kept[i]) for i in stale}
        # A rare word points to the passages that matter, and a common one to nearly all.
        counts = Counter(form for forms in touches.values() for form in forms)
        touched = sorted((i for i in stale if touches[i]), key=lambda i: min(counts[form] for form in touches[i]))
        work = [*_first(touched, passages, _TOUCHED), *_first(stale, passages, _AHEAD), *missing, *unusable]
        return {i: one.outcome for i, one in kept.items()}, list(dict.fromkeys(work))

    def _touches(self, passage: Passage, kept: _Kept) -> set[str]:
        """Return the passage's forms that people have marked since, and suggested ones that they have passed over."""
        since = kept.state.changes
        marked = {form for form in passage.forms if self._marked.get(form, 0) > since}
        return marked.union(form for form in kept.suggested if self._unmarked.get(form, 0) > since)


def _first(indices: Iterable[int], passages: Sequence[Passage], units: int) -> Iterable[int]:
    for index in indices:
        if units <= 0:
            return
        units -= len(passages[index].forms)
        yield index
