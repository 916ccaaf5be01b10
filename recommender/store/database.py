"""Connections and transactions."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import (
    URL,
    BigInteger,
    Connection,
    Executable,
    NullPool,
    Result,
    Table,
    bindparam,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def now() -> int:
    return time.time_ns() // 1000


class Database:
    """SQLite or PostgreSQL. With `durable`, a commit has reached the disk when it returns.

    `page_bytes` applies to a new SQLite file.
    """

    def __init__(self, url: str | URL, *, durable: bool = True, page_bytes: int = 4096) -> None:
        self.url = make_url(url)
        self.is_sqlite, self._durable = self.url.get_backend_name() == "sqlite", durable
        if self.url.drivername in ("postgres", "postgresql"):
            self.url = self.url.set(drivername="postgresql+psycopg")
        # Parameters hold users' texts, which must stay out of error messages.
        self._engine = create_engine(
            self.url,
            hide_parameters=True,
            pool_size=12,
            max_overflow=60 if self.is_sqlite else 12,
            pool_pre_ping=not self.is_sqlite,
        )
        # A lock may be held for as long as a slow platform takes, so it gets a connection outside the pool.
        self._locks = create_engine(self.url, poolclass=NullPool)
        # SQLite makes a waiting writer sleep and retry. A lock hands over at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            pragmas = f"""PRAGMA busy_timeout=30000; PRAGMA page_size={page_bytes}; PRAGMA journal_mode=WAL;
                PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST;"""
            event.listen(self._engine, "connect", lambda connection, _: connection.executescript(pragmas))

    def reading(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Yield a connection whose reads all see the same moment."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Connection]:
        """Yield a transaction, committed on leaving.

        One that is not `durable` may be lost in a power cut, and is quicker.
        """
        with self._writer, self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable and self._durable else 'NORMAL'}")
                # Python's driver would begin only at the first change of a row, after reads and table definitions.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif not durable:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            yield connection

    @contextmanager
    def exclusively(self, name: str) -> Iterator[bool]:
        """Yield whether the caller is the only one, in any process, to hold this name. A process that dies lets go."""
        digest = hashlib.blake2b(name.encode(), digest_size=7).digest()
        if self.is_sqlite:
            lock = FileLock(Path(str(self.url.database)).with_name("locks") / digest.hex(), blocking=False)
            with suppress(Timeout):
                lock.acquire()
            try:
                yield lock.is_locked
            finally:
                lock.release()
        else:
            with self._locks.begin() as connection:
                yield connection.execute(
                    select(func.pg_try_advisory_xact_lock(literal(int.from_bytes(digest), BigInteger)))
                ).scalar_one()

    @contextmanager
    def waiting_for(self, name: str) -> Iterator[None]:
        """Hold a name as `exclusively` does, but first wait until it is free."""
        while True:
            with self.exclusively(name) as is_ours:
                if is_ours:
                    yield
                    return
            time.sleep(0.2)

    def migrate(self) -> None:
        with self.writing() as connection:
            if not self.is_sqlite:
                # Replicas may start together.
                connection.execute(select(func.pg_advisory_xact_lock(-1)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "recommender.store:migrations")
            command.upgrade(config, "head")

    def scrub(self) -> None:
        """Rewrite SQLite's files, whose free pages still hold what was deleted."""
        if self.is_sqlite:
            with self._writer, self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, replace: bool = True) -> None:
    """Insert rows. One that exists already is replaced, or else left as it is."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, replace), rows)


def rows_with(connection: Connection, table: Table, **values: object) -> Result[*tuple[Any, ...]]:
    """Return the rows that have these values in these columns."""
    return connection.execute(_select(table, *values), values)


# Building a statement takes several times as long as running it.
@cache
def _select(table: Table, *columns: str) -> Executable:
    return select(table).filter_by(**{name: bindparam(name) for name in columns})


@cache
def _upsert(dialect: str, table: Table, replace: bool) -> Executable:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if not replace:
        return insert.on_conflict_do_nothing()
    values = {column.name: insert.excluded[column.name] for column in table.columns if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


def readable[T](adapter: TypeAdapter[T], rows: Iterable[Sequence[Any]]) -> dict[str, T]:
    """Parse rows of a key and a JSON body. A damaged row counts as missing, since it can be worked out again."""
    found = {}
    for key, body in rows:
        with suppress(ValidationError):
            found[key] = adapter.validate_json(body)
    return found


def in_parts[T](values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield the values in lists that are short enough for SQL's IN."""
    return (values[start : start + 500] for start in range(0, len(values), 500))
