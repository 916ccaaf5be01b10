"""Copies an installation's rows to another database: a backup, a restore, a move, or one workspace's export."""

from sqlalchemy import delete, func, insert, select, text

from recommender.errors import ConfigError
from recommender.store.database import Database
from recommender.store.schema import entries, logs, metadata, workspaces

_ROWS_AT_ONCE = 200


def copy_database(source: Database, goal: Database, *, workspace: str | None = None) -> int:
    """As the source was at one moment, while it may be in use. All is copied or nothing. Returns the labels copied."""
    with source.snapshot() as reading, goal.writing() as writing:
        if writing.scalar(select(func.count()).select_from(logs)):
            raise ConfigError("The database to write to holds projects already. Use an empty one.")
        writing.execute(delete(workspaces).where(workspaces.c.name == workspace) if workspace else delete(workspaces))
        own = select(logs.c.id).filter_by(workspace=workspace)
        for table in metadata.sorted_tables:
            query = select(table)
            if workspace:
                column = {workspaces: workspaces.c.name, logs: logs.c.workspace}.get(table)
                query = query.where(table.c.log_id.in_(own) if column is None else column == workspace)
            for rows in reading.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE}).partitions():
                writing.execute(insert(table), [row._asdict() for row in rows])
        if writing.dialect.name == "postgresql":
            writing.execute(text("SELECT setval(pg_get_serial_sequence('logs', 'id'), coalesce(max(id), 1)) FROM logs"))
        return writing.execute(select(func.count()).where(entries.c.body.is_not(None))).scalar_one()
