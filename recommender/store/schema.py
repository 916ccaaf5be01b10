"""The tables. A change here needs a migration in `migrations/versions`; a test holds the two together."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()


def _log_id() -> Column[int]:
    return Column("log_id", Integer, ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)


# One log per Label Studio project, and per INCEpTION project, feature and annotator. `position` counts its changes
# and `fits` its snapshots. `uid` is random, so that a version is not repeated even by a new database.
logs = Table(
    "logs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("recommender", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("feature", Text, nullable=False),
    Column("annotator", Text, nullable=False),
    Column("uid", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("fits", BigInteger, nullable=False),
    UniqueConstraint("workspace", "recommender", "platform", "project", "feature", "annotator", name="logs_key"),
)

# The latest state of each entry. A null `body` is a tombstone: the text is gone and only the key remains.
entries = Table(
    "entries",
    metadata,
    _log_id(),
    Column("key", Text, primary_key=True),
    Column("document", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("fingerprint", Text),
    Column("body", LargeBinary),
    Index("entries_by_position", "log_id", "position"),
    Index("entries_by_document", "log_id", "document"),
)

deleted_documents = Table("deleted_documents", metadata, _log_id(), Column("document", Text, primary_key=True))

targets = Table(
    "targets",
    metadata,
    _log_id(),
    Column("name", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    _log_id(),
    Column("target", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# `stamp` is the time of serving in microseconds. `risks` holds what later flags are ranked against, as 32-bit floats.
served = Table(
    "served",
    metadata,
    _log_id(),
    Column("document", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
    Column("risks", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("served_by_stamp", "log_id", "target", "stamp"),
)

# `base` is the fingerprint of the base that answered.
guesses = Table(
    "guesses",
    metadata,
    _log_id(),
    Column("target", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("base", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
