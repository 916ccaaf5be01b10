"""Checks a request's token, and holds each workspace to its limits on requests."""

import hmac
import itertools
import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cachetools import TTLCache
from flask import abort, request

from recommender.domain import limits
from recommender.errors import LimitError
from recommender.projects.installation import Installation
from recommender.store.workspaces import FIRST

_READ_BYTES, _WAIT_SECONDS = limits.MEGABYTE // 4, 20


class Admission:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        # The library `limits` starts a thread for most requests, and fails one if two do so at once.
        self._counts: TTLCache[tuple[str, bool], Iterator[int]] = TTLCache(math.inf, ttl=60)
        self._lock, self._predicting = threading.Lock(), Counter[str]()
        self._large: dict[str, threading.Lock] = {}

    def workspace_for(self, token: str, recommender: str) -> str:
        names = list(self._installation.config.recommenders)
        if hmac.compare_digest(token.encode(errors="replace"), self._installation.token.encode()):
            workspace = FIRST
        elif found := self._installation.workspace_with(token):
            workspace, names = found.name, list(filter(found.allows, names))
        else:
            abort(403, "Unknown token. Paste a URL that `recommender urls` prints.")
        if recommender not in names:
            abort(404, f"No such recommender. The choices are: {', '.join(names)}.")
        return workspace

    def count(self, workspace: str, *, has_labels: bool) -> None:
        most = limits.LABEL_REQUESTS_PER_MINUTE if has_labels else limits.REQUESTS_PER_MINUTE
        with self._lock:
            count = next(self._counts.setdefault((workspace, has_labels), itertools.count(1)))
        if count > most:
            # INCEpTION takes a 429 to a train request for success.
            abort(
                503 if has_labels else 429,
                f"The workspace is past its limit of {most:,} requests a minute. Send fewer.",
            )

    @contextmanager
    def predicting(self, workspace: str) -> Iterator[None]:
        """Count a prediction while it runs, and refuse too many at once, so that no workspace takes every thread."""
        with self._lock:
            if self._predicting[workspace] >= limits.PREDICTIONS_AT_ONCE:
                abort(
                    429,
                    f"The workspace is at its limit of {limits.PREDICTIONS_AT_ONCE} predictions at once. Try again.",
                )
            self._predicting[workspace] += 1
        try:
            with self._installation.engine.scheduler.holding_back_fits():
                yield
        finally:
            with self._lock:
                self._predicting[workspace] -= 1

    @contextmanager
    def reading(self, workspace: str, most: int) -> Iterator[bytearray]:
        """Yield the request's body, held in memory once. A workspace's very large requests take turns."""
        body, is_large = bytearray(), False
        with ExitStack() as turn:
            while most and (size := max(len(body), request.content_length or 0)) <= most:
                if size > limits.DOCUMENT_BYTES and not is_large:
                    lock = self._large.setdefault(workspace, threading.Lock())
                    if not (is_large := lock.acquire(timeout=_WAIT_SECONDS)):
                        abort(503, "The workspace has another very large request under way. Send this one again.")
                    turn.callback(lock.release)
                if not (part := request.stream.read(_READ_BYTES)):
                    break
                body += part
            if most and size > most:
                raise LimitError(
                    f"The request is larger than this route's limit of {most // limits.MEGABYTE} MB. "
                    "Send fewer tasks at once, or split the project."
                )
            yield body
