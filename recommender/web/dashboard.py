"""The dashboard's routes. Its pages run no script and load nothing from elsewhere."""

from collections.abc import Callable
from datetime import timedelta
from importlib.resources import files
from typing import Any

from flask import Blueprint, Flask, Response, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from jinja2 import ChoiceLoader, PackageLoader
from pydantic import ValidationError
from wtforms import ValidationError as WtfError

from recommender.domain.documents import Span, Target
from recommender.errors import ConfigError, RecommenderError, describe
from recommender.evaluation.charts import Chart, line_chart
from recommender.projects.installation import Installation
from recommender.projects.links import Link
from recommender.projects.project import Project
from recommender.projects.reviewing import Review
from recommender.store.log import Endpoint
from recommender.store.targets import targets_of
from recommender.store.workspaces import FIRST, SESSION_SECONDS
from recommender.web.admission import Admission

_QUEUE_SHOWN, _FORM_BYTES = 25, 4 * 1024**2
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def add_dashboard(app: Flask, installation: Installation, admission: Admission) -> None:
    app.secret_key = installation.key_for("sessions")
    app.config.update(SESSION_COOKIE_SAMESITE="Strict", SESSION_COOKIE_NAME="araida", SESSION_COOKIE_PATH="/dashboard")
    app.config.update(PERMANENT_SESSION_LIFETIME=timedelta(seconds=SESSION_SECONDS), MAX_FORM_MEMORY_SIZE=_FORM_BYTES)
    app.config["SESSION_COOKIE_SECURE"] = (installation.config.public_url or "").startswith("https:")
    app.jinja_env.loader = ChoiceLoader([PackageLoader(f"recommender.{name}") for name in ("web", "evaluation")])
    app.jinja_env.globals["csrf_token"] = generate_csrf
    app.jinja_env.filters |= {
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "time": "{:%d %b %Y, %H:%M} UTC".format,
    }
    pages, blueprint = Pages(installation, admission), Blueprint("dashboard", __name__, url_prefix="/dashboard")
    blueprint.before_request(pages.admit)
    blueprint.after_request(_protect)
    blueprint.register_error_handler(RecommenderError, _show_error)
    views: list[tuple[str, str, Callable[..., ResponseReturnValue]]] = [
        ("GET", "/", pages.overview),
        ("GET", "/style.css", _style),
        ("POST", "/sign-in", pages.sign_in),
        ("POST", "/sign-out", pages.sign_out),
        ("POST", "/connect", pages.connect),
        ("GET", "/projects/<uid>", pages.project),
        ("POST", "/projects/<uid>/try", pages.trial),
        ("POST", "/projects/<uid>/audit", pages.audit),
        ("POST", "/projects/<uid>/rename", pages.rename),
        ("POST", "/projects/<uid>/forget", pages.forget),
    ]
    for method, rule, view in views:
        blueprint.add_url_rule(rule, view.__name__.lstrip("_"), view, methods=[method])
    app.register_blueprint(blueprint)


class Pages:
    def __init__(self, installation: Installation, admission: Admission) -> None:
        self._installation, self._admission = installation, admission

    def admit(self) -> ResponseReturnValue | None:
        request.max_content_length = _FORM_BYTES
        g.workspace = self._installation.workspaces.signed_in(session.get("token", ""))
        if request.endpoint in ("dashboard.style", "dashboard.sign_in"):
            return None
        if g.workspace is None:
            return render_template("sign_in.html"), 200 if request.endpoint == "dashboard.overview" else 401
        self._admission.count(g.workspace.name, has_labels=False)
        if request.method == "POST":
            try:
                validate_csrf(request.form.get("csrf_token"), time_limit=SESSION_SECONDS)
            except WtfError:
                abort(403, "The form is out of date. Load the page again.")
        return None

    def sign_in(self) -> ResponseReturnValue:
        found = self._installation.workspaces.with_token(request.form.get("token", "").strip(), "admin_hash")
        if found is None:
            flash("That is no admin token. The token in the platforms' URLs does not open the dashboard.")
            return render_template("sign_in.html"), 401
        session.clear()
        session["token"] = self._installation.workspaces.sign_in(found)
        return redirect(url_for(".overview"), 303)

    def sign_out(self) -> ResponseReturnValue:
        self._installation.workspaces.sign_out(session["token"])
        session.clear()
        return redirect(url_for(".overview"), 303)

    def overview(self) -> ResponseReturnValue:
        config, name = self._installation.config, g.workspace.name
        return render_template(
            "overview.html",
            statuses=[project.status() for project in self._installation.projects(name)],
            start=f"{self._public_url}/t/{self._installation.token if name == FIRST else 'TOKEN'}",
            recommenders=list(filter(g.workspace.allows, config.recommenders)),
            origins=config.origins,
            is_first=name == FIRST,
        )

    def project(self, uid: str, **trial: Any) -> ResponseReturnValue:
        reviews, is_old = (project := self._project(uid)).reviews()
        if is_old:
            project.review_later()
        return render_template(
            "project.html",
            status=project.status(),
            targets=project.targets(),
            reviews=[(one, _charts(one)) for one in reviews],
            is_old=is_old,
            queue=project.queued(_QUEUE_SHOWN),
            address=project.document_url(),
            **trial,
        )

    def trial(self, uid: str) -> ResponseReturnValue:
        project, texts = self._project(uid), request.form.getlist("text")
        target = _target_in_form(project)
        if not texts:
            abort(400, "The form has no text. Load the page again.")
        with self._admission.predicting(g.workspace.name):
            return self.project(uid, tried=target.name, texts=texts, answers=project.try_text(target, texts))

    def audit(self, uid: str) -> ResponseReturnValue:
        self._project(uid).plan({"audit_share": request.form.get("percent", 0.0, float) / 100})
        return _done(uid, "From now on, that share of the unlabelled items gets no suggestion and is never learnt.")

    def rename(self, uid: str) -> ResponseReturnValue:
        project, old, new = self._project(uid), request.form.get("old", ""), request.form.get("new")
        project.rename(
            [old if new is None else old.strip()], new and new.strip(), control=_target_in_form(project).name
        )
        return _done(uid, f"Annotations with {old} now count as {'they were given' if new is None else new}.")

    def forget(self, uid: str) -> ResponseReturnValue:
        project, form = self._project(uid), request.form
        if "annotator" in form:
            return _done(uid, f"Forgot {project.forget_annotator(form['annotator']):,} annotations.")
        if "project" in form:
            project.forget_all()
            return _done(uid, "The project's labels and texts are forgotten.")
        what, place = "label" if form.get("target") else "annotation", map(_span_in_form, ("span", "to"))
        is_found = project.forget(form["entry"].strip(), form.get("target"), *place)
        return _done(uid, f"The {what} is forgotten." if is_found else f"There is no such {what}.")

    def connect(self) -> ResponseReturnValue:
        """The platform is called once here, so that a wrong token shows at once. The rest runs in the background."""
        form, engine, link = request.form, self._installation.engine, _link_in_form()
        name, platform = form.get("recommender", ""), "inception" if link.user else "label-studio"
        token = self._installation.token if g.workspace.name == FIRST else form.get("token", "")
        if self._admission.workspace_for(token, name) != g.workspace.name:
            abort(403, "That is another workspace's token.")
        endpoint = Endpoint(g.workspace.name, name, platform)
        project = Project.at(engine, endpoint, link, form.get("feature"))
        # The form has already shown the change to the labelling config.
        project.connect_later(link, f"{self._public_url}/t/{token}/{name}")
        return _done(project.log.uid, "The project is being connected. Load this page again in a minute.")

    @property
    def _public_url(self) -> str:
        return self._installation.config.public_url or request.url_root.rstrip("/")

    def _project(self, uid: str) -> Project:
        return next(iter(Project.where(self._installation.engine, workspace=g.workspace.name, uid=uid)), None) or abort(
            404
        )


def _done(uid: str, message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".project", uid=uid), 303)


def _target_in_form(project: Project) -> Target:
    target = next((one for one in targets_of(project.log) if one.name == request.form.get("target")), None)
    return target or abort(400, "The project has no such control. Load the page again.")


def _link_in_form() -> Link:
    given = {key: request.form.get(key, "").strip() for key in ("url", "project", "secret", "user")}
    try:
        return Link.model_validate(given | {"by_team": True})
    except ValidationError as error:
        raise ConfigError(describe(error)) from error


def _charts(review: Review) -> dict[str, Chart | None]:
    history, diagonal = review.history, [(0.0, 0.0), (100.0, 100.0)]
    corrections = dict(zip(("As served", "Base alone"), history.curves, strict=True))
    calibration = {"Suggestions": history.calibration, "Perfect": diagonal} if history.calibration else {}
    gold_title = f"Learning curve: {review.measure} on the gold standard"
    return {
        "saved": line_chart("Corrections so far", "Annotations", corrections),
        "calibration": line_chart("How often a score holds", "Score in percent", calibration, unit="%"),
        "gold": line_chart(gold_title, "Annotations learnt", {"Gold standard": review.gold}, unit="%"),
    }


def _span_in_form(name: str) -> Span | None:
    start, end = request.form.get(f"{name}_start", type=int), request.form.get(f"{name}_end", type=int)
    return None if start is None or end is None else (start, end)


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _show_error(error: Exception) -> ResponseReturnValue:
    flash(str(error))
    uid = (request.view_args or {}).get("uid")
    return redirect(url_for(".project", uid=uid) if uid and request.method == "POST" else url_for(".overview"), 303)


def _style() -> ResponseReturnValue:
    return (files("recommender.evaluation") / "templates/style.css").read_bytes(), {"Content-Type": "text/css"}
