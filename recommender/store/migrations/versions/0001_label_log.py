"""The label log, targets, snapshots and served suggestions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create(table: str, keys: list[str], *columns: sa.schema.SchemaItem) -> None:
    log_id = sa.Column("log_id", sa.Integer, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)
    op.create_table(table, log_id, *(sa.Column(key, sa.Text, primary_key=True) for key in keys), *columns)


def upgrade() -> None:
    key = ["workspace", "recommender", "platform", "project", "feature", "annotator"]
    op.create_table(
        "logs",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in [*key, "uid"]),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ["position", "fits"]),
        sa.UniqueConstraint(*key, name="logs_key"),
    )
    _create(
        "entries",
        ["key"],
        sa.Column("document", sa.Text, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ["position", "stamp"]),
        sa.Column("fingerprint", sa.Text),
        sa.Column("body", sa.LargeBinary),
    )
    op.create_index("entries_by_position", "entries", ["log_id", "position"])
    op.create_index("entries_by_document", "entries", ["log_id", "document"])
    _create("deleted_documents", ["document"])
    _create("targets", ["name"], sa.Column("body", sa.LargeBinary, nullable=False))
    _create(
        "snapshots",
        ["target"],
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    _create("served", ["document", "target"], sa.Column("body", sa.LargeBinary, nullable=False))
