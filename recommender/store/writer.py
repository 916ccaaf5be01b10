"""One transaction's changes to a log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, Row, select, update

from recommender.domain.documents import Entry
from recommender.store.database import in_parts, now, upsert
from recommender.store.forgotten import FORGOTTEN, Forgotten, Place, forgetting, still_forgotten, without
from recommender.store.schema import entries, tombstones

ENTRY = TypeAdapter(Entry)
# The stamp of a deleted entry: no later message can be newer.
FOREVER = 2**63 - 1
# These notes quote texts, so they go with anything that is deleted.
QUOTING_NOTES = REVIEW_NOTE, PREVIEW_NOTE = "report", "preview"

Tombstone = Literal["document", "audit", "author", "project"]


class LogWriter:
    """Collects one transaction's changes.

    `finished` is what a new entry is taken for. `feature` is the only target of an INCEpTION log.
    """

    def __init__(self, connection: Connection, log_id: int, position: int, *, finished: bool, feature: str) -> None:
        self.connection, self.position = connection, position
        self.changed = self.has_deleted = False
        self.rows: dict[str, dict[str, Any]] = {}
        self._log_id, self._finished, self._feature = log_id, finished, feature

    def advance(self) -> int:
        self.position, self.changed = self.position + 1, True
        return self.position

    def held(self, column: Column[str], values: Sequence[str]) -> dict[str, Row[Any]]:
        parts = (select(entries).filter_by(log_id=self._log_id).where(column.in_(part)) for part in in_parts(values))
        return {row.key: row for part in parts for row in self.connection.execute(part)}

    def live(self, condition: ColumnElement[bool]) -> Sequence[Any]:
        """Return the rows that hold marks, without their bodies."""
        query = select(*(column for column in entries.c if column is not entries.c.body))
        return self.connection.execute(
            query.filter_by(log_id=self._log_id).where(entries.c.body.is_not(None), condition)
        ).all()

    def drop_requests(self, condition: ColumnElement[bool]) -> None:
        dropped = update(entries).filter_by(log_id=self._log_id).where(condition)
        self.connection.execute(dropped.values(asked_by=None, asked_at=None))

    def leave_tombstones(self, kind: Tombstone, names: Sequence[str]) -> None:
        self.has_deleted = True
        upsert(
            self.connection,
            tombstones,
            [{"log_id": self._log_id, "kind": kind, "name": n, "stamp": now()} for n in names],
        )

    def admitted(self, offered: Sequence[Entry]) -> Iterator[Entry]:
        """Yield the entries that no tombstone covers."""
        query, stones = select(tombstones).filter_by(log_id=self._log_id), dict[tuple[str, str], int]()
        for part in in_parts([entry.document.key for entry in offered]):
            rows = self.connection.execute(
                query.where(tombstones.c.kind.in_(["author", "project"]) | tombstones.c.name.in_(part))
            )
            stones |= {(row.kind, row.name): row.stamp for row in rows}
        for entry in offered:
            forgotten = max(stones.get(("author", entry.author), 0), stones.get(("project", ""), 0))
            if ("document", entry.document.key) not in stones and not 0 < entry.stamp <= forgotten:
                yield entry

    def put(
        self,
        entry: Entry,
        old: Row[Any] | None,
        fingerprint: str | None = None,
        *,
        anew: bool = False,
        finished: bool | None = None,
    ) -> None:
        """Replace `old` by an entry, less what is forgotten. With `anew`, nothing stays forgotten.

        Unless `finished` is given, the entry is as complete as the old one.
        """
        if not old or old.stamp != FOREVER:
            self._put(
                entry, old, fingerprint, still_forgotten(entry, forgotten_in(old)) if old and not anew else [], finished
            )

    def forget(self, old: Row[Any], places: Sequence[Place]) -> None:
        if entry := entry_in(old):
            self.has_deleted, earlier = True, forgotten_in(old)
            known = {one.place for one in earlier}
            forgotten = [
                *earlier,
                *forgetting(replace(entry, stamp=old.stamp), (one for one in places if one not in known)),
            ]
            held = replace(entry, stamp=old.stamp, asker=old.asked_by, seconds=old.seconds)
            self._put(held, old, old.fingerprint, forgotten)

    def _put(
        self,
        entry: Entry,
        old: Row[Any] | None,
        fingerprint: str | None,
        forgotten: Sequence[Forgotten],
        finished: bool | None = None,
    ) -> None:
        """Store an entry. One without marks teaches nothing, so only its key and stamp are kept."""
        entry, before = without(entry, forgotten), entry_in(old) if old else None
        marks = entry.marks
        if forgotten and self._feature and not any(mark.target == self._feature for mark in marks):
            # The spans that forgotten relations joined teach nothing.
            marks = ()
        if (
            before
            and not forgotten
            and finished is None
            and old
            and old.finished
            and not self._finished
            and not marks
            and not any(m.span for m in before.marks)
        ):
            # Still empty, and known over the API to be finished.
            return
        row = {"log_id": self._log_id, "key": entry.key, "document": entry.document.key, "author": entry.author}
        was_finished = old.finished if old else self._finished
        row |= {
            "stamp": entry.stamp,
            "fingerprint": fingerprint,
            "finished": was_finished if finished is None else finished,
            "asked_by": entry.asker,
            "asked_at": _asked_at(entry, old),
            "seconds": entry.seconds,
        }
        row["forgotten"] = FORGOTTEN.dump_json(tuple(forgotten)) if forgotten else None
        is_same = row["forgotten"] == (old.forgotten if old else None) and row["finished"] == was_finished
        if before == (entry if marks else None) and is_same:
            if not old or fingerprint or any(row[name] != getattr(old, name) for name in ("stamp", "seconds")):
                self.rows[entry.key] = row | {"position": old.position if old else 0, "body": old.body if old else None}
            return
        # A mark that is sent again keeps its age. Otherwise any edit in a document would make all its old decisions
        # newer than the corrections made elsewhere since.
        orders, order = {mark: mark.order for mark in before.marks} if before else {}, (entry.stamp, self.advance())
        marks = tuple(replace(mark, order=orders.get(mark, order)) for mark in marks)
        body = body_of(replace(entry, marks=marks)) if marks else None
        self.rows[entry.key] = row | {"position": self.position, "body": body}

    def bury(self, key: str, stamp: int, author: str, forgotten: bytes | None = None) -> None:
        self.has_deleted = True
        row = {"log_id": self._log_id, "key": key, "document": "", "author": author, "finished": self._finished}
        self.rows[key] = row | {
            "position": self.advance(),
            "stamp": stamp,
            "forgotten": forgotten,
            **dict.fromkeys(("fingerprint", "body", "asked_by", "asked_at", "seconds")),
        }


def _asked_at(entry: Entry, old: Row[Any] | None) -> int | None:
    """Return since when an entry has asked for an expert. Saving it again does not ask again."""
    if entry.asker is None:
        return None
    return entry.stamp if old is None or old.asked_at is None else int(old.asked_at)


def body_of(entry: Entry) -> bytes:
    return ENTRY.dump_json(entry, exclude={"asker", "seconds"})


def entry_in(row: Row[Any]) -> Entry | None:
    return None if row.body is None else _parse(row.body)


def forgotten_in(row: Row[Any]) -> tuple[Forgotten, ...]:
    return FORGOTTEN.validate_json(row.forgotten) if row.forgotten else ()


@lru_cache(maxsize=8)
def _parse(body: bytes) -> Entry:
    """Parse an entry. The result is cached, because one edit reads a long document three times."""
    return ENTRY.validate_json(body)
