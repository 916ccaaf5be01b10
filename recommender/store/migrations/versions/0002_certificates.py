"""Certificates, the audit's own state, forgetting by place, and sessions."""

import ast
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_FOREVER = 2**63 - 1


def _log_id() -> sa.Column[int]:
    return sa.Column("log_id", sa.Integer, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.add_column("entries", sa.Column("forgotten", sa.LargeBinary))
    op.add_column("documents", sa.Column("flags", sa.LargeBinary))
    op.add_column("documents", sa.Column("had_draw", sa.Boolean, nullable=False, server_default=sa.false()))
    counts = (sa.Column(name, sa.Integer, nullable=False) for name in ("redraws", "attempts"))
    op.create_table("audits", _log_id(), sa.Column("rate", sa.Float), *counts)
    op.create_table(
        "certificates",
        _log_id(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("written_at", sa.BigInteger),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("verdict", "body")),
    )
    op.create_table(
        "trainers", sa.Column("model", sa.Text, primary_key=True), sa.Column("learner", sa.Text, nullable=False)
    )
    op.create_table(
        "sessions",
        sa.Column("token_hash", sa.Text, primary_key=True),
        sa.Column("admin_hash", sa.Text, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "probes",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    # Snapshots had no checksum and are fitted again. A stored bound may have been too low.
    op.execute("DELETE FROM snapshots")
    op.execute("DELETE FROM notes WHERE name = 'verdict'")
    _keep_audits()
    _keep_forgotten()


def _keep_audits() -> None:
    """Which deleted documents were in the audit was not recorded, so each counts if its draw says that it was."""
    audited = "log_id IN (SELECT log_id FROM documents WHERE audit)"
    op.execute(f"INSERT INTO audits SELECT DISTINCT log_id, CAST(NULL AS FLOAT), 0, 0 FROM documents WHERE {audited}")
    op.execute(
        f"""UPDATE documents SET had_draw = TRUE WHERE {audited} AND (audit OR NOT EXISTS (
            SELECT 1 FROM entries WHERE entries.log_id = documents.log_id AND document = documents.key
            AND entries.body IS NOT NULL))"""
    )
    deleted = f"tombstones WHERE kind = 'document' AND {audited}"
    op.execute(f"INSERT INTO tombstones SELECT log_id, 'audit', name, stamp FROM {deleted}")
    # Connecting stored the share that it chose as if a lead had set it. It chose a tenth, or an odd share below that.
    logs = sa.table("logs", sa.column("id"), sa.column("plan", sa.JSON), sa.column("link"))
    audits, connection = sa.table("audits", sa.column("log_id"), sa.column("rate")), op.get_bind()
    for log_id, plan in connection.execute(sa.select(logs.c.id, logs.c.plan).where(logs.c.link.is_not(None))).all():
        share = plan.pop("audit_share", 0)
        if share == 0.1 or (share < 0.1 and round(share * 10_000) % 50):
            connection.execute(sa.update(logs).filter_by(id=log_id).values(plan=plan))
            connection.execute(sa.update(audits).filter_by(log_id=log_id).values(rate=share))


def _keep_forgotten() -> None:
    """A forgotten mark moves from a tombstone to its entry. Its labels were not recorded, so any stays forgotten."""
    connection, places = op.get_bind(), dict[tuple[int, str], list[object]]()
    query = "SELECT log_id, name, feature FROM tombstones JOIN logs ON logs.id = log_id WHERE kind = 'mark'"
    for log_id, name, feature in connection.execute(sa.text(query)).all():
        key, _, span = name.rpartition(" (")
        places.setdefault((log_id, key), []).append({"target": feature, "span": ast.literal_eval(f"({span}")})
    for (log_id, key), forgotten in places.items():
        connection.execute(
            sa.text("UPDATE entries SET forgotten = :forgotten WHERE log_id = :log_id AND key = :key"),
            {"forgotten": json.dumps(forgotten).encode(), "log_id": log_id, "key": key},
        )
    op.execute("DELETE FROM tombstones WHERE kind = 'mark'")
    # No platform sends these again, so only a person's new decision can have the same key.
    op.execute(
        f"""UPDATE entries SET stamp = 0 WHERE stamp = {_FOREVER}
            AND (author = 'imported file' OR log_id IN (SELECT id FROM logs WHERE platform = 'python'))"""
    )
