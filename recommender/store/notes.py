"""Facts about a project that are kept for the dashboard. Any may be lost without harm."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from recommender.errors import RecommenderError
from recommender.store.database import now, upsert
from recommender.store.log import Log
from recommender.store.schema import notes


@dataclass(frozen=True)
class Noted[T]:
    value: T
    position: int
    stamp: int


class Note[T]:
    def __init__(self, name: str, kind: type[T]) -> None:
        self._name, self._adapter = name, TypeAdapter(kind)

    def save(self, log: Log, value: T, position: int = 0) -> None:
        row = {"log_id": log.id, "name": self._name, "position": position, "stamp": now()}
        with log.database.writing(durable=False) as connection:
            upsert(connection, notes, [row | {"body": self._adapter.dump_json(value)}])

    def load(self, log: Log) -> Noted[T] | None:
        with log.database.reading() as connection:
            row = connection.execute(select(notes).filter_by(log_id=log.id, name=self._name)).first()
        try:
            return Noted(self._adapter.validate_json(row.body), row.position, row.stamp) if row else None
        except ValidationError:
            return None


LAST_ERROR, TITLE, BASE_STATE = Note("error", str), Note("title", str), Note("base", str)
# How many annotations the platform last said that it has.
PLATFORM_COUNT = Note("count", int)
# Why each of some documents was passed over, and each of some controls is left alone.
SKIPPED, LEFT_ALONE = Note("skipped", dict[str, str]), Note("left alone", dict[str, str])


@contextmanager
def noting_errors(log: Log) -> Iterator[None]:
    """Store any error for the dashboard, and raise it again. Only our own messages are safe to show there."""
    try:
        yield
    except Exception as error:
        with suppress(SQLAlchemyError):
            is_ours = isinstance(error, RecommenderError)
            LAST_ERROR.save(
                log, str(error) if is_ours else f"{type(error).__name__}; the server's log has the details."
            )
        raise
