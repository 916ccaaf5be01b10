"""What was suggested on each document before a person decided it, with the base's own answers. It holds no text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import select

from recommender.domain.arrays import Floats
from recommender.domain.documents import Answer
from recommender.domain.units import Finding
from recommender.store.database import in_parts, now, readable, upsert
from recommender.store.log import Log
from recommender.store.schema import served


@dataclass(frozen=True)
class Served:
    """What was suggested for one document.

    `texts` is a digest of the document's texts, which the findings' places hold for. What is `late` was worked out
    after the document had been labelled.
    """

    texts: str
    findings: tuple[Finding, ...]
    risk: float
    flagged: bool
    by_base: tuple[Answer, ...] = ()
    late: bool = False


_BODY = TypeAdapter(Served)


def load_served(log: Log, target: str, documents: Sequence[str]) -> dict[str, Served]:
    query = select(served.c.document, served.c.body).filter_by(log_id=log.id, view=log.view, target=target)
    with log.database.reading() as connection:
        parts = (connection.execute(query.where(served.c.document.in_(part))) for part in in_parts(documents))
        return readable(_BODY, (row for part in parts for row in part))


def save_served(log: Log, target: str, documents: Mapping[str, tuple[Served, Floats]]) -> None:
    """Store what was served on each document, with the risks by which it was flagged."""
    shared = {"log_id": log.id, "view": log.view, "target": target, "stamp": now()}
    rows = [
        shared | {"document": document, "body": _BODY.dump_json(one), "risks": risks.astype("<f4").tobytes()}
        for document, (one, risks) in documents.items()
    ]
    # A batch of thousands is written in parts, so that a webhook never waits for all of it.
    for part in in_parts(rows):
        with log.database.writing(durable=False) as connection:
            upsert(connection, served, part)


def recent_risks(log: Log, target: str, count: int, *, without: Sequence[str]) -> Floats:
    """Return up to `count` of the latest risks that were served, leaving out those of some documents."""
    query = select(served.c.document, served.c.risks).filter_by(log_id=log.id, view=log.view, target=target)
    with log.database.reading() as connection:
        rows, others = connection.execute(query.order_by(served.c.stamp.desc()).limit(count)), set(without)
        return np.frombuffer(b"".join(row.risks for row in rows if row.document not in others), "<f4")[:count]
