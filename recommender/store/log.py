"""The label log: the truth from which everything learnt can be rebuilt."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, exists, func, select, true, update

from recommender.domain import limits
from recommender.domain.documents import Entry, Mark
from recommender.errors import LimitError
from recommender.store.database import Database, in_parts, now, rows_with, upsert
from recommender.store.forgotten import Forgotten
from recommender.store.schema import IN_RANDOM_AUDIT, documents, entries, logs, notes, served
from recommender.store.writer import FOREVER, QUOTING_NOTES, LogWriter, entry_in, forgotten_in

# The authors whose entries every annotator's learner sees. The second is INCEpTION's own name.
IMPORTED, CURATOR = "imported file", "CURATION_USER"
# Ends the name of a view. No user's name holds a line break.
_ALONE = "\nalone"


@dataclass(frozen=True)
class Endpoint:
    """What a pasted URL stands for."""

    workspace: str
    recommender: str
    platform: str


@dataclass(frozen=True)
class Change:
    """The latest state of one entry.

    `entry` is None where it was deleted or retired. An entry on a document of the `audit` must not be learnt.
    """

    key: str
    position: int
    entry: Entry | None
    finished: bool
    audit: bool
    forgotten: tuple[Forgotten, ...] = ()


@dataclass(frozen=True)
class Log:
    """The entries of one project; in INCEpTION, on one feature. Methods that write commit.

    A `view` narrows what is read to one annotator's entries and the common ones. `plan` and `is_connected` are as they
    were when it was opened.
    """

    database: Database
    id: int
    endpoint: Endpoint
    project: str
    feature: str
    uid: str
    plan: Mapping[str, Any] = field(compare=False)
    is_connected: bool = field(compare=False)
    view: str = ""

    @classmethod
    def of(cls, database: Database, row: Row[Any]) -> Log:
        endpoint = Endpoint(row.workspace, row.recommender, row.platform)
        return cls(database, row.id, endpoint, row.project, row.feature, row.uid, row.plan, row.link is not None)

    @classmethod
    def open(cls, database: Database, endpoint: Endpoint, project: str, feature: str = "") -> Log:
        key = asdict(endpoint) | {"project": project, "feature": feature}
        with database.reading() as connection:
            found = rows_with(connection, logs, **key).first()
        if found is None:
            with database.writing() as connection:
                held = connection.execute(select(func.count()).where(logs.c.workspace == endpoint.workspace))
                if held.scalar_one() >= limits.PROJECTS:
                    raise LimitError(f"The workspace is at its limit of {limits.PROJECTS:,} projects. Use another.")
                fresh = {"uid": secrets.token_hex(3), "position": 0, "fits": 0, "changed_at": now(), "plan": {}}
                upsert(connection, logs, [key | fresh], replace=False)
                found = rows_with(connection, logs, **key).one()
        return cls.of(database, found)

    def seen_by(self, annotator: str, *, alone: bool = False) -> Log:
        """Return one annotator's view of the log. If they are `alone`, it also leaves out the curator's entries."""
        return replace(self, view=annotator + _ALONE * alone)

    @property
    def annotator(self) -> str:
        """Whose view this is, or empty for that of all."""
        return self.view.removesuffix(_ALONE)

    @property
    def takes_unfinished_work(self) -> bool:
        """Whether entries arrive while people are still working on them, and not only once they are submitted."""
        return self.endpoint.platform == "inception"

    def row(self) -> Row[Any]:
        with self.database.reading() as connection:
            return rows_with(connection, logs, id=self.id).one()

    def reopened(self) -> Log:
        return Log.of(self.database, self.row()).seen_by(self.view)

    def set(self, **values: Any) -> Log:
        """Change columns of the log's own row."""
        with self.database.writing() as connection:
            connection.execute(update(logs).filter_by(id=self.id).values(**values, fits=logs.c.fits + 1))
        return self.reopened()

    def version(self) -> str:
        """Return a name that changes whenever a suggestion might, and is never used again."""
        return version_of(self.row())

    def record(self, offered: Sequence[Entry], *, only_newer: bool = False, anew: bool = False) -> bool:
        """Add or replace entries, except those deleted or outdated since they were sent.

        Return whether anything changed.

        With `only_newer`, an entry with the stamp of the stored one is that one read again, and only corrects its
        labels. `anew` says that a person gives these entries now, so they count even if the same were forgotten.
        """
        if not offered:
            return False
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in offered])
            for entry in writer.admitted(sorted(offered, key=lambda entry: entry.stamp)):
                old = held.get(entry.key)
                if old is None or entry.stamp > old.stamp or (entry.stamp == old.stamp and not only_newer):
                    writer.put(entry, old, anew=anew)
                elif entry.stamp == old.stamp and entry.marks and (before := entry_in(old)):
                    writer.put(_read_again(before, entry), old)
        return writer.changed

    def synchronise(
        self,
        parsed: Sequence[Entry],
        fingerprints: Mapping[str, str],
        *,
        finished: Mapping[str, bool] | None = None,
        read_at: int | None = None,
    ) -> bool:
        """Store entries as a platform has them, even if their stamps are the same or missing.

        Return whether anything changed.

        `finished` tells which are complete, which INCEpTION says only over its API. `read_at` is the log's position
        from before they were read from there. An entry that has changed since then is newer, and stays.
        """
        with self.changing() as writer:
            held = writer.held(entries.c.key, [entry.key for entry in parsed])
            for entry in writer.admitted(parsed):
                old = held.get(entry.key)
                if old is None or read_at is None or not (old.position > read_at or 0 < entry.stamp < old.stamp - 1):
                    writer.put(entry, old, fingerprints.get(entry.key, ""), finished=(finished or {}).get(entry.key))
        return writer.changed

    def retire(
        self, author: str, kept: Collection[str], *, keep_finished: bool = False, read_at: int | None = None
    ) -> bool:
        """Unlearn an author's entries that a platform's full list lacks. They return if they are sent again.

        A list that leaves out documents without marks must `keep_finished` ones, which say that there is nothing in
        them. Entries that changed after the position `read_at` are newer than the list, and stay.
        """
        with self.changing() as writer:
            for row in writer.live((entries.c.author == author) & _unchanged_since(read_at)):
                if row.key not in kept and not (keep_finished and row.finished):
                    # The stamp moves on, so that `record` does not bring back the very state that was retired.
                    writer.bury(row.key, row.stamp + 1, row.author, row.forgotten)
        return writer.changed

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
            audited = select(documents.c.key).filter_by(log_id=self.id).where(IN_RANDOM_AUDIT)
            for row in writer.held(entries.c.document, keys).values():
                writer.bury(row.key, FOREVER, row.author)
            for part in in_parts(keys):
                writer.leave_tombstones(
                    "audit", writer.connection.scalars(audited.where(documents.c.key.in_(part))).all()
                )
                for table, column in ((served, served.c.document), (documents, documents.c.key)):
                    writer.connection.execute(delete(table).filter_by(log_id=self.id).where(column.in_(part)))
        return writer.changed

    def fingerprints(self, author: str) -> dict[str, str | None]:
        query = select(entries.c.key, entries.c.fingerprint).filter_by(log_id=self.id, author=author)
        with self.database.reading() as connection:
            return {row.key: row.fingerprint for row in connection.execute(query)}

    def authors_on(self, document: str) -> frozenset[str]:
        """Return the authors whose marks on a document this view sees."""
        query = select(entries.c.author).filter_by(log_id=self.id, document=document)
        with self.database.reading() as connection:
            return frozenset(connection.scalars(query.where(entries.c.body.is_not(None), self._visible)))

    def latest(self, count: int) -> list[Entry]:
        """Return the entries that were changed last, oldest first."""
        query = select(entries.c.body).filter_by(log_id=self.id).where(entries.c.body.is_not(None), self._visible)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(entries.c.position.desc()).limit(count)).all()
        return [entry for row in reversed(rows) if (entry := entry_in(row))]

    def changes(self, *, after: int = 0, documents_among: Sequence[str] | None = None) -> Iterator[Change]:
        """Yield the latest state of every entry changed after a position, in the order of the changes."""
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
                yield Change(row.key, row.position, entry_in(row), row.finished, row.audit, forgotten_in(row))

    @property
    def _visible(self) -> ColumnElement[bool]:
        common = [IMPORTED] if self.view.endswith(_ALONE) else [IMPORTED, CURATOR]
        return entries.c.author.in_([self.annotator, *common]) if self.view else true()

    @contextmanager
    def changing(self) -> Iterator[LogWriter]:
        """Yield a transaction that holds this log's row, so that positions become visible in their order."""
        with self.database.writing() as connection:
            position = connection.execute(select(logs.c.position).filter_by(id=self.id).with_for_update()).scalar_one()
            writer = LogWriter(
                connection, self.id, position, finished=not self.takes_unfinished_work, feature=self.feature
            )
            yield writer
            upsert(connection, entries, list(writer.rows.values()))
            if writer.has_deleted:
                connection.execute(delete(notes).filter_by(log_id=self.id).where(notes.c.name.in_(QUOTING_NOTES)))
            if writer.changed:
                connection.execute(
                    update(logs).filter_by(id=self.id).values(position=writer.position, changed_at=now())
                )


def _unchanged_since(position: int | None) -> ColumnElement[bool]:
    return true() if position is None else entries.c.position <= position


def _read_again(held: Entry, again: Entry) -> Entry:
    """Return a held entry with what a new reading of the same annotation shows for certain.

    Label Studio renames labels in bulk without changing a stamp. But the config may have changed since the annotation
    was made, so neither a missing mark nor a moved span means anything.
    """
    marks: list[Mark] = []
    for target in dict.fromkeys(mark.target for mark in (*held.marks, *again.marks)):
        old, new = ([mark for mark in one.marks if mark.target == target] for one in (held, again))
        is_in_place = not old or {(mark.span, mark.to) for mark in old} == {(mark.span, mark.to) for mark in new}
        marks += new if is_in_place and any(mark.labels for mark in new) else old
    # A text of the same length keeps every span in its place.
    old_texts = held.document.texts
    texts = old_texts | {
        name: text for name, text in again.document.texts.items() if len(old_texts.get(name, text)) == len(text)
    }
    is_same = set(marks) == set(held.marks)
    return replace(
        held,
        document=again.document if texts == again.document.texts else replace(held.document, texts=texts),
        marks=held.marks if is_same else tuple(marks),
        stamp=again.stamp,
        asker=again.asker,
        seconds=again.seconds,
    )


def version_of(row: Row[Any]) -> str:
    return f"araida-{row.uid}-{row.position}.{row.fits}"
