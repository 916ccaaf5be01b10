"""Changes a project's plan, and fills its queue for the first time."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from recommender.config import Settings
from recommender.connect.progress import Progress
from recommender.errors import ConfigError, describe
from recommender.service.auditing import current_draw, draw_audit
from recommender.service.engine import Engine
from recommender.service.queue import refill
from recommender.store.audits import save_rate, start_new_draw
from recommender.store.log import Log


def change_plan(engine: Engine, log: Log, changes: Mapping[str, Any], *, new_audit: bool = False) -> Log:
    """A change of None leaves its key as it is. With `new_audit`, the open documents get a fresh draw."""
    given = {key: value for key, value in changes.items() if value is not None}
    plan, rate = {**log.plan, **given}, current_draw(engine, log).rate
    try:
        Settings.model_validate(plan)
    except ValidationError as error:
        raise ConfigError(describe(error, values=True)) from error
    # Releasing audits at will would let people pick the ones that stay.
    is_lower = given.get("audit_share", rate) < rate * (1 - 1e-5)
    if is_lower and not new_audit:
        raise ConfigError(
            f"The audit has been drawn at a share of {rate:.3g}. To lower that, draw a new one with `plan --new-audit`."
        )
    if rate:
        # It may so far have been that of the settings.
        save_rate(log, rate)
    if plan != log.plan:
        log = log.set(plan=plan)
    if new_audit:
        start_new_draw(log)
    draw_audit(engine, log, is_ordered="audit_share" in given)
    return log


def learn_and_refill(engine: Engine, log: Log, progress: Progress) -> int:
    """Returns how many documents joined the queue."""
    with progress("Learning", 0):
        engine.learn_now(log)
    with progress("Ranking", engine.pool_of(log).counts().documents) as advance:
        return refill(engine, log, advance)
