"""The dashboard. Each module holds the routes of one page. The pages run no script and load nothing from elsewhere."""

from datetime import timedelta

from flask import Flask, g
from flask_wtf.csrf import generate_csrf
from jinja2 import ChoiceLoader, PackageLoader

from recommender.encoders.prepared import under_way
from recommender.evaluation.pages import FILTERS
from recommender.projects.installation import Installation
from recommender.store.workspaces import SESSION_SECONDS
from recommender.web.admission import Admission
from recommender.web.dashboard import access, connect, files, finish, hints, labels, overview, settings, summary
from recommender.web.dashboard.shared import FORM_BYTES, pages

__all__ = [
    "access",
    "add_dashboard",
    "connect",
    "files",
    "finish",
    "hints",
    "labels",
    "overview",
    "settings",
    "summary",
]


def add_dashboard(app: Flask, installation: Installation, admission: Admission) -> None:
    app.secret_key = installation.key_for("sessions")
    app.config.update(SESSION_COOKIE_SAMESITE="Strict", SESSION_COOKIE_NAME="araida", SESSION_COOKIE_PATH="/dashboard")
    app.config.update(PERMANENT_SESSION_LIFETIME=timedelta(seconds=SESSION_SECONDS), MAX_FORM_MEMORY_SIZE=FORM_BYTES)
    app.config["SESSION_COOKIE_SECURE"] = (installation.config.public_url or "").startswith("https:")
    app.jinja_env.loader = ChoiceLoader([PackageLoader(f"recommender.{name}") for name in ("web", "evaluation")])
    app.jinja_env.globals |= {"csrf_token": generate_csrf, "models_under_way": under_way}
    app.jinja_env.filters |= FILTERS

    @app.before_request
    def provide() -> None:
        g.installation, g.admission = installation, admission

    app.register_blueprint(pages)
