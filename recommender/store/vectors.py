"""A cache of vectors in a SQLite file of its own, so that it never holds up a label. The file may be deleted."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Column, Integer, LargeBinary, MetaData, Table, bindparam, delete, func, insert, select
from sqlalchemy.exc import DatabaseError, OperationalError

from recommender.files.checksums import sealed, unsealed
from recommender.store.database import Database, in_parts, sqlite_url

logger = logging.getLogger(__name__)

_MOST_BYTES = 4 * 1024**3

_vectors = Table(
    "vectors",
    MetaData(),
    Column("id", Integer, primary_key=True),
    Column("key", LargeBinary, nullable=False, unique=True),
    Column("vector", LargeBinary, nullable=False),
)
_GET = select(_vectors.c.key, _vectors.c.vector).where(_vectors.c.key.in_(bindparam("keys", expanding=True)))
_WRITTEN, _PUT = select(func.max(_vectors.c.id)), insert(_vectors).prefix_with("OR REPLACE")


class VectorFile:
    """Keeps the vectors last added. A row's id counts the bytes written up to its end.

    A damaged vector counts as missing, and a damaged file is started afresh. A full disk costs only the caching.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._database, self._has_table = self._new_database(), False

    def close(self) -> None:
        self._database.close()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        with self._mending() as database, self._opened(database).reading() as connection:
            for row in (row for part in in_parts(keys) for row in connection.execute(_GET, {"keys": part})):
                with suppress(TypeError, ValueError):
                    found[row.key] = unsealed(row.vector, row.key)
        return found

    def put(self, vectors: Mapping[bytes, bytes]) -> None:
        with self._mending() as database, self._opened(database).writing() as connection:
            written, rows = connection.scalar(_WRITTEN) or 0, []
            for key, vector in vectors.items():
                written += len(vector)
                rows.append({"id": written, "key": key, "vector": sealed(vector, key)})
            connection.execute(_PUT, rows)
            if written > _MOST_BYTES:
                connection.execute(delete(_vectors).where(_vectors.c.id <= written - _MOST_BYTES))

    def _new_database(self) -> Database:
        # A text's vector fills just over half of the usual page, whose other half would stay empty.
        return Database(sqlite_url(self._path), durable=False, page_bytes=2048)

    def _opened(self, database: Database) -> Database:
        if not self._has_table:
            with database.writing() as connection:
                _vectors.create(connection, checkfirst=True)
            self._has_table = True
        return database

    @contextmanager
    def _mending(self) -> Iterator[Database]:
        database = self._database
        try:
            yield database
        except OperationalError:
            # The disk is full or busy, or someone has deleted the file.
            self._has_table = False
        except DatabaseError:
            with self._lock:
                if database is self._database:
                    logger.warning("The cache %s is damaged. It will be rebuilt.", self._path.name)
                    database.close()
                    for ending in ("", "-wal", "-shm"):
                        Path(f"{self._path}{ending}").unlink(missing_ok=True)
                    self._database, self._has_table = self._new_database(), False
