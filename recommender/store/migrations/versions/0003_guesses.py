"""The answers of wrapped bases."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "guesses",
        sa.Column("log_id", sa.Integer, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ["target", "item"]),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
