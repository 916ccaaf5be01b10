"""The routes that lie under a pasted URL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from recommender.limits import BATCH_BYTES, CORPUS_BYTES, DOCUMENT_BYTES, PART_BYTES
from recommender.platforms.inception import messages as from_inception
from recommender.platforms.label_studio import messages as from_label_studio
from recommender.platforms.parsing import Body
from recommender.service import inception, label_studio
from recommender.service.engine import Engine
from recommender.store.log import Endpoint, Platform
from recommender.store.workspaces import FIRST

_MOST_BYTES: dict[type[BaseModel], int] = {
    from_label_studio.Setup: PART_BYTES,
    from_label_studio.Predict: BATCH_BYTES,
    from_label_studio.Webhook: BATCH_BYTES,
    from_label_studio.Train: BATCH_BYTES,
    from_inception.Predict: DOCUMENT_BYTES,
    from_inception.Train: CORPUS_BYTES,
}


@dataclass(frozen=True)
class Route:
    """One with a `message` is a POST, and any other a GET."""

    platform: Platform
    action: str
    handler: Callable[..., dict[str, Any] | None]
    summary: str
    message: type[BaseModel] | None = None

    @property
    def most_bytes(self) -> int:
        return _MOST_BYTES[self.message] if self.message else 0

    @property
    def path(self) -> str:
        return f"/{self.platform}{self.action}"


def _health(engine: Engine, endpoint: Endpoint, body: Body, **_: str) -> dict[str, Any]:
    guard = engine.learners.guard_for(endpoint)
    return {"status": "UP", "learning": engine.is_learning(endpoint)} | (
        {"base": guard.status(with_usage=endpoint.workspace == FIRST)} if guard else {}
    )


_EXPERT = ("/expert", "/expert/<layer>/<feature>")
_STARTS: list[tuple[Platform, str]] = [
    ("label-studio", ""),
    ("inception", ""),
    ("inception", _EXPERT[0]),
    ("inception", _EXPERT[1]),
]

ROUTES = [
    Route("label-studio", "/setup", label_studio.setup, "The current version", from_label_studio.Setup),
    Route("label-studio", "/predict", label_studio.predict, "Predictions for tasks", from_label_studio.Predict),
    Route("label-studio", "/webhook", label_studio.webhook, "Take an event", from_label_studio.Webhook),
    Route("label-studio", "/train", label_studio.train, "Take annotated tasks", from_label_studio.Train),
    Route("label-studio", "/versions", label_studio.versions, "Each project's version"),
    Route("inception", "/train", inception.train, "Take an annotator's documents", from_inception.Train),
    Route("inception", "/predict", inception.predict, "Suggestions for a document", from_inception.Predict),
    *(
        Route("inception", f"{s}/train", inception.expert_train, "Learns nothing", from_inception.Train)
        for s in _EXPERT
    ),
    *(
        Route("inception", f"{s}/predict", inception.expert_predict, "Flags for a document", from_inception.Predict)
        for s in _EXPERT
    ),
    *(Route(p, s + end, _health, "Whether it is up, and learning") for p, s in _STARTS for end in ("/health", "/")),
]
