"""Runs the app under gunicorn: one worker process, so that the encoders are loaded once, and many threads."""

import gc
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from gunicorn.app.base import BaseApplication

from recommender.projects.installation import Installation
from recommender.web.logs import LOGGING


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, bind: str, installation: Installation, on_listening: Callable[[], None]) -> None:
        self._bind, self._installation, self._on_listening = bind, installation, on_listening
        self._cleanup = ExitStack()
        super().__init__()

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
        """Return the app. This runs in the worker, so the arbiter stays small and no thread starts before the fork."""
        from recommender.encoders.language import identifier
        from recommender.learning.networks import load_optimisers
        from recommender.projects.housekeeping import Housekeeping
        from recommender.web.app import create_app

        installation = self._installation
        # The tasks import their learners only when they need them.
        for module in ("label_learner", "writing.descriptions", "writing.paraphrases"):
            import_module(f"recommender.learning.{module}")
        identifier()
        load_optimisers()
        self._cleanup.callback(installation.close)
        app = create_app(installation)
        self._cleanup.callback(Housekeeping(installation).close)
        # A full collection of the libraries' objects would stall every thread for a tenth of a second.
        gc.freeze()
        return app
