"""Questions about several logs at once."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import ColumnElement, exists, func, select

from recommender.domain.documents import Entry
from recommender.store.database import Database
from recommender.store.log import IMPORTED, Endpoint, Log, version_of
from recommender.store.schema import entries, logs, served, snapshots
from recommender.store.writer import entry_in


def logs_where(database: Database, *conditions: ColumnElement[bool], **columns: object) -> list[Log]:
    with database.reading() as connection:
        rows = connection.execute(select(logs).filter_by(**columns).where(*conditions).order_by(logs.c.id))
        return [Log.of(database, row) for row in rows]


def connected_logs(database: Database) -> list[Log]:
    return logs_where(database, logs.c.link.is_not(None))


def versions_at(database: Database, endpoint: Endpoint) -> list[str]:
    with database.reading() as connection:
        return [version_of(row) for row in connection.execute(select(logs).filter_by(**asdict(endpoint)))]


def features_of(database: Database, endpoint: Endpoint, project: str) -> dict[str, bool]:
    """Return the known features of an INCEpTION project, and whether anyone has labelled each."""
    learnt = exists().where(entries.c.log_id == logs.c.id, entries.c.body.is_not(None)).label("learnt")
    query = select(logs.c.feature, learnt).filter_by(**asdict(endpoint), project=project).order_by("feature")
    with database.reading() as connection:
        return {row.feature: row.learnt for row in connection.execute(query)}


def entries_by_author(log: Log) -> dict[str, int]:
    query = select(entries.c.author, func.count()).filter_by(log_id=log.id).where(entries.c.body.is_not(None))
    with log.database.reading() as connection:
        return {
            row[0]: row[1] for row in connection.execute(query.group_by(entries.c.author).order_by(entries.c.author))
        }


def latest_timings(log: Log, authors: Sequence[str] | None, count: int) -> list[tuple[str, int, float | None]]:
    """Return the author, stamp and time taken of the latest finished entries, by some authors or by anyone."""
    query = select(entries.c.author, entries.c.stamp, entries.c.seconds).filter_by(log_id=log.id, finished=True)
    by_them = entries.c.author != IMPORTED if authors is None else entries.c.author.in_(authors)
    query = query.where(entries.c.body.is_not(None), by_them).order_by(entries.c.position.desc()).limit(count)
    with log.database.reading() as connection:
        return [(row.author, row.stamp, row.seconds) for row in connection.execute(query)]


def entry_with(log: Log, key: str) -> Entry | None:
    with log.database.reading() as connection:
        row = connection.execute(select(entries.c.body).filter_by(log_id=log.id, key=key)).first()
    return entry_in(row) if row else None


def entry_keys(log: Log) -> set[str]:
    """Return the keys of the entries with marks that came from the platform."""
    query = (
        select(entries.c.key).filter_by(log_id=log.id).where(entries.c.body.is_not(None), entries.c.author != IMPORTED)
    )
    with log.database.reading() as connection:
        return set(connection.scalars(query))


def last_served(log: Log) -> int | None:
    with log.database.reading() as connection:
        stamp: int | None = connection.scalar(select(func.max(served.c.stamp)).filter_by(log_id=log.id))
        return stamp


def is_trained(log: Log) -> bool:
    """Return whether a train request has come. Only those leave a fingerprint."""
    with log.database.reading() as connection:
        return bool(connection.scalar(select(exists().where(entries.c.log_id == log.id, entries.c.fingerprint != ""))))


def unfitted_logs(database: Database) -> list[Log]:
    """Return the logs of Label Studio with a label that no fit has seen. INCEpTION trains again by itself."""
    seen = exists().where(snapshots.c.log_id == entries.c.log_id, snapshots.c.position >= entries.c.position)
    unseen = exists().where(entries.c.log_id == logs.c.id, entries.c.position > 0, ~seen)
    return logs_where(database, unseen, platform="label-studio")
