"""The tables. A change here needs a migration in `migrations/versions`; a test holds the two together.

Times are microseconds since 1970. A `view` names the annotator whose learner a row belongs to, or is empty.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)
from sqlalchemy.schema import SchemaItem

metadata = MetaData()


def _beside_log(name: str, keys: list[str], *others: SchemaItem) -> Table:
    log_id = Column("log_id", Integer, ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)
    return Table(name, metadata, log_id, *(Column(key, Text, primary_key=True) for key in keys), *others)


# `recommenders` lists those that a workspace may use, or is null for all. The first workspace's token is not here.
workspaces = Table(
    "workspaces",
    metadata,
    Column("name", Text, primary_key=True),
    Column("uid", Text, nullable=False),
    Column("token_hash", Text, unique=True),
    Column("admin_hash", Text, unique=True),
    Column("recommenders", JSON),
)

# One log per Label Studio project, and per INCEpTION project and feature. `position` counts its changes and `fits`
# its snapshots. `uid` is random, so that a version is not repeated even by a new database. `plan` holds the project's
# own settings, and `link` how to call its platform, encrypted.
logs = Table(
    "logs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("workspace", Text, ForeignKey("workspaces.name", ondelete="CASCADE"), nullable=False),
    Column("recommender", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("feature", Text, nullable=False),
    Column("uid", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("fits", BigInteger, nullable=False),
    Column("changed_at", BigInteger, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("link", LargeBinary),
    UniqueConstraint("workspace", "recommender", "platform", "project", "feature", name="logs_key"),
    sqlite_autoincrement=True,
)

# The latest state of each entry. With a null `body`, the text is gone and only the key and the stamp remain.
# `forgotten` lists the places whose labels a lead has had forgotten. While an entry asks for an expert, `asked_by` says
# who did and `asked_at` since when. `seconds` is the time that its author took.
entries = _beside_log(
    "entries",
    ["key"],
    Column("document", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("finished", Boolean, nullable=False),
    Column("fingerprint", Text),
    Column("body", LargeBinary),
    Column("forgotten", LargeBinary),
    Column("asked_by", Text),
    Column("asked_at", BigInteger),
    Column("seconds", Float),
    Index("entries_by_request", "log_id", "asked_at"),
    Index("entries_by_position", "log_id", "position"),
    Index("entries_by_document", "log_id", "document"),
)

# What must not come back: a `document`, or what an `author` or the whole `project` had up to a time. An `audit`
# tombstone stands for a deleted document of the audit, which the error bound must still count.
tombstones = _beside_log("tombstones", ["kind", "name"], Column("stamp", BigInteger, nullable=False))

targets = _beside_log("targets", ["name"], Column("body", LargeBinary, nullable=False))

# `fit` is the log's count of fits when this one was stored.
snapshots = _beside_log(
    "snapshots",
    ["view", "target"],
    Column("position", BigInteger, nullable=False),
    Column("fit", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# `risks` holds what later flags are ranked against, as 32-bit floats.
served = _beside_log(
    "served",
    ["view", "document", "target"],
    Column("stamp", BigInteger, nullable=False),
    Column("risks", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("served_by_stamp", "log_id", "view", "target", "stamp"),
)

# `base` is the fingerprint of the base that answered.
guesses = _beside_log(
    "guesses",
    ["view", "target", "item"],
    Column("base", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# The pool: every document that we know of, and its state in the expert queue. `flag` says who raised it first, unless
# that was an entry, and only an entry stamped after `flagged_at` answers it. `shown_at` and `shown_revision` are the
# log position and the document's revision that the platform last got from us; the first is null if that is unknown.
# `machine` holds the labels that `finish` wrote, and `flags` the flags written to INCEpTION. `had_draw` tells whether
# it has had its chance of joining the audit. `data` is all that the platform holds for it, as JSON, for exports.
documents = _beside_log(
    "documents",
    ["key"],
    Column("digest", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("audit", Boolean, nullable=False),
    Column("flagged_at", BigInteger, nullable=False),
    Column("priority", Float, nullable=False),
    Column("flag", Text),
    Column("shown_at", BigInteger),
    Column("machine", LargeBinary),
    Column("body", LargeBinary, nullable=False),
    Column("flags", LargeBinary),
    Column("had_draw", Boolean, nullable=False, server_default=false()),
    Column("data", LargeBinary),
    Column("shown_revision", BigInteger, nullable=False, server_default="0"),
)
# The model's flags are blind to the audit, so they take a document out of it and out of the open ones alike. A person's
# flag does not: people see the audit, and flag its hardest documents.
IN_RANDOM_AUDIT = documents.c.audit & documents.c.flag.is_distinct_from("model")

# `rate` is each document's chance of being in the audit, or null if that is the `audit_share` of the settings.
# `redraws` counts how often the audit was started anew, and `attempts` the models that were tested against any draw.
audits = _beside_log(
    "audits",
    [],
    Column("rate", Float),
    Column("redraws", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
)

# `verdict` and `body` never change. `written_at` is set once all of a certificate's labels are on the platform.
certificates = _beside_log(
    "certificates",
    [],
    Column("number", Integer, primary_key=True),
    Column("written_at", BigInteger),
    Column("verdict", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# What the dashboard shows and is slow to work out or known to one process only, as of a log position.
notes = _beside_log(
    "notes",
    ["name"],
    Column("position", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# The learner that trains a remote model which is shared by all who call it. Both are digests. A row outlives its
# project, as the labels in that model do.
trainers = Table("trainers", metadata, Column("model", Text, primary_key=True), Column("learner", Text, nullable=False))

# Who is signed in to the dashboard, under which admin token.
sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("admin_hash", Text, nullable=False),
    Column("ends_at", BigInteger, nullable=False),
)

# One row, which `/ready` writes to learn whether a label could be written.
probes = Table(
    "probes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
)
