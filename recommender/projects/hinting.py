"""Reads and changes a project's hints for its labels."""

from collections.abc import Mapping
from typing import Any

from recommender.config import Hint
from recommender.errors import ConfigError, shorten
from recommender.projects.context import Context
from recommender.projects.planning import save_plan
from recommender.store.targets import labels_in_use
from recommender.tasks.hints import Hints
from recommender.tasks.kinds import task_for


def hints_by_label(project: Context) -> dict[str, Hint]:
    """Return the hint in force for each label that is listed, or that people have used where none are."""
    found: dict[str, Hint] = {}
    for target in (one for one in project.targets() if one.free_text != "always" and task_for(one).takes_hints):
        hints = Hints(project.settings.hints, target, examples_are_terms=False)
        values = [one.value for one in target.labels] if target.labels else labels_in_use(project.log, target.name)
        found |= {value: hints.of(value) for value in values if value not in target.renames}
    return found


def save_hint(project: Context, label: str, hint: Mapping[str, Any]) -> None:
    if label not in (labels := hints_by_label(project)):
        raise ConfigError(f"The project has no such label. It has {shorten(', '.join(labels), 300) or 'none yet'}.")
    save_plan(project, {"hints": {**project.log.plan.get("hints", {}), label: hint}})
    project.fit_later()
