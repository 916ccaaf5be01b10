"""The documents of a project, labelled or not, and their state in the expert queue."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, bindparam, exists, func, select, true, update

from recommender.domain.documents import Entry, Mark
from recommender.store.database import in_parts, upsert
from recommender.store.log import CURATOR, Log
from recommender.store.schema import documents, entries, tombstones
from recommender.store.writer import ENTRY

Flagger = Literal["model", "person"]


@dataclass(frozen=True, slots=True)
class DocumentState:
    """A document is `labelled` by anyone, and `answered` by an expert. The schema explains the other fields."""

    key: str
    name: str
    audit: bool
    flag: Flagger | None
    reason: str
    machine: bytes | None
    flags: bytes | None
    had_draw: bool
    digest: str
    labelled: bool
    answered: bool

    @property
    def is_awaiting(self) -> bool:
        return (self.audit or self.flag is not None) and not self.answered

    @property
    def why_queued(self) -> str:
        return "Audit: a random check. Label it without a suggestion." if self.audit else self.reason

    @property
    def is_in_random_audit(self) -> bool:
        """As `IN_RANDOM_AUDIT` in the schema, which gives the reason."""
        return self.audit and self.flag != "model"

    @property
    def is_open(self) -> bool:
        """Whether nobody has labelled it, or is to."""
        return not (self.labelled or self.audit or self.flag)


class MachineLabels(BaseModel):
    """What we wrote on a document. `earlier` is what it is replacing, which the platform may still hold.

    `stamp` is the platform's time of our last change, where it tells that.
    """

    marks: list[Mark]
    earlier: list[Mark] | None = None
    stamp: int | None = None

    @classmethod
    def of(cls, stored: bytes | None) -> MachineLabels | None:
        return cls.model_validate_json(stored) if stored else None

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    def is_same(self, marks: Collection[Mark]) -> bool:
        given = {mark for mark in marks if mark.span or mark.labels}
        return any(
            given == {m for m in some if m.span or m.labels} for some in (self.marks, self.earlier) if some is not None
        )


@dataclass(frozen=True)
class Counts:
    """Counts of a pool's documents. `used` is the part of the budget that is spent or promised."""

    documents: int
    labelled: int
    used: int
    awaiting: int
    audit: int
    flagged: int
    machine: int


class Pool:
    """Reads and changes the states of a project's documents.

    Without `experts`, anyone's label is an answer. A curator's always is.
    """

    def __init__(self, log: Log, experts: Collection[str]) -> None:
        self.log = log
        on_it = entries.c.log_id == log.id, entries.c.document == documents.c.key, entries.c.body.is_not(None)
        by_expert = entries.c.author.in_([*experts, CURATOR]) if experts else true()
        self._labelled = exists().where(*on_it)
        self._answered = exists().where(*on_it, by_expert, entries.c.finished, entries.c.stamp > documents.c.flagged_at)
        self._queued = documents.c.audit | documents.c.flag.is_not(None)

    def register(
        self, offered: Sequence[Entry], on_new: Callable[[Sequence[str]], object] | None = None
    ) -> dict[str, DocumentState]:
        """Add documents, each with the marks that it has before its annotation. Return their states.

        `on_new` is first called with the keys of those that were unknown.
        """
        bodies = {entry.document.key: ENTRY.dump_json(entry) for entry in offered}
        digests = {key: hashlib.blake2b(body, digest_size=12).hexdigest() for key, body in bodies.items()}
        held = self._among(select(documents.c.key, documents.c.digest), documents.c.key, [*bodies], documents.c.log_id)
        known = {row.key: row.digest for row in held}
        if changed := [key for key in known if known[key] != digests[key]]:
            self.set({key: {"digest": digests[key], "body": bodies[key], "shown_at": None} for key in changed})
        if new := [key for key in bodies if key not in known]:
            stones = select(tombstones.c.name).filter_by(kind="document")
            deleted = {row.name for row in self._among(stones, tombstones.c.name, new, tombstones.c.log_id)}
            blank = {"log_id": self.log.id, "name": "", "reason": "", "audit": False, "flagged_at": -1, "priority": 0}
            rows = [
                blank | {"key": key, "digest": digests[key], "body": bodies[key]} for key in new if key not in deleted
            ]
            for part in in_parts(rows):
                with self.log.database.writing(durable=False) as connection:
                    upsert(connection, documents, part, replace=False)
            if on_new:
                on_new(new)
        return self.states([*bodies])

    def set_audit(self, drawn: Mapping[str, bool]) -> None:
        """Record the outcome of these documents' draws. One that has been labelled meanwhile stays as it is."""
        self.set({key: {"had_draw": True} for key in drawn}, ~self._labelled)
        changed = ~self._labelled & (documents.c.audit != bindparam("drawn"))
        self.set({key: {"audit": one, "drawn": one, "shown_at": None} for key, one in drawn.items()}, changed)

    def release_audits(self, keys: Sequence[str]) -> None:
        self.set({key: {"audit": False, "shown_at": None} for key in keys}, ~self._labelled)

    def states(self, keys: Sequence[str] | None = None) -> dict[str, DocumentState]:
        rows = (
            self._rows(self._select())
            if keys is None
            else self._among(self._select(), documents.c.key, keys, documents.c.log_id)
        )
        return {row.key: DocumentState(*row) for row in rows}

    def awaiting(self, most: int | None = None) -> list[DocumentState]:
        """Return the expert queue, most urgent first."""
        query = (
            self._select().where(self._queued, ~self._answered).order_by(documents.c.priority.desc(), documents.c.key)
        )
        return [DocumentState(*row) for row in self._rows(query.limit(most))]

    def unshown(self, position: int) -> list[DocumentState]:
        """Return the documents for which the platform holds no suggestion, an old one, or the wrong flag.

        A suggestion in the queue is renewed after every few labels, and any other when they have doubled.
        """
        awaiting, at = self._queued & ~self._answered, documents.c.shown_at
        is_old = (
            ~self._labelled & ~documents.c.audit & ((2 * at + 20 < position) | (awaiting & (at * 1.05 + 10 < position)))
        )
        query = self._select().where(at.is_(None) | (documents.c.shown_flag != awaiting) | is_old)
        return [DocumentState(*row) for row in self._rows(query.order_by((documents.c.shown_flag != awaiting).desc()))]

    def counts(self) -> Counts:
        conditions = self._labelled, self._queued, self._queued & ~self._answered, documents.c.audit
        columns = (
            func.count().filter(one)
            for one in (*conditions, documents.c.flag.is_not(None), documents.c.machine.is_not(None))
        )
        return Counts(*self._rows(select(func.count(), *columns).select_from(documents))[0])

    def entries(self, keys: Sequence[str]) -> list[Entry]:
        """Return the documents as they were registered, in the order asked for."""
        rows = self._among(select(documents.c.key, documents.c.body), documents.c.key, keys, documents.c.log_id)
        bodies = {row.key: row.body for row in rows}
        return [ENTRY.validate_json(bodies[key]) for key in keys if key in bodies]

    def flag(self, reasons: Mapping[str, tuple[float, str]]) -> None:
        """Put documents in the queue, each with its priority and reason. One that is there already stays as it is."""
        values = {
            key: {"flag": "model", "priority": priority, "reason": why} for key, (priority, why) in reasons.items()
        }
        self.set(values, documents.c.flag.is_(None))

    def flag_by_person(self, key: str, author: str, stamp: int) -> None:
        values = {
            "flagged_at": stamp,
            "priority": 1e9,
            "reason": f"Annotator {author} asked for an expert.",
        }
        self.set({key: {"flag": "person"}}, documents.c.flag.is_(None))
        self.set({key: values}, (documents.c.flagged_at < stamp) & (documents.c.reason != values["reason"]))

    def set(self, values: Mapping[str, Mapping[str, Any]], condition: ColumnElement[bool] | None = None) -> None:
        """Change the same columns of some documents."""
        statement = update(documents).where(documents.c.log_id == self.log.id, documents.c.key == bindparam("which"))
        for part in in_parts([{"which": key, **columns} for key, columns in values.items()]):
            with self.log.database.writing() as connection:
                connection.execute(statement if condition is None else statement.where(condition), part)

    def _select(self) -> Select[Any]:
        stored = [documents.c[name] for name in DocumentState.__slots__ if name in documents.c]
        return select(*stored, self._labelled, self._answered)

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        with self.log.database.reading() as connection:
            return connection.execute(query.where(documents.c.log_id == self.log.id)).all()

    def _among(self, query: Select[Any], column: Any, values: Sequence[str], log_id: Any) -> Iterator[Any]:
        with self.log.database.reading() as connection:
            for part in in_parts(values):
                yield from connection.execute(query.where(log_id == self.log.id, column.in_(part)))
