"""The documents of a project, labelled or not, and their state in the expert queue."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from msgspec import json
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, bindparam, func, select, update

from recommender.domain.documents import Entry, Mark
from recommender.store.database import in_parts, upsert
from recommender.store.log import Log
from recommender.store.schema import documents, entries, tombstones
from recommender.store.standing import ASKED_PRIORITY, SENT_PRIORITY, Standing, standing_in
from recommender.store.writer import ENTRY, body_of

Flagger = Literal["model", "person", "lead"]


@dataclass(frozen=True, slots=True)
class DocumentState:
    """A document is `labelled` by anyone, and `answered` by an expert.

    `asker` is whoever last asked for an expert on it. `revision` is 0 outside the queue, 1 in it while the platform has
    no entry on it, and changes with every entry. The schema explains the other fields.
    """

    key: str
    name: str
    audit: bool
    flag: Flagger | None
    reason: str
    priority: float
    machine: bytes | None
    flags: bytes | None
    had_draw: bool
    digest: str
    labelled: bool
    answered: bool
    asker: str | None
    revision: int
    shown_revision: int

    @property
    def is_awaiting(self) -> bool:
        return self.cause is not None and not self.answered

    @property
    def is_requested(self) -> bool:
        """Whether it awaits an expert because a person or the lead has asked for one."""
        return self.is_awaiting and self.priority >= SENT_PRIORITY

    @property
    def cause(self) -> Flagger | Literal["audit"] | None:
        """The most pressing reason for which it went to the queue, or None if it never did."""
        if self.asker is not None:
            return "person"
        if self.flag and self.priority >= SENT_PRIORITY:
            return "person" if self.priority >= ASKED_PRIORITY else "lead"
        return "audit" if self.audit else self.flag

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
    awaiting_audits: int
    open: int


class Pool:
    """Reads and changes the states of a project's documents.

    Without `experts`, anyone's label is an answer. A curator's always is.
    """

    def __init__(self, log: Log, experts: Collection[str]) -> None:
        self.log, self._experts = log, experts

    def register(
        self,
        offered: Sequence[Entry],
        data: Mapping[str, Mapping[str, Any]] | None = None,
        on_new: Callable[[Sequence[str]], object] | None = None,
    ) -> dict[str, DocumentState]:
        """Add documents, each with the marks that it has before its annotation. Return their states.

        `on_new` is first called with the keys of those that were unknown. `data` has the platform's own, by key.
        """
        self.add(offered, data, on_new)
        return self.states([entry.document.key for entry in offered])

    def add(
        self,
        offered: Sequence[Entry],
        data: Mapping[str, Mapping[str, Any]] | None = None,
        on_new: Callable[[Sequence[str]], object] | None = None,
    ) -> None:
        """Do what `register` does, without reading the states."""
        bodies = {entry.document.key: body_of(entry) for entry in offered}
        digests = {key: hashlib.blake2b(body, digest_size=12).hexdigest() for key, body in bodies.items()}
        own = {key: json.encode(one) for key, one in (data or {}).items()}
        query = select(documents.c.key, documents.c.digest, documents.c.data)
        known = {row.key: row for row in self._among(query, documents.c.key, [*bodies], documents.c.log_id)}
        changed = (key for key in known if known[key].digest != digests[key])
        self.set({key: {"digest": digests[key], "body": bodies[key], "shown_at": None} for key in changed})
        self.set({key: {"data": own[key]} for key in known.keys() & own.keys() if known[key].data != own[key]})
        if new := [key for key in bodies if key not in known]:
            stones = select(tombstones.c.name).filter_by(kind="document")
            deleted = {row.name for row in self._among(stones, tombstones.c.name, new, tombstones.c.log_id)}
            blank = {"log_id": self.log.id, "name": "", "reason": "", "audit": False, "flagged_at": -1, "priority": 0}
            rows = [
                blank | {"key": key, "digest": digests[key], "body": bodies[key], "data": own.get(key)}
                for key in new
                if key not in deleted
            ]
            for part in in_parts(rows):
                with self.log.database.writing(durable=False) as connection:
                    upsert(connection, documents, part, replace=False)
            if on_new:
                on_new(new)

    def set_audit(self, drawn: Mapping[str, bool]) -> None:
        """Record the outcome of these documents' draws. One that has been labelled meanwhile stays as it is."""
        self.set({key: {"had_draw": True} for key in drawn}, ~self._sql.labelled)
        changed = ~self._sql.labelled & (documents.c.audit != bindparam("drawn"))
        self.set({key: {"audit": one, "drawn": one, "shown_at": None} for key, one in drawn.items()}, changed)

    def release_audits(self, keys: Sequence[str]) -> None:
        self.set({key: {"audit": False, "shown_at": None} for key in keys}, ~self._sql.labelled)

    def states(self, keys: Sequence[str] | None = None) -> dict[str, DocumentState]:
        rows = (
            self._rows(self._select())
            if keys is None
            else self._among(self._select(), documents.c.key, keys, documents.c.log_id)
        )
        return {row.key: DocumentState(*row) for row in rows}

    def awaiting(self) -> list[DocumentState]:
        """Return the expert queue, most useful first."""
        query = self._select().where(self._sql.awaiting).order_by(self._sql.priority.desc(), documents.c.key)
        return [DocumentState(*row) for row in self._rows(query)]

    def unshown(self, position: int) -> list[DocumentState]:
        """Return the documents for which the platform holds no suggestion, an old one, or an outdated flag.

        A suggestion in the queue is renewed after every few labels, and any other when they have doubled.
        """
        sql, at = self._sql, documents.c.shown_at
        is_behind = (2 * at + 20 < position) | (sql.awaiting & (at * 1.05 + 10 < position))
        has_moved = documents.c.shown_revision != sql.revision
        query = self._select().where(at.is_(None) | has_moved | (is_behind & ~documents.c.audit & ~sql.labelled))
        return [DocumentState(*row) for row in self._rows(query.order_by(has_moved.desc()))]

    def counts(self) -> Counts:
        sql, audit = self._sql, documents.c.audit
        conditions = (
            sql.labelled,
            sql.queued,
            sql.awaiting,
            audit,
            sql.flag.is_not(None),
            documents.c.machine.is_not(None) & ~sql.labelled,
            audit & sql.awaiting,
            ~sql.queued & ~sql.labelled,
        )
        columns = (func.count().filter(one) for one in conditions)
        return Counts(*self._rows(select(func.count(), *columns).select_from(documents))[0])

    def data_of(self, keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Return the platform's own data of those documents for which it is known."""
        rows = self._among(select(documents.c.key, documents.c.data), documents.c.key, keys, documents.c.log_id)
        return {row.key: json.decode(row.data) for row in rows if row.data}

    def answers_to_requests(self) -> set[str]:
        """Return the keys of the entries with which an expert has answered a person's or the lead's request."""
        query = select(entries.c.key).where(self._sql.is_answer, self._sql.priority >= SENT_PRIORITY)
        return {row.key for row in self._rows(query)}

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

    def send(self, reasons: Mapping[str, tuple[float, str]]) -> None:
        """Put documents in the queue for the lead, even labelled ones. Only a label from now on answers them."""
        latest = select(func.max(entries.c.stamp)).where(self._sql.on_it).correlate(documents).scalar_subquery()
        values = {key: {"priority": SENT_PRIORITY + urgency, "reason": why} for key, (urgency, why) in reasons.items()}
        self.set(
            values,
            flag=func.coalesce(documents.c.flag, "lead"),
            flagged_at=func.coalesce(latest, -1),
            shown_at=None,
        )

    def set(
        self, values: Mapping[str, Mapping[str, Any]], condition: ColumnElement[bool] | None = None, **shared: Any
    ) -> None:
        """Change the same columns of some documents. The `shared` values hold for all of them."""
        statement = update(documents).where(documents.c.log_id == self.log.id, documents.c.key == bindparam("which"))
        statement = statement.values(shared) if shared else statement
        for part in in_parts([{"which": key, **columns} for key, columns in values.items()]):
            with self.log.database.writing() as connection:
                connection.execute(statement if condition is None else statement.where(condition), part)

    @property
    def _sql(self) -> Standing:
        return standing_in(self.log.id, tuple(self._experts))

    def _select(self) -> Select[Any]:
        return _select(self._sql)

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        with self.log.database.reading() as connection:
            return connection.execute(query.where(documents.c.log_id == self.log.id)).all()

    def _among(self, query: Select[Any], column: Any, values: Sequence[str], log_id: Any) -> Iterator[Any]:
        with self.log.database.reading() as connection:
            for part in in_parts(values):
                yield from connection.execute(query.where(log_id == self.log.id, column.in_(part)))


@lru_cache(maxsize=256)
def _select(sql: Standing) -> Select[Any]:
    return select(*(vars(sql)[name] if name in vars(sql) else documents.c[name] for name in DocumentState.__slots__))
