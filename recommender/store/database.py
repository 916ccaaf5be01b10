"""Connections and transactions."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


class Database:
    """SQLite or PostgreSQL. With `durable`, a commit has reached the disk when it returns."""

    def __init__(self, url: str | URL, *, durable: bool = True) -> None:
        # Parameters hold users' texts, which must stay out of error messages.
        self._engine = create_engine(url, hide_parameters=True, pool_size=16, pool_pre_ping=durable)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        # SQLite makes a waiting writer sleep and retry. A lock hands over at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self._is_sqlite else nullcontext()
        if self._is_sqlite:
            pragmas = f"""PRAGMA busy_timeout=30000; PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON;
                PRAGMA secure_delete=FAST; PRAGMA synchronous={"FULL" if durable else "NORMAL"};"""
            event.listen(self._engine, "connect", lambda connection, _: connection.executescript(pragmas))

    def reading(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, committed on leaving."""
        with self._writer, self._engine.begin() as connection:
            if self._is_sqlite:
                # Python's driver would begin only at the first change of a row, after reads and table definitions.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        with self.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "recommender.store:migrations")
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, replace: bool = True) -> None:
    """Insert rows. One that exists already is replaced, or else left as it is."""
    if not rows:
        return
    insert = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    if replace:
        values = {column.name: insert.excluded[column.name] for column in table.columns if not column.primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values), rows)
    else:
        connection.execute(insert.on_conflict_do_nothing(), rows)


def in_parts(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Lists short enough for SQL's IN."""
    return (values[start : start + 500] for start in range(0, len(values), 500))
