"""Changes a project's plan, and fills its queue for the first time."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from recommender.config import Settings
from recommender.connect.progress import Progress
from recommender.errors import ConfigError, describe
from recommender.service.engine import Engine
from recommender.service.queue import refill
from recommender.store.log import Log

# Some hundreds of audits bound an error of 5%.
_USUAL_AUDITS, _LARGEST_USUAL_SHARE = 400, 0.1


def change_plan(engine: Engine, log: Log, changes: Mapping[str, Any]) -> Log:
    """A change of None leaves its key as it is."""
    plan = {**log.plan, **{key: value for key, value in changes.items() if value is not None}}
    before = engine.settings_of(log)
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
    audits = min(_USUAL_AUDITS, settings.budget_for(counts.documents, 1) / 4)
    share = min(audits / max(counts.documents - counts.labelled, 1), _LARGEST_USUAL_SHARE)
    return change_plan(engine, log, {"audit_share": round(share, 4) or None})


def learn_and_refill(engine: Engine, log: Log, progress: Progress) -> int:
    """Returns how many documents joined the queue."""
    with progress("Learning", 0):
        engine.learn_now(log)
    with progress("Ranking", engine.pool_of(log).counts().documents) as advance:
        return refill(engine, log, advance)
