"""The latest fit of each target."""

from sqlalchemy import select, update

from recommender.store.database import upsert
from recommender.store.log import Log
from recommender.store.schema import logs, snapshots


def load_snapshot(log: Log, target: str) -> bytes | None:
    with log.database.reading() as connection:
        body: bytes | None = connection.scalar(select(snapshots.c.body).filter_by(log_id=log.id, target=target))
        return body


def save_snapshot(log: Log, target: str, position: int, body: bytes) -> None:
    with log.database.writing() as connection:
        connection.execute(update(logs).filter_by(id=log.id).values(fits=logs.c.fits + 1))
        upsert(connection, snapshots, [{"log_id": log.id, "target": target, "position": position, "body": body}])
