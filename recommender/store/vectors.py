"""A cache of vectors in a SQLite file of its own, so that it never holds up a label. The file may be deleted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Column, Integer, LargeBinary, MetaData, Table, delete, func, select
from sqlalchemy.exc import OperationalError

from recommender.store.database import Database, in_parts, sqlite_url, upsert

_MOST_BYTES = 4 * 1024**3

_vectors = Table(
    "vectors",
    MetaData(),
    Column("id", Integer, primary_key=True),
    Column("key", LargeBinary, nullable=False, unique=True),
    Column("vector", LargeBinary, nullable=False),
)


class VectorFile:
    """Keeps the vectors last added. A row's id counts the bytes written up to its end."""

    def __init__(self, path: Path) -> None:
        self._database = Database(sqlite_url(path), durable=False)
        with self._database.writing() as connection:
            _vectors.create(connection, checkfirst=True)

    def close(self) -> None:
        self._database.close()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = select(_vectors.c.key, _vectors.c.vector)
        with self._database.reading() as connection:
            parts = (connection.execute(query.where(_vectors.c.key.in_(part))) for part in in_parts(keys))
            return {row.key: row.vector for part in parts for row in part}

    def put(self, vectors: Mapping[bytes, bytes]) -> None:
        """A full disk costs only the caching."""
        with suppress(OperationalError), self._database.writing() as connection:
            written, rows = connection.scalar(select(func.max(_vectors.c.id))) or 0, []
            for key, vector in vectors.items():
                written += len(vector)
                rows.append({"id": written, "key": key, "vector": vector})
            upsert(connection, _vectors, rows, replace=False)
            connection.execute(delete(_vectors).where(_vectors.c.id <= written - _MOST_BYTES))
