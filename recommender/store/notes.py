"""Facts about a project that are kept for the dashboard. Any may be lost without harm."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import delete
from sqlalchemy.exc import SQLAlchemyError

from recommender.domain.units import Gain
from recommender.errors import message_of
from recommender.store.database import now, rows_with, upsert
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

    def value_or(self, log: Log, default: T) -> T:
        return noted.value if (noted := self.load(log)) else default

    def update(self, log: Log, value: T) -> None:
        """Save a value unless it is stored already. That spares most callers a write."""
        if (noted := self.load(log)) is None or noted.value != value:
            self.save(log, value)

    def drop(self, log: Log) -> None:
        with log.database.writing(durable=False) as connection:
            connection.execute(delete(notes).filter_by(log_id=log.id, name=self._name))

    def load(self, log: Log) -> Noted[T] | None:
        with log.database.reading() as connection:
            row = rows_with(connection, notes, log_id=log.id, name=self._name).first()
        try:
            return Noted(self._adapter.validate_json(row.body), row.position, row.stamp) if row else None
        except ValidationError:
            return None


LAST_ERROR, TITLE, BASE_STATES = Note("error", str), Note("title", str), Note("bases", list[str])
# Why the last strong model could not be trained.
IMPROVING_ERROR = Note("improving error", str)
# How many annotations and how many documents the platform last said that it has.
PLATFORM_COUNT, PLATFORM_DOCUMENTS = Note("count", int), Note("documents", int)
# What people call the users whom the platform names by a number.
USER_NAMES = Note("users", dict[str, str])
# The platform's address of each view of the queue that we have added there, by the view's name.
VIEWS = Note("views", dict[str, str])
# Why each of some documents was passed over, and each of some controls is left alone.
SKIPPED, LEFT_ALONE = Note("skipped", dict[str, str]), Note("left alone", dict[str, str])
# The labelling config that the platform last sent.
CONFIG = Note("config", str)
# Whether any document shows something that cannot be read.
PARTLY_READ = Note("partly read", bool)


def suspects_in(target: str) -> Note[list[str]]:
    """Return the note of the annotators who seem careless with one target."""
    return Note(f"suspects {target}", list[str])


@lru_cache(1024)
def gain_in(target: str, view: str) -> Note[Gain]:
    """Return the note of what one learner's strong model earns."""
    return Note(f"gain {target}\n{view}", Gain)


@contextmanager
def noting_errors(log: Log) -> Iterator[None]:
    """Store any error for the dashboard, and raise it again."""
    try:
        yield
    except Exception as error:
        with suppress(SQLAlchemyError):
            LAST_ERROR.save(log, message_of(error))
        raise
