"""Draws a project's audit, and keeps it a fair sample within the budget as documents arrive.

The error bound needs every open document to have had the same chance, the audit's rate. When a project grows, the rate
falls for old and new documents alike, and audits that nobody has touched are released if their lot now lies above it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from recommender.config import Settings
from recommender.store.audits import Draw, draw_of, save_rate
from recommender.store.pool import DocumentState, Pool

# Some hundreds of audits bound an error of 5%.
_USUAL_AUDITS, _LARGEST_USUAL_RATE = 400, 0.1


class Auditor:
    """Draws the audit among the documents of one pool."""

    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._log, self._settings = pool, pool.log, settings

    @property
    def is_on(self) -> bool:
        """Whether the project has an audit. A connected project has one unless its plan says otherwise."""
        return bool(self._settings.audit_share) if _has_share(self._settings) else self._log.is_connected

    def current_draw(self) -> Draw:
        return draw_of(self._log, self._settings.audit_share)

    def share(self) -> float:
        """Return the share at which the audit was drawn. Before the first draw, return the share that is set."""
        return self.current_draw().rate or self._settings.audit_share

    def draw_new(self, keys: Sequence[str]) -> None:
        """Decide for newly registered documents whether they join the audit."""
        share = self._settings.audit_share
        if share and not self._settings.budget and (draw := self.current_draw()).rate == share:
            # The rate stays, so the other documents need not be looked at.
            self._pool.set_audit({key: draw.includes(key) for key in keys})
        elif self.is_on:
            self.draw()

    def draw(self, *, is_ordered: bool = False) -> Draw:
        """Decide for each unlabelled document whether it joins the audit, as far as the budget allows.

        `is_ordered` says that a lead has just set the share. It then applies to today's documents whatever the budget.
        """
        settings, pool, log = self._settings, self._pool, self._log
        with log.database.waiting_for(f"audit {log.id}"):
            draw, states = self.current_draw(), list(pool.states().values())
            # People flag the hardest items, so an audit that has been flagged is never released.
            free = [one for one in states if not one.labelled and not (one.audit and one.flag == "person")]
            if not draw.rate:
                # What is left of an earlier draw takes no room from the new one.
                pool.release_audits([one.key for one in free if one.audit])
                free = [replace(one, audit=False) for one in free]
                states = list(({one.key: one for one in (*states, *free)}).values())
            if is_ordered:
                rate: float | None = settings.audit_share
            else:
                rate = _new_rate(settings, draw, states, free) if self.is_on else None
            if rate is None:
                free = [one for one in free if one.had_draw]
            else:
                save_rate(log, (draw := replace(draw, rate=rate)).rate)
            outcomes = ((one, draw.includes(one.key)) for one in free)
            pool.set_audit({one.key: drawn for one, drawn in outcomes if drawn != one.audit or not one.had_draw})
        return draw


def _has_share(settings: Settings) -> bool:
    return "audit_share" in settings.model_fields_set


def _new_rate(
    settings: Settings, draw: Draw, states: Sequence[DocumentState], free: Sequence[DocumentState]
) -> float | None:
    """Return the rate that takes in the documents without a draw, or None if they must wait or nothing changes."""
    old, new = sum(one.had_draw for one in states), sum(not one.had_draw for one in free)
    budget = settings.budget_for(len(states), 1)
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
        max(budget - sum(one.audit or bool(one.flag) for one in states), 0),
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
