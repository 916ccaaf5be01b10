"""The one policy that decides which documents go to experts. Both platforms and the simulator use it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from recommender.config import Settings
from recommender.domain.progress import Progress, quietly
from recommender.experts.ranking import choose, rank
from recommender.learning.learner import LEAST_FLAGGED_ERROR
from recommender.store.pool import Counts, Pool
from recommender.suggesting.finding import questions_of
from recommender.suggesting.online import OnlineLearner

# The queue is filled a wave at a time, so that later choices profit from the earlier answers.
_WAVES = 10
# A model that has learnt little chooses badly, so a first wave is this share of the budget, within these bounds.
_FIRST_SHARE, _FIRST_WAVE = 0.2, (20, 100)


class Queue:
    """Admits the documents that are most worth an expert's time, for as long as the budget has room.

    Where all documents are known, `refill` ranks them. Where they are seen only as a platform asks about them, those
    that are among the riskiest of late are nominated, and `admit` takes them.
    """

    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._settings = pool, settings

    def refill(
        self,
        learners: Callable[[], Sequence[OnlineLearner]],
        progress: Progress = quietly,
        *,
        wave: int | None = None,
    ) -> int:
        """Add the next wave once half of the last one is answered. Return how many documents were added.

        Audited documents are ranked like any other, because the audit must not influence what is left outside the
        queue. So are those that the machine has labelled. `wave` replaces the usual size of a wave.
        """
        pool, counts = self._pool, self._pool.counts()
        waiting, room = [one.key for one in pool.awaiting() if one.flag], self._room(counts)
        budget = self._budget(counts)
        wave = wave or max(int(np.clip(_FIRST_SHARE * budget, *_FIRST_WAVE)), min(budget // _WAVES, counts.labelled))
        if not room or len(waiting) > wave // 2 or not (rankers := learners()):
            return 0
        keys = [one.key for one in pool.states().values() if not one.flag and (one.audit or not one.labelled)]
        questions = questions_of(pool.entries(keys))
        with progress("Ranking", len(questions)) as advance:
            ranking = rank(rankers, questions, counts.labelled / counts.documents, advance)
        order = np.argsort(-ranking.priorities, kind="stable")
        if self._settings.budget is None:
            order = order[ranking.risks[order] >= LEAST_FLAGGED_ERROR]
        rows = choose(rankers[0], questions, order, min(room, wave - len(waiting)), questions_of(pool.entries(waiting)))
        return len(self._add((questions[i].document.key, ranking.priorities[i], ranking.risks[i]) for i in rows))

    def share_to_nominate(self) -> float:
        """Return the share of arriving documents to nominate. It is 0 once a budget of a fixed count is used up."""
        budget = self._settings.budget
        if isinstance(budget, int) and not self._room(self._pool.counts()):
            return 0
        return budget if isinstance(budget, float) else self._settings.expert_share

    def admit(self, risks: Mapping[str, float], part: float = 1) -> list[str]:
        """Add nominated documents, riskiest first. Return the keys of those that were added.

        `part` is how much of the remaining budget they may take, so that the start of a batch does not take it all.
        """
        keys = sorted(risks, key=lambda key: -risks[key])
        if keys and isinstance(self._settings.budget, int):
            keys = keys[: math.ceil(part * self._room(self._pool.counts()))]
        return self._add((key, risks[key], risks[key]) for key in keys)

    def _budget(self, counts: Counts) -> int:
        return self._settings.budget_for(counts.documents, self._settings.expert_share)

    def _room(self, counts: Counts) -> int:
        # Without a budget, the audit comes on top of the usual share.
        return max(self._budget(counts) - counts.flagged - (counts.audit if self._settings.budget else 0), 0)

    def _add(self, documents: Iterable[tuple[str, float, float]]) -> list[str]:
        flags = {key: (float(priority), _reason_for(risk)) for key, priority, risk in documents}
        self._pool.flag(flags)
        return list(flags)


def _reason_for(risk: float) -> str:
    if risk >= 1.5:
        return f"It probably needs {risk:.0f} corrections."
    return f"It is wrong with a chance of about {min(risk, 0.99):.0%}."
