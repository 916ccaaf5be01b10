"""Copies an installation's rows to another database: a backup, a restore, a move, or one workspace's export."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic.util import CommandError
from sqlalchemy import delete, func, insert, select, text

from recommender.errors import ConfigError
from recommender.store.database import Database, sqlite_url
from recommender.store.schema import entries, logs, metadata, probes, sessions, trainers, workspaces

_ROWS_AT_ONCE = 200


@contextmanager
def upgraded_copy(file: Path, scratch: Path) -> Iterator[Database]:
    """Yield a migrated copy of a backup. The file stays as it is, so the release that wrote it can still read it."""
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        closing(Database(sqlite_url(Path(folder, "copy.db")))) as copy,
    ):
        # Without a write-ahead log beside it, the file is read without making one, so its folder may be read-only.
        mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
        try:
            with (
                closing(sqlite3.connect(f"{file.absolute().as_uri()}?{mode}", uri=True)) as source,
                closing(sqlite3.connect(str(copy.url.database))) as goal,
            ):
                source.execute("SELECT * FROM alembic_version")
                source.backup(goal)
            copy.migrate()
        except (CommandError, sqlite3.DatabaseError) as error:
            raise ConfigError(
                f"{file} cannot be restored: {error}. It must be a backup from this release or an earlier one."
            ) from error
        yield copy


def copy_database(source: Database, goal: Database, *, workspace: str | None = None) -> int:
    """Copy all rows as they were at one moment, or none. The source may be in use. Return the number of labels."""
    with source.snapshot() as reading, goal.writing() as writing:
        if writing.scalar(select(func.count()).select_from(logs)):
            raise ConfigError("The database to write to holds projects already. Use an empty one.")
        writing.execute(delete(workspaces).where(workspaces.c.name == workspace) if workspace else delete(workspaces))
        own = select(logs.c.id).filter_by(workspace=workspace)
        # A session that has ended since a backup must not come back with it.
        left_out = {sessions, probes, *([trainers] if workspace else [])}
        for table in (table for table in metadata.sorted_tables if table not in left_out):
            query = select(table)
            if workspace:
                column = {workspaces: workspaces.c.name, logs: logs.c.workspace}.get(table)
                query = query.where(table.c.log_id.in_(own) if column is None else column == workspace)
            for rows in reading.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE}).partitions():
                writing.execute(insert(table), [row._asdict() for row in rows])
        if writing.dialect.name == "postgresql":
            writing.execute(text("SELECT setval(pg_get_serial_sequence('logs', 'id'), coalesce(max(id), 1)) FROM logs"))
        return writing.execute(select(func.count()).where(entries.c.body.is_not(None))).scalar_one()
