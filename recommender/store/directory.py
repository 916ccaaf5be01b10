"""Questions about several logs at once."""

from dataclasses import asdict

from sqlalchemy import exists, select

from recommender.store.database import Database
from recommender.store.log import Endpoint, Log, version_of
from recommender.store.schema import entries, logs, snapshots


def versions_at(database: Database, endpoint: Endpoint) -> list[str]:
    with database.reading() as connection:
        return [version_of(row) for row in connection.execute(select(logs).filter_by(**asdict(endpoint)))]


def features_of(database: Database, endpoint: Endpoint, project: str) -> dict[str, bool]:
    """The features of an INCEpTION project that were asked about, and whether any annotator has labels for each."""
    learnt = exists().where(entries.c.log_id == logs.c.id, entries.c.body.is_not(None)).label("learnt")
    query = select(logs.c.feature, learnt).filter_by(**asdict(endpoint), project=project).order_by("feature", "learnt")
    with database.reading() as connection:
        return {row.feature: row.learnt for row in connection.execute(query)}


def unfitted_logs(database: Database) -> list[Log]:
    """The logs with an entry that no snapshot has seen."""
    seen = exists().where(snapshots.c.log_id == entries.c.log_id, snapshots.c.position >= entries.c.position)
    query = select(logs).where(exists().where(entries.c.log_id == logs.c.id, ~seen))
    with database.reading() as connection:
        return [Log.of(database, row) for row in connection.execute(query)]
