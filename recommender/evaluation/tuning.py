"""Searches settings on progressively larger samples, dropping the worse half each time (TurboAnnotate's PSearch)."""

import math
import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from recommender.domain.progress import Advance
from recommender.encoders.loading import Encoders
from recommender.errors import BadInputError
from recommender.evaluation.simulation import Replay, score_round
from recommender.projects.offline import OfflineProject
from recommender.projects.project import Project
from recommender.tasks.fields import with_fields
from recommender.tasks.scoring import total

Choice = dict[str, Any]

_GRID: dict[str, tuple[object, ...]] = {"preset": ("default", "paper"), "neighbours": (48, 20, 5, 100)}
_FEWEST, _TESTED_SHARE, _MOST_TESTED = 50, 0.2, 1000


def tune(
    project: Project, control: str | None, encoders: Encoders, advance: Advance
) -> Iterator[tuple[int, list[tuple[float, Choice]]]]:
    """Yield each size of sample with the scores of the choices that are left, and save the best for the project.

    The scores come best first. A tie goes to the usual setting.
    """
    target, settings = project.target_named(control), project.settings
    # Each trial would retrain a model that serves the project.
    settings = settings.changed({"base": tuple(base for base in settings.bases if not base.trains_shared_model)})
    taught = (one.entry for one in project.log.changes() if one.entry and not one.audit)
    entries = {entry.document.key: with_fields(entry, target) for entry in taught}.values()
    if len(entries) < _FEWEST:
        raise BadInputError(f"Tuning needs at least {_FEWEST} annotations, and there are {len(entries)}.")
    shuffled = random.Random(0).sample(list(entries), len(entries))
    count = min(int(_TESTED_SHARE * len(entries)), _MOST_TESTED)
    tested, learnt = shuffled[:count], shuffled[count:]
    choices: list[Choice] = [dict(zip(_GRID, values, strict=True)) for values in product(*_GRID.values())]
    for halvings in reversed(range(math.ceil(math.log2(len(choices))))):
        size, scores = len(learnt) >> halvings, []
        for choice in choices:
            with OfflineProject(settings.changed(choice), target, encoders=encoders) as trial:
                trial.add(learnt[:size])
                trial.fit()
                score_round(trial, tested, replay := Replay(), ())
            scores.append((total(replay.combined).score, choice))
            advance(1)
        scores.sort(key=lambda one: -one[0])
        yield size, scores
        choices = [choice for _, choice in scores[: (len(scores) + 1) // 2]]
    project.save_plan(choices[0])
