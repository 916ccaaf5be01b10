"""What was suggested for each unit before a person decided it, with the base's own answer. It holds no text."""

from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter
from sqlalchemy import select

from recommender.store.database import in_parts, upsert
from recommender.store.log import Log
from recommender.store.schema import served
from recommender.units import Suggestion

# By document key, then by unit key.
Served = Mapping[str, dict[str, Suggestion]]

_BODY = TypeAdapter(dict[str, Suggestion])


def load_served(log: Log, target: str, documents: Sequence[str]) -> Served:
    query = select(served).filter_by(log_id=log.id, target=target)
    with log.database.reading() as connection:
        parts = (connection.execute(query.where(served.c.document.in_(part))) for part in in_parts(documents))
        return {row.document: _BODY.validate_json(row.body) for part in parts for row in part}


def save_served(log: Log, target: str, suggestions: Served) -> None:
    key = {"log_id": log.id, "target": target}
    rows = [key | {"document": document, "body": _BODY.dump_json(some)} for document, some in suggestions.items()]
    # A batch of thousands is written in parts, so that a webhook never waits for all of it.
    for part in in_parts(rows):
        with log.database.writing() as connection:
            upsert(connection, served, part)
