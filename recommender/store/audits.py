"""How a project's audit was drawn, and how much of its confidence has been used."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import delete, select, update

from recommender.store.database import upsert
from recommender.store.log import Log
from recommender.store.schema import audits, documents, tombstones


@dataclass(frozen=True)
class Draw:
    """One random choice of an audit.

    Each document has a lot between 0 and 1, and is drawn if that lies under `rate`.
    """

    seed: str
    rate: float

    def lot(self, key: str) -> float:
        """Return a document's lot. It depends on chance alone, and on nothing that the document holds."""
        return int.from_bytes(hashlib.blake2b(f"{self.seed} {key}".encode(), digest_size=8).digest()) / 2**64

    def includes(self, key: str) -> bool:
        return self.lot(key) < self.rate


def draw_of(log: Log, usual_rate: float) -> Draw:
    with log.database.reading() as connection:
        row = connection.execute(select(audits).filter_by(log_id=log.id)).first()
    if row is None:
        return Draw(log.uid, 0)
    return Draw(f"{log.uid}.{row.redraws}" if row.redraws else log.uid, usual_rate if row.rate is None else row.rate)


def save_rate(log: Log, rate: float) -> None:
    with log.database.writing() as connection:
        upsert(connection, audits, [{"log_id": log.id, "redraws": 0, "attempts": 0}], replace=False)
        connection.execute(update(audits).filter_by(log_id=log.id).values(rate=rate))


def start_new_draw(log: Log) -> None:
    """Give every document a new lot. The documents that the old audit has lost no longer count."""
    with log.database.writing() as connection:
        connection.execute(update(audits).filter_by(log_id=log.id).values(rate=0, redraws=audits.c.redraws + 1))
        connection.execute(update(documents).filter_by(log_id=log.id).values(had_draw=False))
        connection.execute(delete(tombstones).filter_by(log_id=log.id, kind="audit"))


def count_attempt(log: Log) -> int:
    """Return the number of this attempt to certify a model, from 1."""
    counted = update(audits).filter_by(log_id=log.id).values(attempts=audits.c.attempts + 1)
    with log.database.writing() as connection:
        number: int = connection.execute(counted.returning(audits.c.attempts)).scalar_one()
    return number


def deleted_audits(log: Log, draw: Draw) -> int:
    with log.database.reading() as connection:
        return sum(
            map(draw.includes, connection.scalars(select(tombstones.c.name).filter_by(log_id=log.id, kind="audit")))
        )
