"""What a wrapped base said of each item. It is kept, because a call may be slow, paid for, or too late to be fair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import select

from recommender.bases.protocol import Guess
from recommender.domain.documents import Span
from recommender.store.database import in_parts, readable, upsert
from recommender.store.log import Log
from recommender.store.schema import guesses


@dataclass(frozen=True, slots=True)
class StoredGuesses:
    """A base's answer for one item.

    `spans` and `tokens` are the item's. `asked` is a digest of what else the answer rests on, and `time` its age.
    """

    guesses: tuple[Guess, ...] | None
    spans: tuple[Span, ...]
    tokens: tuple[Span, ...]
    asked: str
    time: float


_BODY = TypeAdapter(StoredGuesses)


def load_guesses(log: Log, target: str, base: str, items: Sequence[str]) -> dict[str, StoredGuesses]:
    query = select(guesses.c.item, guesses.c.body).filter_by(log_id=log.id, view=log.view, target=target, base=base)
    with log.database.reading() as connection:
        parts = (connection.execute(query.where(guesses.c.item.in_(part))) for part in in_parts(items))
        return readable(_BODY, (row for part in parts for row in part))


def save_guesses(log: Log, target: str, base: str, said: Mapping[str, StoredGuesses]) -> None:
    """Replace what an earlier base said."""
    shared = {"log_id": log.id, "view": log.view, "target": target, "base": base}
    rows = [shared | {"item": item, "body": _BODY.dump_json(one)} for item, one in said.items()]
    with log.database.writing(durable=False) as connection:
        upsert(connection, guesses, rows)
