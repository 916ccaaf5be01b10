"""The latest fit of each learner."""

from sqlalchemy import select, update

from recommender.store.database import upsert
from recommender.store.log import Log
from recommender.store.schema import logs, snapshots


def latest_fit(log: Log, target: str) -> tuple[int, int]:
    """Return the log's position, and the number of the stored fit or 0.

    Together they show whether a learner is behind.
    """
    fit = select(snapshots.c.fit).filter_by(log_id=log.id, view=log.view, target=target).scalar_subquery()
    with log.database.reading() as connection:
        position, number = connection.execute(select(logs.c.position, fit).where(logs.c.id == log.id)).one()
    return position, number or 0


def load_snapshot(log: Log, target: str) -> tuple[int, bytes]:
    """Return the fit's number and body."""
    query = select(snapshots.c.fit, snapshots.c.body).filter_by(log_id=log.id, view=log.view, target=target)
    with log.database.reading() as connection:
        row = connection.execute(query).first()
    return (row.fit, row.body) if row else (0, b"")


def save_snapshot(log: Log, target: str, position: int, body: bytes) -> int:
    """Store a fit, and return its number."""
    with log.database.writing(durable=False) as connection:
        counted = update(logs).filter_by(id=log.id).values(fits=logs.c.fits + 1).returning(logs.c.fits)
        number: int = connection.execute(counted).scalar_one()
        place = {"log_id": log.id, "view": log.view, "target": target}
        upsert(connection, snapshots, [place | {"position": position, "fit": number, "body": body}])
    return number
