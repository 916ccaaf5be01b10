"""A request for an expert belongs to the entry that makes it. Also the time that an entry took, and a task's data."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("entries", sa.Column("asked_by", sa.Text))
    op.add_column("entries", sa.Column("asked_at", sa.BigInteger))
    op.add_column("entries", sa.Column("seconds", sa.Float))
    op.create_index("entries_by_request", "entries", ["log_id", "asked_at"])
    op.add_column("documents", sa.Column("data", sa.LargeBinary))
    op.add_column("documents", sa.Column("shown_revision", sa.BigInteger, nullable=False, server_default="0"))
    # No document has a negative revision, so the queue is shown afresh.
    op.execute("UPDATE documents SET shown_revision = -1 WHERE shown_flag")
    op.drop_column("documents", "shown_flag")

    # A request whose entry is gone cannot be taken back, and stays on its document.
    same = "documents.log_id = entries.log_id AND documents.key = entries.document"
    asked = f"{same} AND reason = 'Annotator ' || entries.author || ' asked for an expert.'"
    op.execute(
        f"""UPDATE entries SET asked_by = author, asked_at = (SELECT flagged_at FROM documents WHERE {asked})
            WHERE EXISTS (SELECT 1 FROM documents WHERE {asked} AND flagged_at <= entries.stamp)"""
    )
    op.execute(
        f"""UPDATE documents SET flag = NULLIF(flag, 'person'), flagged_at = -1, priority = 0, reason = ''
            WHERE EXISTS (SELECT 1 FROM entries WHERE {same} AND asked_at IS NOT NULL)"""
    )
