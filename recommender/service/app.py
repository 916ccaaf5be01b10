"""The Flask app: the URLs, the token, and errors as short messages."""

import hmac
import logging
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from recommender import limits
from recommender.errors import BadInputError, EncoderError, LimitError, RecommenderError, UnsupportedError
from recommender.service import inception, label_studio
from recommender.service.engine import Engine
from recommender.store.log import Endpoint, Platform

logger = logging.getLogger(__name__)

Handler = Callable[..., dict[str, Any] | None]

_WORKSPACE = "default"
_STATUSES = {BadInputError: 400, LimitError: 413, UnsupportedError: 422, EncoderError: 503}
_HTTP_MESSAGES = {
    404: "No such URL. Paste one that `recommender urls` prints.",
    405: "This URL does not take that method. Paste one that `recommender urls` prints.",
    413: f"The request is larger than the limit of {limits.BODY_BYTES // 1024**2:,} MB. Split the project.",
}


def _health(engine: Engine, endpoint: Endpoint, body: bytes, **_: str) -> dict[str, Any]:
    guard = engine.learners.guards.get(endpoint.recommender)
    return {"status": "UP", "learning": engine.is_learning(endpoint)} | ({"base": guard.status} if guard else {})


_EXPERT: dict[str, Handler] = {"POST /train": inception.expert_train, "POST /predict": inception.expert_predict}
_ROUTES: list[tuple[Platform, str, dict[str, Handler]]] = [
    (
        "label-studio",
        "",
        {
            "POST /setup": label_studio.setup,
            "POST /predict": label_studio.predict,
            "POST /webhook": label_studio.webhook,
            "POST /train": label_studio.train,
            "GET /versions": label_studio.versions,
        },
    ),
    ("inception", "", {"POST /train": inception.train, "POST /predict": inception.predict}),
    ("inception", "/expert", _EXPERT),
    ("inception", "/expert/<layer>/<feature>", _EXPERT),
]


def create_app(engine: Engine, token: str) -> Flask:
    app = Flask("recommender", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = limits.BODY_BYTES
    app.url_map.strict_slashes = False
    app.add_url_rule("/health", "health", lambda: {"status": "UP"})

    def view(platform: Platform, handler: Handler) -> Callable[..., ResponseReturnValue]:
        def respond(given: str, name: str, **suffix: str) -> ResponseReturnValue:
            if not hmac.compare_digest(given.encode(), token.encode()):
                abort(403, "Unknown token. Paste a URL that `recommender urls` prints.")
            if name not in engine.recommenders:
                abort(404, f"No such recommender. The choices are: {', '.join(engine.recommenders)}.")
            with engine.giving_way() if request.path.endswith("/predict") else nullcontext():
                reply = handler(engine, Endpoint(_WORKSPACE, name, platform), request.get_data(cache=False), **suffix)
            return ("", 204) if reply is None else reply

        return respond

    for platform, suffix, handlers in _ROUTES:
        for route, handler in (handlers | {"GET /health": _health, "GET /": _health}).items():
            method, action = route.split()
            rule = f"/t/<given>/<name>/{platform}{suffix}{action}"
            app.add_url_rule(rule, rule, view(platform, handler), methods=[method])
    app.register_error_handler(Exception, _explain)
    return app


def _explain(error: Exception) -> tuple[Response, int]:
    """INCEpTION shows the whole body to the annotator, so it is one sentence and never a traceback."""
    if isinstance(error, HTTPException) and error.code:
        status, message = error.code, str(error.description)
        if error.description == type(error).description:
            message = _HTTP_MESSAGES.get(status, message)
    elif isinstance(error, RecommenderError):
        status, message = _STATUSES.get(type(error), 500), str(error)
    else:
        logger.error("A request failed.", exc_info=error)
        status, message = 500, "The recommender failed. The server's log has the cause."
    if status not in (404, 405, 500):
        # Label Studio shows nobody the reply to a webhook.
        logger.warning("Refused %s: %s", request.path, message)
    return jsonify(error=message), status
