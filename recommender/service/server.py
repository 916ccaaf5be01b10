"""Runs the app under gunicorn: one worker process, so that the encoders are loaded once, and many threads."""

import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from alembic.util import CommandError
from gunicorn.app.base import BaseApplication
from sqlalchemy.exc import ArgumentError, DBAPIError

from recommender.config import Settings
from recommender.encoders.catalogue import checkpoints_of, encoders_for, word_checkpoints_of
from recommender.encoders.prepared import prepare
from recommender.errors import ConfigError, EncoderError, shorten
from recommender.service.tokens import RedactingFormatter
from recommender.store.database import Database, sqlite_url

logger = logging.getLogger(__name__)

# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD.
_ALLOCATOR = {-8: 1, -3: 16 * 1024**2, -1: 96 * 1024**2}
_LOGGING = {
    "root": {"level": "WARNING", "handlers": ["stderr"]},
    "loggers": {
        "gunicorn.error": {"level": "INFO", "handlers": [], "propagate": True},
        "gunicorn.access": {"level": "ERROR", "handlers": [], "propagate": False},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "formatters": {"redacting": {"()": RedactingFormatter, "fmt": "%(asctime)s %(levelname)s %(message)s"}},
}


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, bind: str, data_dir: Path, recommenders: Mapping[str, Settings], token: str) -> None:
        self._bind, self._data_dir, self._recommenders, self._token = bind, data_dir, recommenders, token
        self._url = os.environ.get("RECOMMENDER_DATABASE_URL") or sqlite_url(data_dir / "recommender.db")
        self._ready: list[str] = []
        self._cleanup = ExitStack()
        super().__init__()

    def prepare(self) -> None:
        """Migrate the database and fetch the encoders. Without an encoder, labels are still taken."""
        try:
            database = Database(self._url)
            database.migrate()
            database.close()
        except (ArgumentError, CommandError, DBAPIError, ImportError) as error:
            raise ConfigError(
                f"The database cannot be opened: {shorten(str(error), 200)} Check --data-dir or "
                "RECOMMENDER_DATABASE_URL, and that no later release has written to it."
            ) from error
        wanted = (name for settings in self._recommenders.values() for name in encoders_for(settings.encoder))
        for name in dict.fromkeys(wanted):
            try:
                for checkpoint in (*checkpoints_of(name), *word_checkpoints_of(name)):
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
            "control_socket_disable": True,
            "logconfig_dict": _LOGGING,
            "worker_exit": lambda _arbiter, _worker: self._cleanup.close(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        """Runs in the worker, so the arbiter stays small and no thread is started before the fork."""
        _tune_process()
        from recommender.encoders.language import identifier
        from recommender.encoders.loading import Encoders
        from recommender.networks import load_optimisers
        from recommender.service.app import create_app
        from recommender.service.engine import Engine
        from recommender.store.vectors import VectorFile

        # Loading a model holds the interpreter's lock, so it is done now and not under a waiting webhook.
        encoders = Encoders(VectorFile(self._data_dir / "vectors.db"))
        for name in self._ready:
            encoders.get(name)
        identifier()
        load_optimisers()
        # A full collection of the libraries' objects would stall every thread for a tenth of a second.
        gc.freeze()

        engine = Engine(Database(self._url), self._recommenders, encoders)
        self._cleanup.callback(engine.close)
        return create_app(engine, self._token)


def _tune_process() -> None:
    # A fit leaves half of the cores to the requests. The libraries read this when they are imported.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 2) // 2)))
    # At the default interval, a busy thread would add 5 ms to each step of a webhook.
    sys.setswitchinterval(0.0005)
    # Threads share one heap, or each would keep the memory of its own largest request. Buffers of a request's size
    # stay in it, because fresh pages are slow to get; those of a fit go back to the system.
    if platform.libc_ver()[0] == "glibc":
        for option, value in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(option, value)
