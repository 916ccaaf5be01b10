"""Joins one learner to a wrapped base: asks it, keeps its answers, and passes the decisions on to it."""

import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from recommender.araida import Learner
from recommender.bases import Base, Brief, Item, LearningBase, Lesson
from recommender.bases.guard import Answers, Call, Guard, cause_of
from recommender.documents import Label
from recommender.errors import RecommenderError, UnsupportedError
from recommender.store.guesses import Said, load_guesses, save_guesses
from recommender.store.log import Log
from recommender.store.trainers import claim_model, trainer_of
from recommender.tasks import Task
from recommender.tasks.items import Items
from recommender.units import Opinion, Unit, digest
from recommender.writing.composer import Composer

logger = logging.getLogger(__name__)

_HELD_ITEMS = 5_000
# The base is judged on the latest decided items, so it is asked about this many that it has not seen.
_JUDGED_ITEMS = 500
# Of a bulk import, a base that learns is taught all but the last share first, and judged on that.
_BULK, _HELD_BACK = 100, 0.2

_TAKEN = "is trained by another project or annotator, and keeps one model for all"
# It stands for a decided item. An undecided one is asked about again.
_NO_ANSWER = Said(None, (), (), "", 0)

Heard = tuple[Said, list[Opinion | None]]


class Wrapping:
    """What the learner knows as `Wrapped`. `learner` is set once that exists."""

    learner: Learner | Composer

    def __init__(self, guard: Guard, log: Log, task: Task) -> None:
        self.guard, self._log, self._task = guard, log, task
        self._items = Items(task, guard.settings.labels)
        self.namesakes = lru_cache(4096)(self._items.namesakes)
        self._lock = threading.Lock()
        self._heard: OrderedDict[str, Heard] = OrderedDict()
        self._learnt: Base | None = None
        self._taught: int | None = None  # A hash of the lessons that the base has learnt.
        self._refusal = "writes no texts" if self._items.job == "writing" and not guard.settings.writes else ""
        self._failure, self._is_taken, self._expired_at = "", False, 0.0
        self._key = digest(log.uid, str(log.id), log.view, task.target.name)

    @property
    def trouble(self) -> str:
        """Completes "The base model …", or is empty."""
        return _TAKEN if self._is_taken else self._refusal or self.guard.trouble or self._failure

    def opinions(self, units: Sequence[Unit]) -> list[Opinion | None]:
        heard = {} if self._is_taken else self._recall(units)
        found = ((heard.get(self._items.key(unit)), unit) for unit in units)
        return [one[1][unit.mentions[0].start if len(one[1]) > 1 else 0] if one else None for one, unit in found]

    def expire(self) -> None:
        """Ask again about every undecided item, unless the base's answers are good for ever."""
        if self.guard.settings.lifetime < math.inf:
            self._expired_at = time.time()

    def ask(self, units: Sequence[Unit], *, patient: bool = False) -> Callable[[Sequence[Unit], float], None]:
        """Starts asking about the units that need it. The result waits for some of them, up to a deadline.

        What was said of a decided unit stands. A base that has learnt is not asked about one: it may know the answer.
        """
        heard, asked, now = self._recall(units), self._asked(), time.time()
        oldest = max(now - self.guard.settings.lifetime, self._expired_at)

        def is_wanted(key: str, unit: Unit) -> bool:
            if self.learner.decision_on(unit.key):
                return key not in heard and self._taught is None
            said = heard[key][0] if key in heard else None
            return not said or said.asked != asked or said.time < oldest

        wanted = {key: some for key, some in self._by_item(units).items() if is_wanted(key, some[0])}
        failed = [key for key in wanted if key in heard and not heard[key][0].asked]
        call, counts = self._start(wanted, failed), {key: count for count, key in enumerate(wanted, 1)}

        def wait(some: Sequence[Unit], deadline: float) -> None:
            self._wait(call, max(counts.get(self._items.key(unit), 0) for unit in some), deadline, patient=patient)

        return wait

    def follow(self) -> bool:
        """Hear the base on new decisions, and only then teach it. True if it said something new."""
        if not self._may_call():
            return False
        decided = self._by_item(example.unit for example in self.learner.in_force())
        latest = list(decided)[-_JUDGED_ITEMS:]
        heard = self._recall([decided[key][0] for key in latest])
        unheard = [key for key in latest if key not in heard]
        try:
            learns = isinstance(self.guard.base(), LearningBase)
        except Exception:  # The guard reports it at the next call.
            return False
        if learns and self._taught is None and len(unheard) >= _BULK:
            unheard = unheard[-int(_HELD_BACK * len(unheard)) :]
            held_back = set(unheard)
            self._teach(some[0] for key, some in decided.items() if key not in held_back)
            self._silence(key for key in latest if key not in heard and key not in held_back)
        was_up = self.guard.state == "up"
        self._wait(self._start({key: decided[key] for key in unheard}), len(unheard), math.inf, patient=True)
        if was_up and len(unheard) == 1 and self.guard.state == "down":
            # It may be this very item that the base cannot take, and asking again would keep it down.
            self._silence(unheard)
        if learns:
            self._teach(some[0] for some in decided.values())
            self._silence(set(unheard) - self._recall([decided[key][0] for key in unheard]).keys())
        return bool(unheard and self._recall([decided[key][0] for key in unheard]))

    def _by_item(self, units: Iterable[Unit]) -> dict[str, list[Unit]]:
        grouped: dict[str, list[Unit]] = {}
        for unit in units:
            grouped.setdefault(self._items.key(unit), []).append(unit)
        return grouped

    def _brief(self) -> Brief:
        target, log = self._task.target, self._log
        used = {self._task.plain(label.value) or "" for label in self.learner.labels()} - {""}
        labels = target.labels or tuple(Label(value, value) for value in sorted(used))
        return Brief(
            self._items.job, labels, target.several, self._key, log.endpoint.platform, log.project, log.annotator
        )

    def _asked(self) -> str:
        return digest(repr(self._brief().labels), str(self._taught))

    def _may_call(self, *, to_teach: bool = False) -> bool:
        """A model that all its callers share belongs to the first learner that teaches it."""
        if model := self.guard.settings.shared_model:
            if to_teach and not trainer_of(self._log.database, model):
                claim_model(self._log.database, model, self._key)
            self._is_taken = trainer_of(self._log.database, model) not in (None, self._key)
        return not self._is_taken

    def _start(self, wanted: dict[str, list[Unit]], failed: Collection[str] = ()) -> Call:
        keys, asked = iter(wanted), self._asked()

        def keep(items: Sequence[Item], answers: Answers) -> Callable[[], None]:
            said = {
                key: _NO_ANSWER
                if isinstance(answer, Exception)
                else Said(answer, item.spans, item.tokens, asked, time.time())
                for item, answer, key in zip(items, answers, keys, strict=False)
            }
            self._hold(said)
            return lambda: self._save(said)

        items = (
            {key: self._item(units) for key, units in wanted.items()} if self._may_call() and not self._refusal else {}
        )
        call = Call([*items.values()], keep, {items[key] for key in failed if key in items})
        self.guard.start(call, self._brief(), self._learnt)
        return call

    def _wait(self, call: Call, count: int, deadline: float, *, patient: bool) -> None:
        self.guard.wait(call, count, deadline, patient=patient)
        self._refusal = call.refusal or self._refusal

    def _item(self, units: Sequence[Unit]) -> Item:
        item, count = self._items.item(units[0]), self.guard.settings.examples_wanted
        nearest = self._by_item(self.learner.nearest(units)) if count else {}
        lessons = (self._items.lesson(some[0], self.learner.decision_on) for some in nearest.values())
        return replace(item, examples=tuple(islice(filter(None, lessons), count)))

    def _teach(self, units: Iterable[Unit]) -> None:
        lessons: list[Lesson] = list(
            filter(None, (self._items.lesson(unit, self.learner.decision_on) for unit in units))
        )
        base, taught = self._learnt or self.guard.base(), hash(frozenset(lessons))
        if not isinstance(base, LearningBase) or taught == self._taught or self._refusal:
            return
        if not self._may_call(to_teach=bool(lessons)):
            return
        try:
            self._learnt, self._taught, self._failure = base.learn(lessons, self._brief()), taught, ""
        except UnsupportedError as error:
            self._refusal = cause_of(error)
        except Exception as error:  # A plugin may raise anything.
            self._failure = f"could not learn: it {cause_of(error)}"
            details = None if isinstance(error, RecommenderError) else error
            logger.error("The %s base %s.", self.guard.settings.kind, self._failure, exc_info=details)

    def _silence(self, keys: Iterable[str]) -> None:
        """The base is never asked about these items, for example because it has learnt them unheard."""
        if said := dict.fromkeys(keys, _NO_ANSWER):
            self._hold(said)
            self._save(said)

    def _recall(self, units: Sequence[Unit]) -> dict[str, Heard]:
        keys = {self._items.key(unit) for unit in units}
        with self._lock:
            heard = {key: self._heard[key] for key in keys if key in self._heard}
        if missing := list(keys - heard.keys()):
            stored = load_guesses(self._log, self._task.target.name, self.guard.settings.fingerprint, missing)
            heard |= self._hold(stored, replace=False)
        return heard

    def _hold(self, said: dict[str, Said], *, replace: bool = True) -> dict[str, Heard]:
        heard = {key: (one, self._items.opinions(one.guesses, one.spans, one.tokens)) for key, one in said.items()}
        with self._lock:
            self._heard.update({key: one for key, one in heard.items() if replace or key not in self._heard})
            while len(self._heard) > _HELD_ITEMS:
                self._heard.popitem(last=False)
        return heard

    def _save(self, said: dict[str, Said]) -> None:
        save_guesses(self._log, self._task.target.name, self.guard.settings.fingerprint, said)
