"""Lists the routes that lie under a pasted URL."""

from collections.abc import Iterator
from typing import Any

from recommender.projects.engine import Engine
from recommender.projects.platform import Route
from recommender.projects.project import platforms
from recommender.store.log import Endpoint
from recommender.store.workspaces import FIRST


def all_routes() -> Iterator[tuple[str, Route]]:
    """Yield each platform's name with each of its routes, including those for its health."""
    for name, platform in platforms().items():
        paths = (ending + path for ending in platform.endings for path in ("/health", "/"))
        health = (Route(path, _health, "Whether it is up, and learning") for path in paths)
        yield from ((name, route) for route in (*platform.routes, *health))


def _health(engine: Engine, endpoint: Endpoint, body: bytes, **_: str) -> dict[str, Any]:
    states = [guard.status(with_usage=endpoint.workspace == FIRST) for guard in engine.learners.guards_for(endpoint)]
    # A fit schedules the idle-time work before it ends, so looking in this order misses neither.
    work = {"learning": engine.scheduler.is_learning(endpoint), "improving": engine.scheduler.is_improving(endpoint)}
    return {"status": "UP", **work, **({"base": "; ".join(states)} if states else {})}
