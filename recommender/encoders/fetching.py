"""Fetches models in the background, while the server goes on without them."""

import logging
import threading
import time

from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.prepared import prepare
from recommender.errors import EncoderError

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 60


class Fetcher:
    """A model that could not be fetched is tried again when it is next needed, but not at once."""

    def __init__(self) -> None:
        self._lock, self._wanted = threading.Lock(), set[Checkpoint]()
        self._failures: dict[Checkpoint, tuple[float, str]] = {}

    def is_fetching(self, checkpoint: Checkpoint) -> bool:
        return checkpoint in self._wanted

    def failure_of(self, checkpoint: Checkpoint) -> str:
        return self._failures.get(checkpoint, (0, ""))[1]

    def fetch_later(self, checkpoint: Checkpoint) -> None:
        with self._lock:
            if checkpoint in self._wanted or time.monotonic() < self._failures.get(checkpoint, (0, ""))[0]:
                return
            self._wanted.add(checkpoint)
        threading.Thread(target=self._fetch, args=(checkpoint,), name="fetch", daemon=True).start()

    def _fetch(self, checkpoint: Checkpoint) -> None:
        try:
            prepare(checkpoint)
            self._failures.pop(checkpoint, None)
        except EncoderError as error:
            logger.error("%s Labels are kept meanwhile.", error)
            self._failures[checkpoint] = time.monotonic() + _RETRY_SECONDS, str(error)
        finally:
            self._wanted.remove(checkpoint)
