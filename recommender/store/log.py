"""The label log: the truth from which everything learnt can be rebuilt."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Column, Connection, Row, delete, select, update

from recommender.documents import Entry
from recommender.store.database import Database, in_parts, upsert
from recommender.store.schema import deleted_documents, entries, logs, served

Platform = Literal["label-studio", "inception", "python"]

_ENTRY = TypeAdapter(Entry)
# The stamp of a deleted entry: no later message can outdate it.
_FOREVER = 2**63 - 1


@dataclass(frozen=True)
class Endpoint:
    """What a pasted URL stands for."""

    workspace: str
    recommender: str
    platform: Platform


@dataclass(frozen=True)
class Change:
    """`entry` is None where it was deleted or retired."""

    key: str
    position: int
    entry: Entry | None


@dataclass(frozen=True)
class Log:
    """The entries of one project; in INCEpTION, of one annotator on one feature. Methods that write commit."""

    database: Database
    id: int
    endpoint: Endpoint
    project: str
    feature: str
    annotator: str
    uid: str

    @classmethod
    def of(cls, database: Database, row: Row[Any]) -> "Log":
        endpoint = Endpoint(row.workspace, row.recommender, row.platform)
        return cls(database, row.id, endpoint, row.project, row.feature, row.annotator, row.uid)

    @classmethod
    def open(
        cls, database: Database, endpoint: Endpoint, project: str, feature: str = "", annotator: str = ""
    ) -> "Log":
        key = asdict(endpoint) | {"project": project, "feature": feature, "annotator": annotator}
        query = select(logs).filter_by(**key)
        with database.reading() as connection:
            found = connection.execute(query).first()
        if found is None:
            with database.writing() as connection:
                upsert(connection, logs, [key | {"uid": secrets.token_hex(3), "position": 0, "fits": 0}], replace=False)
                found = connection.execute(query).one()
        return cls.of(database, found)

    def version(self) -> str:
        """Changes whenever a suggestion might, and never comes back."""
        with self.database.reading() as connection:
            return version_of(connection.execute(select(logs).filter_by(id=self.id)).one())

    def record(self, offered: Sequence[Entry], *, only_newer: bool = False) -> bool:
        """Add or replace entries, except those deleted or outdated since they were sent. True if anything changed.

        With `only_newer`, an entry must have a later stamp than the one that it replaces.
        """
        if not offered:
            return False
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in offered])
            gone = writer.deleted_among([entry.document.key for entry in offered])
            for entry in sorted(offered, key=lambda entry: entry.stamp):
                old = held.get(entry.key)
                if entry.document.key not in gone and (old is None or entry.stamp >= old.stamp + only_newer):
                    writer.put(entry, old)
        return writer.changed

    def synchronise(self, keys: Collection[str], parsed: Sequence[Entry], fingerprints: Mapping[str, str]) -> bool:
        """Make the log equal a platform's full list, whatever the stamps say. True if anything changed.

        `keys` names every entry of that list, and `parsed` holds those whose fingerprint is not the stored one. Other
        entries are retired; they return if they are sent again.
        """
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in parsed])
            for entry in parsed:
                writer.put(entry, held.get(entry.key), fingerprints[entry.key])
            live = select(entries.c.key, entries.c.document, entries.c.stamp).filter_by(log_id=self.id)
            for row in writer.connection.execute(live.where(entries.c.body.is_not(None))).all():
                if row.key not in keys:
                    # The stamp moves on, so that `record` does not bring back the very state that was retired.
                    writer.bury(row.key, row.document, row.stamp + 1)
        return writer.changed

    def delete_entries(self, keys: Sequence[str]) -> bool:
        """Delete for good, even an entry that has not arrived yet."""
        with self.changing() as writer:
            for key in keys:
                writer.bury(key, "", _FOREVER)
        return writer.changed

    def delete_documents(self, documents: Sequence[str]) -> bool:
        """Delete for good every entry on these documents, even one that has not arrived yet."""
        with self.changing() as writer:
            rows = [{"log_id": self.id, "document": document} for document in documents]
            upsert(writer.connection, deleted_documents, rows, replace=False)
            for key in writer.held(entries.c.document, documents):
                writer.bury(key, "", _FOREVER)
            for part in in_parts(documents):
                writer.connection.execute(delete(served).filter_by(log_id=self.id).where(served.c.document.in_(part)))
        return writer.changed

    def fingerprints(self) -> dict[str, str | None]:
        with self.database.reading() as connection:
            rows = connection.execute(select(entries.c.key, entries.c.fingerprint).filter_by(log_id=self.id))
            return {row.key: row.fingerprint for row in rows}

    def annotated_among(self, documents: Sequence[str]) -> set[str]:
        """The documents on which the log holds a mark."""
        query = select(entries.c.document).filter_by(log_id=self.id).where(entries.c.body.is_not(None))
        with self.database.reading() as connection:
            parts = (query.where(entries.c.document.in_(part)) for part in in_parts(documents))
            return {document for part in parts for document in connection.scalars(part)}

    def changes(self, *, after: int) -> Iterator[Change]:
        """The latest state of every entry changed after a position, in the order of the changes."""
        query = select(entries).filter_by(log_id=self.id).where(entries.c.position > after)
        with self.database.reading() as connection:
            for row in connection.execute(query.order_by(entries.c.position)):
                yield Change(row.key, row.position, _read(row))

    @contextmanager
    def changing(self) -> Iterator["Writer"]:
        """A transaction that holds this log's row, so that positions become visible in their order."""
        with self.database.writing() as connection:
            position = connection.execute(select(logs.c.position).filter_by(id=self.id).with_for_update()).scalar_one()
            writer = Writer(connection, self.id, position)
            yield writer
            upsert(connection, entries, list(writer.rows.values()))
            if writer.changed:
                connection.execute(update(logs).filter_by(id=self.id).values(position=writer.position))


class Writer:
    """Collects one transaction's changes to a log."""

    def __init__(self, connection: Connection, log_id: int, position: int) -> None:
        self.connection, self.position, self.changed = connection, position, False
        self.rows: dict[str, dict[str, Any]] = {}
        self._log_id = log_id

    def advance(self) -> int:
        self.position, self.changed = self.position + 1, True
        return self.position

    def held(self, column: Column[str], values: Sequence[str]) -> dict[str, Row[Any]]:
        parts = (select(entries).filter_by(log_id=self._log_id).where(column.in_(part)) for part in in_parts(values))
        return {row.key: row for part in parts for row in self.connection.execute(part)}

    def deleted_among(self, documents: Sequence[str]) -> set[str]:
        query = select(deleted_documents.c.document).filter_by(log_id=self._log_id)
        parts = (query.where(deleted_documents.c.document.in_(part)) for part in in_parts(documents))
        return {document for part in parts for document in self.connection.scalars(part)}

    def put(self, entry: Entry, old: Row[Any] | None, fingerprint: str | None = None) -> None:
        """An entry without marks teaches nothing, so only its key and stamp are kept."""
        before = _read(old) if old else None
        if before == (entry if entry.marks else None):
            if old and (entry.stamp != old.stamp or fingerprint):
                self.rows[entry.key] = old._asdict() | {"stamp": entry.stamp, "fingerprint": fingerprint}
            return
        # A mark that is sent again keeps its age. Otherwise any edit in a document would make all its old decisions
        # newer than the corrections made elsewhere since.
        orders = {mark: mark.order for mark in before.marks} if before else {}
        now = (entry.stamp, self.advance())
        marks = tuple(replace(mark, order=orders.get(mark, now)) for mark in entry.marks)
        body = _ENTRY.dump_json(replace(entry, marks=marks)) if marks else None
        self._write(entry.key, entry.document.key, entry.stamp, fingerprint, body)

    def bury(self, key: str, document: str, stamp: int) -> None:
        self.advance()
        self._write(key, document, stamp, None, None)

    def _write(self, key: str, document: str, stamp: int, fingerprint: str | None, body: bytes | None) -> None:
        place = {"log_id": self._log_id, "key": key, "document": document, "position": self.position}
        self.rows[key] = place | {"stamp": stamp, "fingerprint": fingerprint, "body": body}


def version_of(row: Row[Any]) -> str:
    return f"araida-{row.uid}-{row.position}.{row.fits}"


def _read(row: Row[Any]) -> Entry | None:
    return None if row.body is None else _parse(row.body)


@lru_cache(maxsize=8)
def _parse(body: bytes) -> Entry:
    """One edit reads a long document three times: to compare, to learn, and to compare again."""
    return _ENTRY.validate_json(body)
