"""Changes a project's plan: its experts, its budget and its audit."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from recommender.config import Plan, Settings
from recommender.errors import ConfigError, describe
from recommender.projects.context import Context
from recommender.store.audits import save_rate, start_new_draw

# As a change, this gives a key the recommender's setting again.
UNSET = object()


def current_plan(project: Context) -> dict[str, Any]:
    """Return each key of the plan with the value that is in force."""
    return {key: getattr(project.settings, key) for key in Plan.model_fields} | {"audit_share": project.auditor.share()}


def checked_plan(project: Context, changes: Mapping[str, Any], *, new_audit: bool = False) -> dict[str, Any]:
    """Return the plan with some changes, or raise an error if they cannot be made. None leaves a key as it is."""
    given = {key: value for key, value in changes.items() if value is not None}
    plan = {key: value for key, value in {**project.log.plan, **given}.items() if value is not UNSET}
    try:
        Settings.model_validate(plan)
    except ValidationError as error:
        raise ConfigError(describe(error, values=True)) from error
    # Releasing audits at will would let people pick the ones that stay.
    rate = project.auditor.current_draw().rate
    if given.get("audit_share", rate) < rate * (1 - 1e-5) and not new_audit:
        raise ConfigError(
            f"The audit has been drawn at a share of {rate:.3g}. "
            "To lower that, draw it afresh, as `plan --new-audit` does."
        )
    return plan


def save_plan(project: Context, changes: Mapping[str, Any], *, new_audit: bool = False) -> None:
    """Store changes to the plan, and draw the audit that it asks for. With `new_audit`, the draw is a fresh one."""
    plan, rate = checked_plan(project, changes, new_audit=new_audit), project.auditor.current_draw().rate
    if rate:
        # Until now, the rate may have come from the settings.
        save_rate(project.log, rate)
    if plan != project.log.plan:
        project.log = project.log.set(plan=plan)
    if new_audit:
        start_new_draw(project.log)
    project.auditor.draw(is_ordered=changes.get("audit_share") is not None)
