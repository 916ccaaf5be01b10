"""The label log: the truth from which everything learnt can be rebuilt."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, Select, delete, exists, func, select, true, update

from recommender import limits
from recommender.documents import Entry
from recommender.errors import LimitError
from recommender.store.database import Database, in_parts, now, upsert
from recommender.store.schema import documents, entries, logs, notes, served
from recommender.store.writer import FOREVER, REVIEW_NOTE, Writer, entry_in

Platform = Literal["label-studio", "inception", "python"]

# The authors whose entries every annotator's learner sees. The second is INCEpTION's own name.
IMPORTED, CURATOR = "imported file", "CURATION_USER"


@dataclass(frozen=True)
class Endpoint:
    """What a pasted URL stands for."""

    workspace: str
    recommender: str
    platform: Platform


@dataclass(frozen=True)
class Change:
    """`entry` is None where it was deleted or retired. An entry on a document of the `audit` must not be learnt."""

    key: str
    position: int
    entry: Entry | None
    finished: bool
    audit: bool


@dataclass(frozen=True)
class Log:
    """The entries of one project; in INCEpTION, on one feature. Methods that write commit.

    A `view` narrows what is read to one annotator's entries and the common ones. `plan` and `is_linked` are as they
    were when it was opened.
    """

    database: Database
    id: int
    endpoint: Endpoint
    project: str
    feature: str
    uid: str
    plan: Mapping[str, Any] = field(compare=False)
    is_linked: bool = field(compare=False)
    view: str = ""

    @classmethod
    def of(cls, database: Database, row: Row[Any]) -> Log:
        endpoint = Endpoint(row.workspace, row.recommender, row.platform)
        return cls(database, row.id, endpoint, row.project, row.feature, row.uid, row.plan, row.link is not None)

    @classmethod
    def open(cls, database: Database, endpoint: Endpoint, project: str, feature: str = "") -> Log:
        key = asdict(endpoint) | {"project": project, "feature": feature}
        query = select(logs).filter_by(**key)
        with database.reading() as connection:
            found = connection.execute(query).first()
        if found is None:
            with database.writing() as connection:
                held = connection.execute(select(func.count()).where(logs.c.workspace == endpoint.workspace))
                if held.scalar_one() >= limits.PROJECTS:
                    raise LimitError(f"The workspace is at its limit of {limits.PROJECTS:,} projects. Use another.")
                fresh = {"uid": secrets.token_hex(3), "position": 0, "fits": 0, "changed_at": now(), "plan": {}}
                upsert(connection, logs, [key | fresh], replace=False)
                found = connection.execute(query).one()
        return cls.of(database, found)

    def seen_by(self, annotator: str) -> Log:
        return replace(self, view=annotator)

    def row(self) -> Row[Any]:
        with self.database.reading() as connection:
            return connection.execute(select(logs).where(logs.c.id == self.id)).one()

    def reopened(self) -> Log:
        return Log.of(self.database, self.row()).seen_by(self.view)

    def set(self, **values: Any) -> Log:
        """Change columns of the log's own row."""
        with self.database.writing() as connection:
            connection.execute(update(logs).filter_by(id=self.id).values(**values, fits=logs.c.fits + 1))
        return self.reopened()

    def version(self) -> str:
        """Changes whenever a suggestion might, and never comes back."""
        return version_of(self.row())

    def record(self, offered: Sequence[Entry], *, only_newer: bool = False) -> bool:
        """Add or replace entries, except those deleted or outdated since they were sent. True if anything changed.

        With `only_newer`, an entry must have a later stamp than the one that it replaces.
        """
        if not offered:
            return False
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in offered])
            for entry in writer.admitted(sorted(offered, key=lambda entry: entry.stamp)):
                old = held.get(entry.key)
                if old is None or entry.stamp > old.stamp or (entry.stamp == old.stamp and not only_newer):
                    writer.put(entry, old)
        return writer.changed

    def synchronise(
        self, author: str, sent: Mapping[str, str], parsed: Sequence[Entry], *, keep_finished: bool = False
    ) -> bool:
        """Make an author's entries equal a platform's full list, whatever the stamps say. True if anything changed.

        `sent` has the fingerprint of every entry of that list, and `parsed` holds those whose fingerprint is not the
        stored one. Other entries are retired; they return if they are sent again. A list that
        leaves out documents without marks must `keep_finished` ones, which say that there is nothing in them.
        """
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in parsed])
            for entry in writer.admitted(parsed):
                writer.put(entry, held.get(entry.key), sent[entry.key])
            for row in writer.live(entries.c.author == author):
                if row.key not in sent and not (keep_finished and row.finished):
                    # The stamp moves on, so that `record` does not bring back the very state that was retired.
                    writer.bury(row.key, row.stamp + 1, row.author)
        return writer.changed

    def mark_finished(self, keys: Collection[str]) -> None:
        """These entries, and no others, are complete. INCEpTION tells that only over its API."""
        with self.changing() as writer:
            for row in writer.live(entries.c.author != IMPORTED):
                if row.finished != (row.key in keys):
                    values = {"finished": not row.finished, "position": writer.advance()}
                    writer.connection.execute(update(entries).filter_by(log_id=self.id, key=row.key).values(values))

    def delete_entries(self, keys: Sequence[str]) -> bool:
        """Delete for good, even an entry that has not arrived yet."""
        with self.changing() as writer:
            held = writer.held(entries.c.key, keys)
            for key in keys:
                writer.bury(key, FOREVER, held[key].author if key in held else "")
        return writer.changed

    def delete_documents(self, keys: Sequence[str]) -> bool:
        """Delete for good every entry on these documents, even one that has not arrived yet."""
        with self.changing() as writer:
            writer.leave_tombstones("document", keys)
            for row in writer.held(entries.c.document, keys).values():
                writer.bury(row.key, FOREVER, row.author)
            for part in in_parts(keys):
                for table, column in ((served, served.c.document), (documents, documents.c.key)):
                    writer.connection.execute(delete(table).filter_by(log_id=self.id).where(column.in_(part)))
        return writer.changed

    def fingerprints(self, author: str) -> dict[str, str | None]:
        query = select(entries.c.key, entries.c.fingerprint).filter_by(log_id=self.id, author=author)
        with self.database.reading() as connection:
            return {row.key: row.fingerprint for row in connection.execute(query)}

    def changes(self, *, after: int = 0, documents_among: Sequence[str] | None = None) -> Iterator[Change]:
        """The latest state of every entry changed after a position, in the order of the changes."""
        in_audit = exists().where(
            documents.c.log_id == self.id, documents.c.key == entries.c.document, documents.c.audit
        )
        query: Select[Any] = select(entries, in_audit.label("audit")).where(entries.c.log_id == self.id, self._visible)
        query = query.where(entries.c.position > after).order_by(entries.c.position)
        parts = (
            [query]
            if documents_among is None
            else [query.where(entries.c.document.in_(p)) for p in in_parts(documents_among)]
        )
        with self.database.reading() as connection:
            for row in (row for part in parts for row in connection.execute(part)):
                yield Change(row.key, row.position, entry_in(row), row.finished, row.audit)

    @property
    def _visible(self) -> ColumnElement[bool]:
        return entries.c.author.in_([self.view, IMPORTED, CURATOR]) if self.view else true()

    @contextmanager
    def changing(self) -> Iterator[Writer]:
        """A transaction that holds this log's row, so that positions become visible in their order."""
        with self.database.writing() as connection:
            position = connection.execute(select(logs.c.position).filter_by(id=self.id).with_for_update()).scalar_one()
            writer = Writer(connection, self.id, position, finished=self.endpoint.platform != "inception")
            yield writer
            upsert(connection, entries, list(writer.rows.values()))
            if writer.has_deleted:
                connection.execute(delete(notes).filter_by(log_id=self.id, name=REVIEW_NOTE))
            if writer.changed:
                connection.execute(
                    update(logs).filter_by(id=self.id).values(position=writer.position, changed_at=now())
                )


def version_of(row: Row[Any]) -> str:
    return f"araida-{row.uid}-{row.position}.{row.fits}"
