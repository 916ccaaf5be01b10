"""Hands heavy fits and the upkeep of linked projects to `recommender worker` processes, through Procrastinate.

A job only says what to look at, and the log says what is left to do. So one that is lost with its worker is simply
asked for again, and one that runs twice does nothing the second time.
"""

import threading
import time
from contextlib import suppress
from typing import Any, Self

import procrastinate
from procrastinate.exceptions import AlreadyEnqueued
from sqlalchemy import inspect

from recommender.connect.upkeep import THREADS, platform_of, tend
from recommender.errors import ConfigError
from recommender.installation import Installation
from recommender.service.learners import Follower
from recommender.store.directory import logs_where
from recommender.store.log import Log
from recommender.store.targets import targets_of

_ASK_AGAIN_SECONDS = 5.0


class Workers:
    def __init__(self, installation: Installation, *, is_worker: bool = False) -> None:
        self._installation, database = installation, installation.database
        if database.is_sqlite:
            raise ConfigError(
                "Workers need PostgreSQL. Set RECOMMENDER_DATABASE_URL, or remove `workers` from the settings."
            )
        address = database.url.set(drivername="postgresql").render_as_string(hide_password=False)
        connector = procrastinate.PsycopgConnector if is_worker else procrastinate.SyncPsycopgConnector
        self._app = procrastinate.App(connector=connector(conninfo=address, min_size=1, max_size=3))
        self._fit = self._app.task(name="fit")(self._run_fit)
        self._upkeep = self._app.task(name="upkeep", retry=procrastinate.RetryStrategy(max_attempts=5, wait=5))(
            self._run_upkeep
        )
        # Fits take processor time and memory, where upkeep mostly waits.
        self._fitting = threading.Semaphore(2)
        self._asked: dict[tuple[Log, str], tuple[int, float]] = {}
        with database.waiting_for("task queue"), database.writing() as connection:
            if not inspect(connection).has_table("procrastinate_jobs"):
                connection.connection.cursor().execute(self._app.schema_manager.get_schema())

    def __enter__(self) -> Self:
        self._app.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._app.close()

    def work(self) -> None:
        """Until a signal ends it."""
        self._app.run_worker(delete_jobs="always", fetch_job_polling_interval=2, concurrency=THREADS)

    def ask_for_fit(self, follower: Follower) -> None:
        log, name, now = follower.log, follower.target.name, time.monotonic()
        number, when = self._asked.get((log, name), (-1, 0))
        if number != follower.fit_number or now - when > _ASK_AGAIN_SECONDS:
            self._asked[log, name] = follower.fit_number, now
            self._defer(self._fit, log_id=log.id, view=log.view, name=name, after=follower.fit_number)

    def ask_for_upkeep(self, log: Log, in_full: bool) -> None:
        self._defer(self._upkeep, log_id=log.id, in_full=in_full)

    def _defer(self, task: Any, seconds: int = 0, **arguments: object) -> None:
        with suppress(AlreadyEnqueued):
            task.configure(queueing_lock=f"{task.name} {arguments}", schedule_in={"seconds": seconds}).defer(
                **arguments
            )

    def _run_fit(self, log_id: int, view: str, name: str, after: int) -> None:
        """`after` is the fit that the server found wanting."""
        engine = self._installation.engine
        self._installation.sweep()
        for log in logs_where(engine.database, id=log_id):
            for target in (target for target in targets_of(log) if target.name == name):
                follower = engine.learners.get(log.seen_by(view), target)
                if follower.fit_number == after:
                    with self._fitting:
                        follower.learner.absorb(newest_first=False)
                        follower.learner.outdate()
                        follower.fit()

    def _run_upkeep(self, log_id: int, in_full: bool) -> None:
        """One that must wait for its project or its platform is put off, so that it keeps no thread from the others."""
        engine, links = self._installation.engine, self._installation.links
        for log in logs_where(engine.database, id=log_id):
            with engine.database.exclusively(f"platform {platform_of(links, log)}") as is_free:
                if not (is_free and tend(engine, links, log, in_full=in_full)):
                    self._defer(self._upkeep, seconds=1, log_id=log_id, in_full=in_full)
