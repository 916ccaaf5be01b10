"""Hands heavy fits, strong models and syncing to `recommender worker` processes, through Procrastinate.

A job only says what to look at, and the log says what is left to do. So a job that is lost with its worker is simply
asked for again, and one that runs twice does nothing the second time.
"""

import time
from contextlib import suppress
from typing import Any

import procrastinate
from procrastinate.exceptions import AlreadyEnqueued
from sqlalchemy import inspect

from recommender.errors import ConfigError
from recommender.store.database import Database
from recommender.store.log import Log
from recommender.suggesting.online import OnlineLearner

_ASK_AGAIN_SECONDS = 5.0


class JobQueue:
    """The queue of jobs in the database. A server adds to it, and a worker runs its `app`."""

    def __init__(self, database: Database, *, is_worker: bool = False) -> None:
        if database.is_sqlite:
            raise ConfigError(
                "Workers need PostgreSQL. Set RECOMMENDER_DATABASE_URL, or remove `workers` from the settings."
            )
        address = database.url.set(drivername="postgresql").render_as_string(hide_password=False)
        connector = procrastinate.PsycopgConnector if is_worker else procrastinate.SyncPsycopgConnector
        self.app = procrastinate.App(connector=connector(conninfo=address, min_size=1, max_size=3))
        self._asked: dict[tuple[str, Log, str], tuple[int, float]] = {}
        with database.waiting_for("task queue"), database.writing() as connection:
            if not inspect(connection).has_table("procrastinate_jobs"):
                connection.connection.cursor().execute(self.app.schema_manager.get_schema())
        if not is_worker:
            self.app.open()

    def close(self) -> None:
        self.app.close()

    def ask_for_fit(self, online: OnlineLearner) -> None:
        self._ask("fit", online, after=online.fit_number)

    def ask_to_improve(self, online: OnlineLearner) -> None:
        self._ask("improve", online)

    def ask_for_sync(self, log_id: int, in_full: bool, *, seconds: int = 0) -> None:
        self._defer("sync", seconds, log_id=log_id, in_full=in_full)

    def _ask(self, job: str, online: OnlineLearner, **arguments: Any) -> None:
        log, name, now = online.log, online.target.name, time.monotonic()
        number, when = self._asked.get((job, log, name), (-1, 0))
        if number != online.fit_number or now - when > _ASK_AGAIN_SECONDS:
            self._asked[job, log, name] = online.fit_number, now
            self._defer(job, 0, log_id=log.id, view=log.view, name=name, **arguments)

    def _defer(self, job: str, seconds: int, **arguments: Any) -> None:
        configured = self.app.configure_task(job, queueing_lock=f"{job} {arguments}", schedule_in={"seconds": seconds})
        with suppress(AlreadyEnqueued):
            configured.defer(**arguments)
