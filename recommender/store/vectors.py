"""A cache of vectors in a SQLite file of its own, so that it never holds up a label. The file may be deleted."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlalchemy import Column, Integer, LargeBinary, MetaData, Table, delete, func, select

from recommender.store.database import Database, in_parts, sqlite_url, upsert

_MOST = 300_000

_vectors = Table(
    "vectors",
    MetaData(),
    Column("id", Integer, primary_key=True),
    Column("key", LargeBinary, nullable=False, unique=True),
    Column("vector", LargeBinary, nullable=False),
)


class VectorFile:
    """Keeps the vectors last added."""

    def __init__(self, path: Path) -> None:
        self._database = Database(sqlite_url(path), durable=False)
        with self._database.writing() as connection:
            _vectors.create(connection, checkfirst=True)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = select(_vectors.c.key, _vectors.c.vector)
        with self._database.reading() as connection:
            parts = (connection.execute(query.where(_vectors.c.key.in_(part))) for part in in_parts(keys))
            return {row.key: row.vector for part in parts for row in part}

    def put(self, vectors: Mapping[bytes, bytes]) -> None:
        with self._database.writing() as connection:
            upsert(connection, _vectors, [{"key": key, "vector": row} for key, row in vectors.items()], replace=False)
            newest = select(func.max(_vectors.c.id)).scalar_subquery()
            connection.execute(delete(_vectors).where(_vectors.c.id <= newest - _MOST))
