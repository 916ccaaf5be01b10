"""Forgetting on request. It sticks, although the platform sends the labels again. A newer decision is learnt."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, true, update

from recommender.domain.documents import Entry, Span
from recommender.domain.units import Unit
from recommender.store.database import in_parts
from recommender.store.forgotten import Forgotten, Place, place_of
from recommender.store.log import Log
from recommender.store.schema import (
    audits,
    certificates,
    documents,
    entries,
    guesses,
    logs,
    notes,
    served,
    snapshots,
    tombstones,
)
from recommender.store.writer import LogWriter, entry_in


def forget_label(log: Log, key: str, target: str, span: Span | None = None, to: Span | None = None) -> bool:
    """Forget what one entry says for one target at one place. Return False if there is no such entry."""
    with log.changing() as writer:
        old = writer.held(entries.c.key, [key]).get(key)
        if not old or not (entry := entry_in(old)):
            return False
        writer.forget(old, _places_at(entry, target, span, to))
    return True


def forget_entry(log: Log, key: str) -> bool:
    """Forget every label of one entry. Return False if there is no such entry."""
    with log.changing() as writer:
        return bool(_forget_all(writer, entries.c.key == key))


def forget_annotator(log: Log, author: str) -> int:
    """Forget all that they have labelled so far. Return the number of entries."""
    with log.changing() as writer:
        writer.leave_tombstones("author", [author])
        views = [log.seen_by(author, alone=alone).view for alone in (False, True)]
        for table in (snapshots, served, guesses):
            writer.connection.execute(delete(table).filter_by(log_id=log.id).where(table.c.view.in_(views)))
        return _forget_all(writer, entries.c.author == author)


def forget_project(log: Log) -> None:
    """Forget its labels, texts, fits and its link to the platform. New annotations start it anew."""
    kept = {key: value for key, value in log.plan.items() if key == "machine_users"}
    with log.changing() as writer:
        writer.leave_tombstones("project", [""])
        _forget_all(writer, true())
        for table in (snapshots, served, guesses, documents, notes, certificates):
            writer.connection.execute(delete(table).filter_by(log_id=log.id))
        writer.connection.execute(delete(tombstones).filter_by(log_id=log.id, kind="audit"))
        writer.connection.execute(update(audits).filter_by(log_id=log.id).values(rate=0, redraws=audits.c.redraws + 1))
        writer.connection.execute(update(logs).filter_by(id=log.id).values(link=None, plan=kept))


def _forget_all(writer: LogWriter, condition: ColumnElement[bool]) -> int:
    writer.drop_requests(condition)
    keys = [row.key for row in writer.live(condition)]
    for old in (row for part in in_parts(keys) for row in writer.held(entries.c.key, part).values()):
        if entry := entry_in(old):
            writer.forget(old, [*map(place_of, entry.marks)])
    return len(keys)


def _places_at(entry: Entry, target: str, span: Span | None, to: Span | None) -> Sequence[Place]:
    """Return the marks' places that a unit stands for.

    A unit may be one word of a span, a pair, or a whole document.
    """
    own, named = [place_of(mark) for mark in entry.marks if mark.target == target], (target, span, to)
    if named in own and not to:
        return [named]
    unit = Unit("", span=span, to=to)
    return [place for place in own if span is None or Forgotten(*place).covers(unit)] or [named]
