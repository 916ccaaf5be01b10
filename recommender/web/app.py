"""The Flask app: the URLs, the token, and errors as short messages."""

import logging
from collections.abc import Callable
from contextlib import nullcontext

from flask import Flask, Response, jsonify, request
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException

from recommender.errors import BadInputError, EncoderError, LimitError, RecommenderError, UnsupportedError
from recommender.projects.installation import Installation
from recommender.projects.platform import Route
from recommender.store.log import Endpoint
from recommender.web.admission import Admission
from recommender.web.dashboard import add_dashboard
from recommender.web.operations import add_operations, why_unwritable
from recommender.web.routes import all_routes

logger = logging.getLogger(__name__)

_STATUSES = {BadInputError: 400, LimitError: 413, UnsupportedError: 422, EncoderError: 503}
_HTTP_MESSAGES = {
    404: "No such URL. Paste one that `recommender urls` prints.",
    405: "This URL does not take that method. Paste one that `recommender urls` prints.",
}


def create_app(installation: Installation) -> Flask:
    app, engine, admission = Flask("recommender", static_folder=None), installation.engine, Admission(installation)
    app.url_map.strict_slashes = False
    add_operations(app, engine)
    add_dashboard(app, installation, admission)

    def view(platform: str, route: Route) -> Callable[..., ResponseReturnValue]:
        def respond(token: str, name: str, **suffix: str) -> ResponseReturnValue:
            endpoint = Endpoint(admission.workspace_for(token, name), name, platform)
            admission.count(endpoint.workspace, has_labels=route.path in ("/webhook", "/train"))
            with (
                engine.scheduler.urgent() if route.message else nullcontext(),
                admission.predicting(endpoint.workspace) if route.path.endswith("/predict") else nullcontext(),
                admission.reading(endpoint.workspace, route.most_bytes) as body,
            ):
                reply = route.handler(engine, endpoint, body, **suffix)
            return ("", 204) if reply is None else reply

        return respond

    for platform, route in all_routes():
        rule = f"/t/<token>/<name>/{platform}{route.path}"
        app.add_url_rule(rule, rule, view(platform, route), methods=["POST" if route.message else "GET"])
    app.register_error_handler(Exception, _explain)
    return app


def _explain(error: Exception) -> tuple[Response, int]:
    """Return an error as a short message. INCEpTION shows the whole reply to the annotator, so it has no traceback."""
    if isinstance(error, HTTPException) and error.code:
        status, message = error.code, str(error.description)
        if error.description == type(error).description:
            message = _HTTP_MESSAGES.get(status, message)
    elif isinstance(error, RecommenderError):
        status, message = _STATUSES.get(type(error), 500), str(error)
    elif isinstance(error, OperationalError | PoolTimeoutError):
        status, message = 503, f"Nothing was stored. {why_unwritable(error)} Send it again."
    else:
        logger.error("A request failed.", exc_info=error)
        status, message = 500, "The recommender failed. The server's log has the cause."
    if status not in (404, 405, 500):
        # Label Studio shows nobody the reply to a webhook.
        logger.warning("Refused %s: %s", request.path, message)
    return jsonify(error=message), status
