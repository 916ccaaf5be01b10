"""Served suggestions hold findings, with their time and their risks."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_table("served")
    op.create_table(
        "served",
        sa.Column("log_id", sa.Integer, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ["document", "target"]),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ["risks", "body"]),
    )
    op.create_index("served_by_stamp", "served", ["log_id", "target", "stamp"])
