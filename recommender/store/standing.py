"""Where a document stands in the expert queue, as SQL. It follows from the entries, so it cannot fall out of step."""

from functools import lru_cache

from sqlalchemy import BigInteger, and_, case, cast, exists, func, select, true

from recommender.store.log import CURATOR
from recommender.store.schema import documents, entries

# A person's request comes before what the lead has sent, and both come before the model's flags.
ASKED_PRIORITY, SENT_PRIORITY = 1e9, 1e4


class Standing:
    """Expressions on a row of `documents`. `DocumentState` explains those that it has too.

    `on_it` and `is_answer` also concern a row of `entries`.
    """

    def __init__(self, log_id: int, experts: tuple[str, ...]) -> None:
        requests, by_expert = entries.alias("requests"), entries.c.author.in_([*experts, CURATOR])
        in_log = and_(requests.c.log_id == log_id, requests.c.asked_at.is_not(None))
        is_asked = documents.c.key.in_(select(requests.c.document).where(in_log).correlate(None))
        asking = select(requests.c.asked_by).where(in_log, requests.c.document == documents.c.key)
        later = exists().where(in_log, requests.c.document == entries.c.document, requests.c.asked_at > entries.c.stamp)

        self.on_it = and_(entries.c.log_id == log_id, entries.c.document == documents.c.key)
        self.is_answer = and_(
            self.on_it,
            entries.c.body.is_not(None),
            entries.c.finished,
            by_expert if experts else true(),
            entries.c.stamp > documents.c.flagged_at,
            entries.c.asked_by.is_distinct_from(entries.c.author),
            ~later.correlate(entries),
        )
        self.labelled = exists().where(self.on_it, entries.c.body.is_not(None)).correlate(documents)
        self.answered = exists().where(self.is_answer).correlate(documents)
        latest = asking.order_by(requests.c.asked_at.desc()).limit(1).correlate(documents)
        self.asker = case((is_asked, latest.scalar_subquery()))
        self.flag = func.coalesce(documents.c.flag, case((is_asked, "person")))
        self.priority = case((is_asked, ASKED_PRIORITY), else_=documents.c.priority)
        self.queued = documents.c.audit | documents.c.flag.is_not(None) | is_asked
        self.awaiting = self.queued & ~self.answered
        # The sum of whole stamps could overflow.
        stamps = select(cast(func.sum(entries.c.stamp % 2**30 + 1), BigInteger)).where(self.on_it).correlate(documents)
        self.revision = case((self.awaiting, 1 + func.coalesce(stamps.scalar_subquery(), 0)), else_=0)


# Building the expressions takes longer than a query on one document.
standing_in = lru_cache(maxsize=256)(Standing)
