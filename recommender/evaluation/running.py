"""Runs `recommender simulate`: one replay of a file, and a second run if there is an expert budget."""

import random
from typing import Literal

from recommender.config import Plan, Settings
from recommender.datasets.dataset import Dataset
from recommender.domain.progress import Progress
from recommender.errors import ConfigError
from recommender.evaluation.report import Report
from recommender.evaluation.simulation import careless, replay, spend
from recommender.evaluation.usual import usual_backend
from recommender.projects.offline import OfflineProject

_ROUNDS, _LARGEST_ROUND = 20, 50


def simulate(
    dataset: Dataset,
    settings: Settings,
    *,
    items: int | None,
    size: int | None,
    budget: float | None,
    order: Literal["file", "random", "active"],
    noise: float,
    seed: int,
    improve: bool,
    progress: Progress,
) -> Report:
    """Return the report on a file's first `items`. docs/files.md describes the options."""
    entries, annotate, spent = list(dataset.entries[:items]), careless(dataset.target, noise, seed), {}
    size = size or min(max(len(entries) // _ROUNDS, 1), _LARGEST_ROUND)
    if order == "random":
        random.Random(seed).shuffle(entries)
    count = Plan.model_construct(budget=budget).budget_for(len(entries), 0)
    if budget is not None and not 0 < count < len(entries):
        raise ConfigError(
            f"--budget must leave the experts and the machine at least one of the {len(entries):,} items."
        )
    with OfflineProject(settings, dataset.target) as project, progress("Replaying", len(entries)) as advance:
        replayed = replay(
            project, entries, size=size, active=order == "active", improve=improve, annotate=annotate, advance=advance
        )
        how = {"measure": project.task.measure, "round": size, "order": order, "noise": noise, "improve": improve}
        how["writing"] = project.online.writing
    with progress("Replaying the usual backend", 0):
        usual = usual_backend(project.task, [*map(annotate, replayed.entries)], replayed.entries, size)
    if count:
        with OfflineProject(settings, dataset.target) as project, progress("Spending the budget", count) as advance:
            budgets = sorted({max(count * fifth // 5, 1) for fifth in range(1, 6)})
            spent = spend(project, entries, budgets, improve=improve, annotate=annotate, advance=advance)
    return Report(replayed, how, spent, usual)
