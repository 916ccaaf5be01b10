"""Searches settings on progressively larger samples, dropping the worse half each time (TurboAnnotate's PSearch)."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

from recommender.config import Settings
from recommender.documents import Entry, Target
from recommender.encoders.loading import Encoders
from recommender.errors import BadInputError
from recommender.evaluation.scoring import total
from recommender.evaluation.simulation import Replay, score_round
from recommender.service.offline import Offline

Choice = dict[str, Any]

_GRID: dict[str, tuple[object, ...]] = {"preset": ("default", "paper"), "neighbours": (48, 20, 5, 100)}
_FEWEST, _TESTED_SHARE, _MOST_TESTED = 50, 0.2, 1000


def tune(
    settings: Settings,
    target: Target,
    entries: Sequence[Entry],
    encoders: Encoders,
    advance: Callable[[int], object] = lambda count: None,
) -> Iterator[tuple[int, list[tuple[float, Choice]]]]:
    """For each size of sample, the scores of the choices left, best first. A tie goes to the usual setting."""
    if len(entries) < _FEWEST:
        raise BadInputError(f"Tuning needs at least {_FEWEST} annotations, and there are {len(entries)}.")
    shuffled = random.Random(0).sample(list(entries), len(entries))
    count = min(int(_TESTED_SHARE * len(entries)), _MOST_TESTED)
    tested, learnt = shuffled[:count], shuffled[count:]
    choices: list[Choice] = [dict(zip(_GRID, values, strict=True)) for values in product(*_GRID.values())]
    for halvings in reversed(range(math.ceil(math.log2(len(choices))))):
        size, scores = len(learnt) >> halvings, []
        for choice in choices:
            with Offline(settings.changed(choice), target, encoders=encoders) as project:
                project.record(learnt[:size])
                project.settle()
                score_round(project, tested, replay := Replay(), ())
            scores.append((total(replay.combined).score, choice))
            advance(1)
        scores.sort(key=lambda one: -one[0])
        yield size, scores
        choices = [choice for _, choice in scores[: (len(scores) + 1) // 2]]
