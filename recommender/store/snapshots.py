"""The latest fit of each learner."""

from sqlalchemy import bindparam, select, update

from recommender.store.database import upsert
from recommender.store.log import Log
from recommender.store.schema import logs, snapshots

_FIT = select(snapshots.c.fit).filter_by(log_id=bindparam("log"), view=bindparam("view"), target=bindparam("target"))
_LATEST = select(logs.c.position, _FIT.scalar_subquery()).where(logs.c.id == bindparam("log"))


def latest_fit(log: Log, target: str) -> tuple[int, int]:
    """Return the log's position, and the number of the stored fit or 0.

    Together they show whether a learner is behind.
    """
    with log.database.reading() as connection:
        position, number = connection.execute(_LATEST, {"log": log.id, "view": log.view, "target": target}).one()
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
