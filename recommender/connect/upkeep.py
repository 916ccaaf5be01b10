"""Keeps every linked project up to date: after its events, at start-up, and then from time to time."""

import logging
import threading
import time
from collections.abc import Callable

from recommender.connect.inception import InceptionProject
from recommender.connect.label_studio import LabelStudioProject, upkeep_name
from recommender.connect.link import Links
from recommender.connect.progress import Progress, quietly
from recommender.errors import ConfigError
from recommender.service.auditing import draw_audit
from recommender.service.background import Background
from recommender.service.engine import Engine, noting_errors
from recommender.service.queue import refill
from recommender.store.directory import linked_logs
from recommender.store.log import Log

logger = logging.getLogger(__name__)

_RECONCILE_SECONDS, _SWEEP_SECONDS = 900, 30
# A platform that hangs takes only its own few threads.
THREADS, _THREADS_PER_PLATFORM = 16, 2


def project_of(
    engine: Engine, links: Links, log: Log, progress: Progress = quietly
) -> LabelStudioProject | InceptionProject:
    link = links.load(log)
    if log.endpoint.platform == "inception":
        return InceptionProject(engine, log, link, progress)
    project = LabelStudioProject(engine, log.endpoint, link, progress)
    if project.log.id != log.id:
        raise ConfigError("Label Studio now has another project under this number. Connect that one anew.")
    return project


def platform_of(links: Links, log: Log) -> str:
    """Names the projects of one workspace that wait for the same platform."""
    try:
        return f"{log.endpoint.workspace} {links.load(log).url}"
    except ConfigError:
        return log.endpoint.workspace


def tend(engine: Engine, links: Links, log: Log, *, in_full: bool) -> bool:
    """False if another process is at it."""
    with engine.database.exclusively(upkeep_name(log)) as is_ours, noting_errors(log):
        if is_ours and (log := log.reopened()).is_linked:
            project = project_of(engine, links, log)
            if in_full:
                project.reconcile()
                draw_audit(engine, log)
                engine.learn_now(log)
            # The tab must lose an answered task at once, and not only after a ranking.
            project.show()
            if refill(engine, log):
                project.show()
        return is_ours


def tend_in_turn(engine: Engine, links: Links, log: Log, *, in_full: bool) -> None:
    """`tend`, once no other process is at it."""
    while not tend(engine, links, log, in_full=in_full):
        time.sleep(1)


class Upkeep:
    """`sweep` is any other housekeeping. With `hand_over`, a worker process does the tending."""

    def __init__(
        self,
        engine: Engine,
        links: Links,
        sweep: Callable[[], None],
        hand_over: Callable[[Log, bool], None] | None = None,
    ) -> None:
        self._engine, self._links, self._sweep, self._hand_over = engine, links, sweep, hand_over
        self._background, self._stopped = (
            Background(threads=THREADS, per_owner=_THREADS_PER_PLATFORM),
            threading.Event(),
        )
        engine.tend = self.ask
        threading.Thread(target=self._repeat, name="upkeep", daemon=True).start()

    def ask(self, log: Log, in_full: bool) -> None:
        def step() -> bool:
            if self._hand_over:
                self._hand_over(log, in_full)
                return True
            return tend(self._engine, self._links, log, in_full=in_full)

        if log.is_linked and log.endpoint.recommender in self._engine.config.recommenders:
            self._background.submit((log.id, in_full), step, platform_of(self._links, log))

    def close(self) -> None:
        self._stopped.set()
        self._background.stop(patience=10)

    def _repeat(self) -> None:
        due = 0.0
        while not self._stopped.is_set():
            try:
                self._sweep()
                if time.monotonic() >= due:
                    for log in linked_logs(self._engine.database):
                        self.ask(log, True)
                    due = time.monotonic() + _RECONCILE_SECONDS
            except Exception:
                logger.exception("Housekeeping failed. It is tried again shortly.")
            self._stopped.wait(_SWEEP_SECONDS)
