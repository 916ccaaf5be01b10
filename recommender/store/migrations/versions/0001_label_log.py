"""Workspaces, the label log, and what is kept beside it."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _create(table: str, keys: list[str], *columns: sa.schema.SchemaItem) -> None:
    log_id = sa.Column("log_id", sa.Integer, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)
    op.create_table(table, log_id, *(sa.Column(key, sa.Text, primary_key=True) for key in keys), *columns)


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.Text, "uid"),
        sa.Column("token_hash", sa.Text, unique=True),
        sa.Column("admin_hash", sa.Text, unique=True),
        sa.Column("recommenders", sa.JSON),
    )
    key = ["workspace", "recommender", "platform", "project", "feature"]
    op.create_table(
        "logs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("workspace", sa.Text, sa.ForeignKey("workspaces.name", ondelete="CASCADE"), nullable=False),
        *_required(sa.Text, *key[1:], "uid"),
        *_required(sa.BigInteger, "position", "fits", "changed_at"),
        *_required(sa.JSON, "plan"),
        sa.Column("link", sa.LargeBinary),
        sa.UniqueConstraint(*key, name="logs_key"),
        sqlite_autoincrement=True,
    )
    op.bulk_insert(sa.table("workspaces", sa.column("name"), sa.column("uid")), [{"name": "default", "uid": "default"}])
    _create(
        "entries",
        ["key"],
        *_required(sa.Text, "document", "author"),
        *_required(sa.BigInteger, "position", "stamp"),
        *_required(sa.Boolean, "finished"),
        sa.Column("fingerprint", sa.Text),
        sa.Column("body", sa.LargeBinary),
    )
    op.create_index("entries_by_position", "entries", ["log_id", "position"])
    op.create_index("entries_by_document", "entries", ["log_id", "document"])
    _create("tombstones", ["kind", "name"], *_required(sa.BigInteger, "stamp"))
    _create("targets", ["name"], *_required(sa.LargeBinary, "body"))
    _create(
        "snapshots",
        ["view", "target"],
        *_required(sa.BigInteger, "position", "fit"),
        *_required(sa.LargeBinary, "body"),
    )
    _create(
        "served",
        ["view", "document", "target"],
        *_required(sa.BigInteger, "stamp"),
        *_required(sa.LargeBinary, "risks", "body"),
    )
    op.create_index("served_by_stamp", "served", ["log_id", "view", "target", "stamp"])
    _create("guesses", ["view", "target", "item"], *_required(sa.Text, "base"), *_required(sa.LargeBinary, "body"))
    _create(
        "documents",
        ["key"],
        *_required(sa.Text, "digest", "name", "reason"),
        *_required(sa.Boolean, "audit"),
        *_required(sa.BigInteger, "flagged_at"),
        *_required(sa.Float, "priority"),
        sa.Column("flag", sa.Text),
        sa.Column("shown_at", sa.BigInteger),
        sa.Column("shown_flag", sa.Boolean),
        sa.Column("machine", sa.LargeBinary),
        *_required(sa.LargeBinary, "body"),
    )
    _create("notes", ["name"], *_required(sa.BigInteger, "position", "stamp"), *_required(sa.LargeBinary, "body"))
