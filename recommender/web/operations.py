"""Liveness, readiness and Prometheus metrics."""

import hmac
import os
import re
import time
from functools import lru_cache

from flask import Flask, Response, abort, g, request
from flask.typing import ResponseReturnValue
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from sqlalchemy.exc import SQLAlchemyError

from recommender.projects.engine import Engine
from recommender.store.database import upsert
from recommender.store.schema import probes

_BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
_PROBE_BYTES = 64 * 1024


def why_unwritable(error: Exception) -> str:
    is_full = re.search("disk is full|No space left|disk I/O", str(error))
    return f"The database cannot be written to, because {'its disk is full' if is_full else 'it is busy or down'}."


def add_operations(app: Flask, engine: Engine) -> None:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    labels = ["route", "status"]
    seconds = Histogram("recommender_request_seconds", "Time to answer", labels, registry=registry, buckets=_BUCKETS)
    gauges = {
        "recommender_background_jobs": ("Jobs that wait or run", lambda: engine.scheduler.backlog),
        "recommender_learner_bytes": ("Memory of the learners held", lambda: engine.learners.bytes),
        "recommender_bases_down": (
            "Bases that are not up for some workspace",
            lambda: sum(not one.is_up for one in engine.learners.all_bases),
        ),
    }
    for name, (meaning, value) in gauges.items():
        Gauge(name, meaning, registry=registry).set_function(value)

    @app.before_request
    def start() -> None:
        g.start = time.perf_counter()

    @app.after_request
    def observe(response: Response) -> Response:
        # The rule has a placeholder where the path has the token.
        seconds.labels(request.url_rule.rule if request.url_rule else "", response.status_code).observe(
            time.perf_counter() - g.start
        )
        return response

    @app.get("/health")
    def health() -> ResponseReturnValue:
        return {"status": "UP"}

    @lru_cache(1)
    def trouble(_second: int) -> str:
        """Try to store as much as some labels take. Anyone may ask, so it does that at most once a second."""
        try:
            with engine.database.writing() as connection:
                upsert(connection, probes, [{"id": 0, "body": os.urandom(_PROBE_BYTES)}])
        except SQLAlchemyError as error:
            return why_unwritable(error)
        return ""

    @app.get("/ready")
    def ready() -> ResponseReturnValue:
        error = trouble(int(time.monotonic()))
        return ({"status": "DOWN", "error": error}, 503) if error else {"status": "UP"}

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        """Return the metrics, but only for their token. They would show one team how busy the others are."""
        token, given = os.environ.get("RECOMMENDER_METRICS_TOKEN"), request.headers.get("Authorization", "")
        if not token or not hmac.compare_digest(given.encode(errors="replace"), f"Bearer {token}".encode()):
            abort(403, "Metrics need RECOMMENDER_METRICS_TOKEN as a bearer token.")
        return generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}
