"""Keeps what a wrapped base has said about each item, in memory and in the database."""

import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cachetools import LRUCache

from recommender.bases import BaseSettings
from recommender.domain.units import Opinion, Unit
from recommender.store.guesses import StoredGuesses, load_guesses, save_guesses
from recommender.store.log import Log
from recommender.tasks.items import Items
from recommender.tasks.task import Task

# Stands for no answer on a decided item. An undecided item is asked about again.
NO_ANSWER = StoredGuesses(None, (), (), "", 0)

# An item's guesses, and the same as an opinion on each of its units.
Cached = tuple[StoredGuesses, list[Opinion | None]]


class BaseOpinions:
    """A wrapped base as one learner sees it. Nothing here calls the base; `BaseClient` does that, and fills this.

    `number` is its place among the learner's bases.
    """

    def __init__(self, log: Log, task: Task, settings: BaseSettings, number: int = 0) -> None:
        self.items = Items(task, settings.labels)
        self.matching_labels = lru_cache(4096)(self.items.matching_labels)
        # True while the base's only model belongs to another learner, whose labels must not reach this one.
        self.is_hidden = False
        self._where = log, task.target.name + "\n" * number, settings.fingerprint
        self._lock, self._cache = threading.Lock(), LRUCache[str, Cached](5_000)

    def opinions(self, units: Sequence[Unit]) -> list[Opinion | None]:
        known = {} if self.is_hidden else self.load(units)
        found = ((known.get(self.items.key(unit)), unit) for unit in units)
        return [one[1][unit.mentions[0].start if len(one[1]) > 1 else 0] if one else None for one, unit in found]

    def load(self, units: Iterable[Unit]) -> dict[str, Cached]:
        """Return what the base has said about these units' items, by the items' keys."""
        keys = {self.items.key(unit) for unit in units}
        with self._lock:
            known = {key: self._cache[key] for key in keys if key in self._cache}
        if missing := list(keys - known.keys()):
            known |= self.cache(load_guesses(*self._where, missing), replace=False)
        return known

    def cache(self, guesses: dict[str, StoredGuesses], *, replace: bool = True) -> dict[str, Cached]:
        known = {key: (one, self.items.opinions(one.guesses, one.spans, one.tokens)) for key, one in guesses.items()}
        with self._lock:
            self._cache.update({key: one for key, one in known.items() if replace or key not in self._cache})
        return known

    def save(self, guesses: dict[str, StoredGuesses]) -> None:
        save_guesses(*self._where, guesses)

    def never_ask(self, keys: Iterable[str]) -> None:
        """Record that these decided items have no answer, for example because the base has already learnt them."""
        if guesses := dict.fromkeys(keys, NO_ANSWER):
            self.cache(guesses)
            self.save(guesses)
