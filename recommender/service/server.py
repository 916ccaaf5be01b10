"""Runs the app under gunicorn: one worker process, so that the encoders are loaded once, and many threads."""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from gunicorn.app.base import BaseApplication

from recommender.encoders.catalogue import checkpoints_for, encoders_for
from recommender.encoders.prepared import prepare
from recommender.errors import EncoderError
from recommender.installation import Installation
from recommender.service.logs import LOGGING
from recommender.service.process import tune_process
from recommender.store.workspaces import FIRST

logger = logging.getLogger(__name__)


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, bind: str, installation: Installation, on_listening: Callable[[], None]) -> None:
        self._bind, self._installation, self._on_listening = bind, installation, on_listening
        self._ready: list[str] = []
        self._cleanup = ExitStack()
        super().__init__()

    def prepare(self) -> None:
        """Fetch the encoders. Without one, labels are still taken."""
        wanted = (
            name
            for settings in self._installation.config.recommenders.values()
            for name in encoders_for(settings.encoder)
        )
        for name in dict.fromkeys(wanted):
            try:
                for checkpoint in checkpoints_for([name]):
                    prepare(checkpoint)
                self._ready.append(name)
            except EncoderError as error:
                logger.error("%s Labels are kept meanwhile.", error)

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "workers": 1,
            "worker_class": "gthread",
            # Many may wait in `predict` for a model, while webhooks must always find a free thread.
            "threads": 64,
            "timeout": 300,
            # A request that is sent just as an idle connection is closed would be lost, and no platform resends one.
            "keepalive": 0,
            "control_socket_disable": True,
            "logconfig_dict": LOGGING,
            "when_ready": lambda _arbiter: self._on_listening(),
            # A connection must not be shared across a fork.
            "pre_fork": lambda _arbiter, _worker: self._installation.database.close(),
            "worker_exit": lambda _arbiter, _worker: self._cleanup.close(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        """Runs in the worker, so the arbiter stays small and no thread is started before the fork."""
        tune_process()
        from recommender.connect.upkeep import Upkeep
        from recommender.encoders.language import identifier
        from recommender.networks import load_optimisers
        from recommender.service.app import create_app

        # Loading a model holds the interpreter's lock, so it is done now and not under a waiting webhook.
        installation, engine = self._installation, self._installation.engine
        for name in self._ready:
            installation.encoders_of(FIRST).get(name)
        identifier()
        load_optimisers()
        self._cleanup.callback(installation.close)
        workers = None
        if installation.config.workers:
            from recommender.service.workers import Workers

            workers = self._cleanup.enter_context(Workers(installation))
            engine.hand_over = workers.ask_for_fit
        upkeep = Upkeep(engine, installation.links, installation.sweep, workers.ask_for_upkeep if workers else None)
        self._cleanup.callback(upkeep.close)
        app = create_app(installation)
        self._cleanup.callback(app.extensions["reviews"].close)
        engine.resume()
        # A full collection of the libraries' objects would stall every thread for a tenth of a second.
        gc.freeze()
        return app
