"""The work that a server does by the clock, and not in answer to a request."""

import logging
import threading
import time

from recommender.projects.installation import Installation
from recommender.projects.process import release_memory
from recommender.projects.project import Project
from recommender.store.directory import connected_logs, unfitted_logs

logger = logging.getLogger(__name__)

_SYNC_SECONDS, _SWEEP_SECONDS = 900, 30


class Housekeeping:
    """Starts the work that is left from before a restart. Then it reads every connected project from time to time."""

    def __init__(self, installation: Installation) -> None:
        self._installation, self._stopped, engine = installation, threading.Event(), installation.engine
        for base in engine.learners.all_bases:
            base.load_soon()
        for log in unfitted_logs(engine.database):
            if log.endpoint.recommender in engine.config.recommenders:
                engine.scheduler.fit_later(log)
        threading.Thread(target=self._repeat, name="housekeeping", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()

    def _repeat(self) -> None:
        engine, due = self._installation.engine, 0.0
        while not self._stopped.is_set():
            try:
                self._installation.sweep()
                release_memory()
                if time.monotonic() >= due:
                    for log in connected_logs(engine.database):
                        Project(engine, log).sync_later(in_full=True)
                    due = time.monotonic() + _SYNC_SECONDS
            except Exception:
                logger.exception("Housekeeping failed. It is tried again shortly.")
            self._stopped.wait(_SWEEP_SECONDS)
