"""Which learner trains a remote model that all its callers share. No other may teach it or ask it."""

from sqlalchemy import delete, select

from recommender.domain.units import digest
from recommender.store.database import Database, upsert
from recommender.store.schema import trainers


def trainer_of(database: Database, model: str) -> str | None:
    with database.reading() as connection:
        learner: str | None = connection.scalar(select(trainers.c.learner).filter_by(model=digest(model)))
    return learner


def claim_model(database: Database, model: str, learner: str) -> None:
    """Make a learner the trainer of a model, unless it has one already."""
    with database.writing() as connection:
        upsert(connection, trainers, [{"model": digest(model), "learner": learner}], replace=False)


def release_model(database: Database, model: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(trainers).filter_by(model=digest(model)))
