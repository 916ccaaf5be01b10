"""Forgetting on request. It sticks, although the platform still has the labels and sends them again."""

from dataclasses import replace

from sqlalchemy import delete, true, update

from recommender.documents import Span
from recommender.store.log import Log
from recommender.store.schema import documents, entries, guesses, logs, notes, served, snapshots
from recommender.store.writer import FOREVER, entry_in, mark_name


def forget_label(log: Log, key: str, span: Span | None = None) -> bool:
    """An entry, or with a `span` only its marks there. False if there is no such entry."""
    with log.changing() as writer:
        old = writer.held(entries.c.key, [key]).get(key)
        if not old or not (entry := entry_in(old)):
            return False
        if span:
            writer.leave_tombstones("mark", [mark_name(key, span)])
            kept = tuple(mark for mark in entry.marks if mark.span != span)
            writer.put(replace(entry, marks=kept, stamp=old.stamp), old, old.fingerprint)
        else:
            writer.bury(key, FOREVER, old.author)
    return True


def forget_annotator(log: Log, author: str) -> int:
    """All that they have labelled so far. Returns the number of entries."""
    with log.changing() as writer:
        writer.leave_tombstones("author", [author])
        for row in (rows := writer.live(entries.c.author == author)):
            writer.bury(row.key, FOREVER, author)
        for table in (snapshots, served, guesses):
            writer.connection.execute(delete(table).filter_by(log_id=log.id, view=author))
    return len(rows)


def forget_project(log: Log) -> None:
    """Its labels, texts, fits and its link to the platform. New annotations start it anew."""
    kept = {key: value for key, value in log.plan.items() if key == "machine_users"}
    with log.changing() as writer:
        writer.leave_tombstones("project", [""])
        for row in writer.live(true()):
            writer.bury(row.key, FOREVER, row.author)
        for table in (snapshots, served, guesses, documents, notes):
            writer.connection.execute(delete(table).filter_by(log_id=log.id))
        writer.connection.execute(update(logs).filter_by(id=log.id).values(link=None, plan=kept))
