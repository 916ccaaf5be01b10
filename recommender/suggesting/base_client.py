"""Asks a wrapped base for its guesses, and passes people's decisions on to it if it learns."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from recommender.bases import Base, Brief, Item, LearningBase, Lesson
from recommender.bases.guard import Answers, Call, Guard, cause_of
from recommender.domain.documents import Label
from recommender.domain.units import Unit, digest
from recommender.errors import RecommenderError, UnsupportedError
from recommender.learning.learner import Learner
from recommender.store.guesses import StoredGuesses
from recommender.store.log import Log
from recommender.store.trainers import claim_model, trainer_of
from recommender.suggesting.opinions import NO_ANSWER, BaseOpinions
from recommender.tasks.task import Task

logger = logging.getLogger(__name__)

# The base is judged on the latest decided items, so it is asked about this many that it has not seen.
_JUDGED_ITEMS = 500
# After a bulk import, a base that learns is first taught all but the last fifth, and is then judged on that fifth.
_BULK, _HELD_BACK = 100, 0.2

_TAKEN = "is trained by another project or annotator, and keeps one model for all"


class BaseClient:
    """Calls a wrapped base for one learner, and stores its answers in that learner's `opinions`."""

    def __init__(self, guard: Guard, log: Log, task: Task, opinions: BaseOpinions, learner: Learner) -> None:
        self.guard, self._log, self._task = guard, log, task
        self._opinions, self._items, self._learner = opinions, opinions.items, learner
        self._learnt: Base | None = None
        self._taught: int | None = None  # A hash of the lessons that the base has learnt.
        self._refusal = "writes no texts" if self._items.job == "writing" and not guard.settings.writes else ""
        self._failure, self._expired_at = "", 0.0
        self._key = digest(log.uid, str(log.id), log.view, task.target.name)

    @property
    def trouble(self) -> str:
        """Why the base gives no answers, as the end of a sentence that starts "The base model". Empty if it works."""
        return _TAKEN if self._opinions.is_hidden else self._refusal or self.guard.trouble or self._failure

    def expire(self) -> None:
        """Ask again about every undecided item, unless the base's answers are good for ever."""
        if self.guard.settings.lifetime < math.inf:
            self._expired_at = time.time()

    def ask(self, units: Sequence[Unit], *, patient: bool = False) -> Callable[[Sequence[Unit], float], None]:
        """Start asking the base about the units. Return a function that waits for some of them until a deadline.

        An answer on a decided unit is never replaced. A base that has learnt is not asked about such a unit at all,
        because it may know the decision.
        """
        known, asked, now = self._opinions.load(units), self._asked(), time.time()
        oldest = max(now - self.guard.settings.lifetime, self._expired_at)

        def is_wanted(key: str, unit: Unit) -> bool:
            if self._learner.decision_on(unit.key):
                return key not in known and self._taught is None
            stored = known[key][0] if key in known else None
            return not stored or stored.asked != asked or stored.time < oldest

        wanted = {key: some for key, some in self._by_item(units).items() if is_wanted(key, some[0])}
        failed = [key for key in wanted if key in known and not known[key][0].asked]
        call, counts = self._start(wanted, failed), {key: count for count, key in enumerate(wanted, 1)}

        def wait(some: Sequence[Unit], deadline: float) -> None:
            self._wait(call, max(counts.get(self._items.key(unit), 0) for unit in some), deadline, patient=patient)

        return wait

    def teach(self) -> bool:
        """Ask the base about newly decided items, and only then teach it the decisions. Return whether it answered."""
        if not self._may_call():
            return False
        decided = self._by_item(example.unit for example in self._learner.in_force())
        latest = list(decided)[-_JUDGED_ITEMS:]
        known = self._opinions.load([decided[key][0] for key in latest])
        unasked = [key for key in latest if key not in known]
        try:
            learns = isinstance(self.guard.base(), LearningBase)
        except Exception:  # The guard reports it at the next call.
            return False
        if learns and self._taught is None and len(unasked) >= _BULK:
            unasked = unasked[-int(_HELD_BACK * len(unasked)) :]
            held_back = set(unasked)
            self._teach(some[0] for key, some in decided.items() if key not in held_back)
            self._opinions.never_ask(key for key in latest if key not in known and key not in held_back)
        was_up = self.guard.state == "up"
        self._wait(self._start({key: decided[key] for key in unasked}), len(unasked), math.inf, patient=True)
        if was_up and len(unasked) == 1 and self.guard.state == "down":
            # It may be this very item that the base cannot take, and asking again would keep it down.
            self._opinions.never_ask(unasked)
        if learns:
            self._teach(some[0] for some in decided.values())
            self._opinions.never_ask(set(unasked) - self._opinions.load([decided[key][0] for key in unasked]).keys())
        return bool(unasked and self._opinions.load([decided[key][0] for key in unasked]))

    def _by_item(self, units: Iterable[Unit]) -> dict[str, list[Unit]]:
        grouped: dict[str, list[Unit]] = {}
        for unit in units:
            grouped.setdefault(self._items.key(unit), []).append(unit)
        return grouped

    def _brief(self) -> Brief:
        target, log = self._task.target, self._log
        used = {self._task.plain(label.value) or "" for label in self._learner.labels()} - {""}
        labels = tuple(
            map(self._task.hints.described, target.labels or (Label(value, value) for value in sorted(used)))
        )
        return Brief(
            self._items.job, labels, target.several, self._key, log.endpoint.platform, log.project, log.annotator
        )

    def _asked(self) -> str:
        return digest(repr(self._brief().labels), str(self._taught))

    def _may_call(self, *, to_teach: bool = False) -> bool:
        """Return whether this learner may use the base. A shared model belongs to the first learner that teaches it."""
        if model := self.guard.settings.shared_model:
            if to_teach and not trainer_of(self._log.database, model):
                claim_model(self._log.database, model, self._key)
            self._opinions.is_hidden = trainer_of(self._log.database, model) not in (None, self._key)
        return not self._opinions.is_hidden

    def _start(self, wanted: dict[str, list[Unit]], failed: Collection[str] = ()) -> Call:
        keys, asked = iter(wanted), self._asked()

        def keep(items: Sequence[Item], answers: Answers) -> Callable[[], None]:
            stored = {
                key: NO_ANSWER
                if isinstance(answer, Exception)
                else StoredGuesses(answer, item.spans, item.tokens, asked, time.time())
                for item, answer, key in zip(items, answers, keys, strict=False)
            }
            self._opinions.cache(stored)
            return lambda: self._opinions.save(stored)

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
        nearest = self._by_item(self._learner.nearest(units)) if count else {}
        lessons = (self._items.lesson(some[0], self._learner.decision_on) for some in nearest.values())
        return replace(item, examples=tuple(islice(filter(None, lessons), count)))

    def _teach(self, units: Iterable[Unit]) -> None:
        lessons: list[Lesson] = list(
            filter(None, (self._items.lesson(unit, self._learner.decision_on) for unit in units))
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
