"""Changes a project's plan."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from recommender.config import Settings
from recommender.connect.link import usual_audit_share
from recommender.errors import ConfigError, describe
from recommender.service.engine import Engine
from recommender.store.log import Log


def change_plan(engine: Engine, log: Log, changes: Mapping[str, Any]) -> Log:
    """A change of None leaves its key as it is."""
    plan, before = (
        {**log.plan, **{key: value for key, value in changes.items() if value is not None}},
        engine.settings_of(log),
    )
    try:
        Settings.model_validate(plan)
    except ValidationError as error:
        raise ConfigError(describe(error, values=True)) from error
    # The bound takes every open document to have had the stated chance of being audited.
    if plan.get("audit_share", before.audit_share) < before.audit_share and engine.pool_of(log).counts().audit:
        raise ConfigError(f"The audit has been drawn at a share of {before.audit_share}, which can now only rise.")
    if plan != log.plan:
        log = log.set(plan=plan)
    engine.pool_of(log).widen_audit()
    return log


def plan_audit(engine: Engine, log: Log) -> Log:
    """A connected project has an audit, unless it has been told otherwise."""
    settings, counts = engine.settings_of(log), engine.pool_of(log).counts()
    if "audit_share" in log.plan or "audit_share" in settings.model_fields_set:
        return change_plan(engine, log, {})
    budget = settings.budget_for(counts.documents, 1)
    return change_plan(
        engine, log, {"audit_share": usual_audit_share(counts.documents - counts.labelled, budget) or None}
    )
