"""Liveness, readiness and Prometheus metrics."""

import hmac
import os
import time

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
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from recommender.service.engine import Engine

_BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def add_operations(app: Flask, engine: Engine) -> None:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    labels = ["route", "status"]
    seconds = Histogram("recommender_request_seconds", "Time to answer", labels, registry=registry, buckets=_BUCKETS)
    gauges = {
        "recommender_background_jobs": ("Jobs that wait or run", lambda: engine.backlog),
        "recommender_learner_bytes": ("Memory of the learners held", lambda: engine.learners.bytes),
        "recommender_bases_down": (
            "Bases that are not up",
            lambda: sum(one.state != "up" for one in engine.learners.guards.values()),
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

    @app.get("/ready")
    def ready() -> ResponseReturnValue:
        try:
            with engine.database.reading() as connection:
                connection.execute(select(1))
        except SQLAlchemyError:
            return {"status": "DOWN", "error": "The database cannot be reached."}, 503
        return {"status": "UP"}

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        """Counts would show one team how busy the others are."""
        token, given = os.environ.get("RECOMMENDER_METRICS_TOKEN"), request.headers.get("Authorization", "")
        if not token or not hmac.compare_digest(given.encode(errors="replace"), f"Bearer {token}".encode()):
            abort(403, "Metrics need RECOMMENDER_METRICS_TOKEN as a bearer token.")
        return generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}
