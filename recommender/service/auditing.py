"""Draws a project's audit, and keeps it a fair sample within the budget as documents arrive.

The error bound needs every open document to have had the same chance, the audit's rate. When a project grows, the rate
falls for old and new documents alike, and audits that nobody has touched are released if their lot now lies above it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from recommender.config import Settings
from recommender.documents import Entry
from recommender.service.engine import Engine
from recommender.store.audits import Draw, draw_of, save_rate
from recommender.store.log import Log
from recommender.store.pool import Standing

# Some hundreds of audits bound an error of 5%.
_USUAL_AUDITS, _LARGEST_USUAL_RATE = 400, 0.1


def has_audit(engine: Engine, log: Log) -> bool:
    """A connected project has one, unless it has been told otherwise."""
    settings = engine.settings_of(log)
    return bool(settings.audit_share) if _has_share(settings) else log.is_linked


def current_draw(engine: Engine, log: Log) -> Draw:
    return draw_of(log, engine.settings_of(log).audit_share)


def audit_share_of(engine: Engine, log: Log) -> float:
    """The rate of the audit, or before the first draw the share that is set."""
    return current_draw(engine, log).rate or engine.settings_of(log).audit_share


def register(engine: Engine, log: Log, items: Sequence[Entry]) -> dict[str, Standing]:
    """Add documents to the pool, and draw the new ones. Call it after learning any labels that they arrive with."""
    settings, pool = engine.settings_of(log), engine.pool_of(log)

    def draw_new(keys: Sequence[str]) -> None:
        if (
            settings.budget
            or not settings.audit_share
            or (draw := current_draw(engine, log)).rate != settings.audit_share
        ):
            draw_audit(engine, log)
        else:
            # The rate stays, so the other documents need not be looked at.
            pool.set_audit({key: draw.includes(key) for key in keys})

    return pool.register(items, draw_new if has_audit(engine, log) else None)


def draw_audit(engine: Engine, log: Log, *, is_ordered: bool = False) -> Draw:
    """Give the unlabelled documents their draw, as far as the budget allows.

    A share that a lead has just given `is_ordered`, and applies to the documents of today whatever the budget.
    """
    settings, pool = engine.settings_of(log), engine.pool_of(log)
    with log.database.waiting_for(f"audit {log.id}"):
        draw, standings = current_draw(engine, log), list(pool.standings().values())
        # People flag the hardest items, so an audit that has been flagged is never released.
        free = [one for one in standings if not one.labelled and not (one.audit and one.flag == "person")]
        if not draw.rate:
            # What is left of an earlier draw takes no room from the new one.
            pool.release_audits([one.key for one in free if one.audit])
            free = [replace(one, audit=False) for one in free]
            standings = list(({one.key: one for one in (*standings, *free)}).values())
        if is_ordered:
            rate: float | None = settings.audit_share
        else:
            rate = _new_rate(settings, draw, standings, free) if has_audit(engine, log) else None
        if rate is None:
            free = [one for one in free if one.had_draw]
        else:
            save_rate(log, (draw := replace(draw, rate=rate)).rate)
        outcomes = ((one, draw.includes(one.key)) for one in free)
        pool.set_audit({one.key: drawn for one, drawn in outcomes if drawn != one.audit or not one.had_draw})
    return draw


def _has_share(settings: Settings) -> bool:
    return "audit_share" in settings.model_fields_set


def _new_rate(settings: Settings, draw: Draw, standings: Sequence[Standing], free: Sequence[Standing]) -> float | None:
    """The rate that takes in the documents which have had no draw. None if they must wait, or nothing is to change."""
    old, new = sum(one.had_draw for one in standings), sum(not one.had_draw for one in free)
    budget = settings.budget_for(len(standings), 1)
    wanted = settings.audit_share
    if not _has_share(settings):
        wanted = min(_USUAL_AUDITS / max(old + new, 1), budget / 4 / max(old + new, 1), _LARGEST_USUAL_RATE)
        # A round rate is easier to read, and changes less often.
        wanted = float(f"{wanted:.2g}")
    if not settings.budget:
        return wanted if new or _has_share(settings) else None
    if not new:
        return None

    unflagged = [one for one in free if not one.flag]
    held, room = (
        sum(one.audit for one in unflagged),
        max(budget - sum(one.audit or bool(one.flag) for one in standings), 0),
    )
    # Whether the new documents get their draw must not depend on how it would turn out, so this goes by expectation.
    spend = held + max(room - 2 * math.sqrt(room), 0)
    if spend >= held + draw.rate * new:
        affordable = draw.rate + (spend - held - draw.rate * new) / max(len(unflagged) - held, 1)
    else:
        affordable = spend / (new + held / draw.rate)
    # Taking them in must not shrink the audit of the others to less than half.
    if affordable < wanted and not affordable * (old + 2 * new) > draw.rate * old:
        return None
    lots = sorted(draw.lot(one.key) for one in unflagged)
    return min(wanted, affordable, *lots[held + room : held + room + 1])
