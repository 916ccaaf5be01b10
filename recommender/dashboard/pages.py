"""The dashboard's routes. Its pages run no script and load nothing from elsewhere."""

import hmac
import secrets
from collections.abc import Callable
from datetime import timedelta
from importlib.resources import files
from typing import Any

from flask import Blueprint, Flask, Response, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, PackageLoader
from pydantic import ValidationError

from recommender.connect import inception, label_studio
from recommender.connect.link import Link
from recommender.connect.planning import change_plan
from recommender.dashboard.review import Review, Reviews
from recommender.dashboard.status import address_of, projects_of, status_of
from recommender.dashboard.trial import try_text
from recommender.documents import Span, Target
from recommender.errors import ConfigError, RecommenderError, describe, shorten
from recommender.evaluation.plots import Plot, plot
from recommender.installation import Installation
from recommender.service.admission import Admission
from recommender.service.engine import noting_errors
from recommender.store.forgetting import forget_annotator, forget_entry, forget_label, forget_project
from recommender.store.log import Endpoint, Log
from recommender.store.targets import rename_labels, targets_of, undo_renames
from recommender.store.workspaces import FIRST, SESSION_SECONDS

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
    app.jinja_env.loader = ChoiceLoader([PackageLoader(f"recommender.{name}") for name in ("dashboard", "evaluation")])
    app.jinja_env.filters |= {
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "time": "{:%d %b %Y, %H:%M} UTC".format,
    }
    pages, blueprint = Pages(installation, admission), Blueprint("dashboard", __name__, url_prefix="/dashboard")
    app.extensions["reviews"] = pages.reviews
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
        self._installation, self._admission, self._engine = installation, admission, installation.engine
        self.reviews = Reviews(self._engine)

    def admit(self) -> ResponseReturnValue | None:
        request.max_content_length = _FORM_BYTES
        g.workspace = self._installation.workspaces.signed_in(session.get("token", ""))
        if request.endpoint in ("dashboard.style", "dashboard.sign_in"):
            return None
        if g.workspace is None:
            return render_template("sign_in.html"), 200 if request.endpoint == "dashboard.overview" else 401
        self._admission.count(g.workspace.name, has_labels=False)
        is_current = hmac.compare_digest(request.form.get("form", "").encode(), session["form"].encode())
        if request.method == "POST" and not is_current:
            abort(403, "The form is out of date. Load the page again.")
        return None

    def sign_in(self) -> ResponseReturnValue:
        found = self._installation.workspaces.with_token(request.form.get("token", "").strip(), "admin_hash")
        if found is None:
            flash("That is no admin token. The token in the platforms' URLs does not open the dashboard.")
            return render_template("sign_in.html"), 401
        session.clear()
        session.update(token=self._installation.workspaces.sign_in(found), form=secrets.token_hex(16))
        return redirect(url_for(".overview"), 303)

    def sign_out(self) -> ResponseReturnValue:
        self._installation.workspaces.sign_out(session["token"])
        session.clear()
        return redirect(url_for(".overview"), 303)

    def overview(self) -> ResponseReturnValue:
        config, name = self._installation.config, g.workspace.name
        return render_template(
            "overview.html",
            statuses=[status_of(self._engine, log) for log in projects_of(self._engine, name)],
            start=f"{self._public_url}/t/{self._installation.token if name == FIRST else 'TOKEN'}",
            recommenders=list(filter(g.workspace.allows, config.recommenders)),
            origins=config.origins,
            is_first=name == FIRST,
        )

    def project(self, uid: str, **trial: Any) -> ResponseReturnValue:
        log = self._log(uid)
        pool, (noted, is_old) = self._engine.pool_of(log), self.reviews.of(log)
        awaiting = pool.awaiting(_QUEUE_SHOWN)
        entries = pool.entries([one.key for one in awaiting])
        texts = {one.key: shorten(" | ".join(one.document.texts.values()), 140) for one in entries}
        return render_template(
            "project.html",
            status=status_of(self._engine, log),
            targets=self._engine.suggested_targets(log),
            reviews=[(one, _plots(one)) for one in noted.value] if noted else [],
            is_old=is_old,
            queue=[(one.key, one.name or texts.get(one.key, ""), one.why_queued) for one in awaiting],
            address=address_of(self._installation.links, log),
            **trial,
        )

    def trial(self, uid: str) -> ResponseReturnValue:
        log, texts = self._log(uid), request.form.getlist("text")
        target = _target_in_form(log)
        if not texts:
            abort(400, "The form has no text. Load the page again.")
        with self._admission.predicting(g.workspace.name):
            return self.project(uid, tried=target.name, texts=texts, answers=try_text(self._engine, log, target, texts))

    def audit(self, uid: str) -> ResponseReturnValue:
        log = change_plan(self._engine, self._log(uid), {"audit_share": request.form.get("percent", 0.0, float) / 100})
        self._engine.tend(log, False)
        flash("From now on, that share of the unlabelled items gets no suggestion and is never learnt.")
        return redirect(url_for(".project", uid=uid), 303)

    def rename(self, uid: str) -> ResponseReturnValue:
        log, old, new = self._log(uid), request.form.get("old", ""), request.form.get("new")
        if new is None:
            undo_renames(log, _target_in_form(log).name, [old])
            flash(f"Annotations with {old} count as they were given again.")
        else:
            rename_labels(log, _target_in_form(log).name, [old.strip()], new.strip())
            flash(f"Annotations with {old} now count as {new}.")
        self._engine.learn_later(log)
        return redirect(url_for(".project", uid=uid), 303)

    def forget(self, uid: str) -> ResponseReturnValue:
        log, form = self._log(uid), request.form
        if "target" in form:
            is_done = forget_label(log, form["entry"], form["target"], _span_in_form("span"), _span_in_form("to"))
            flash("The label is forgotten." if is_done else "There is no such label.")
        elif "entry" in form:
            is_done = forget_entry(log, form["entry"].strip())
            flash("The annotation is forgotten." if is_done else "There is no such annotation.")
        elif "annotator" in form:
            flash(f"Forgot {forget_annotator(log, form['annotator']):,} annotations.")
        elif "project" in form:
            forget_project(log)
            flash("The project's labels and texts are forgotten.")
        self._engine.learn_later(log)
        return redirect(url_for(".project", uid=uid), 303)

    def connect(self) -> ResponseReturnValue:
        """The platform is called once here, so that a wrong token shows at once. The rest runs in the background."""
        form, engine, links = request.form, self._engine, self._installation.links
        link = _link_in_form()
        links.check(link)
        name = form.get("recommender", "")
        token = self._installation.token if g.workspace.name == FIRST else form.get("token", "")
        if self._admission.workspace_for(token, name) != g.workspace.name:
            abort(403, "That is another workspace's token.")
        endpoint = Endpoint(g.workspace.name, name, "inception" if link.user else "label-studio")
        backend_url = f"{self._public_url}/t/{token}/{name}/label-studio"
        if link.user:
            log = inception.find_log(engine, endpoint, link.project, form.get("feature"))
            inception.InceptionProject(engine, log, link).api.documents()
        else:
            log = label_studio.LabelStudioProject(engine, endpoint, link).log

        def work() -> bool:
            with noting_errors(log):
                if link.user:
                    inception.connect(engine, links, log, link, {})
                else:
                    # The form has shown the change to the labelling config already.
                    changes = label_studio.connect(
                        engine, links, endpoint, link, backend_url=backend_url, plan={}, approve=lambda _: True
                    )
                    list(changes)
            return True

        self.reviews.background.submit(("connect", log.id), work, endpoint.workspace)
        flash("Connecting. Load this page again in a minute.")
        return redirect(url_for(".project", uid=log.uid), 303)

    @property
    def _public_url(self) -> str:
        return self._installation.config.public_url or request.url_root.rstrip("/")

    def _log(self, uid: str) -> Log:
        return next((log for log in projects_of(self._engine, g.workspace.name) if log.uid == uid), None) or abort(404)


def _target_in_form(log: Log) -> Target:
    target = next((one for one in targets_of(log) if one.name == request.form.get("target")), None)
    return target or abort(400, "The project has no such control. Load the page again.")


def _link_in_form() -> Link:
    given = {key: request.form.get(key, "").strip() for key in ("url", "project", "secret", "user")}
    try:
        return Link.model_validate(given | {"by_team": True})
    except ValidationError as error:
        raise ConfigError(describe(error)) from error


def _plots(review: Review) -> dict[str, Plot | None]:
    history, diagonal = review.history, [(0.0, 0.0), (100.0, 100.0)]
    corrections = dict(zip(("As served", "Base alone"), history.curves, strict=True))
    calibration = {"Suggestions": history.calibration, "Perfect": diagonal} if history.calibration else {}
    gold_title = f"Learning curve: {review.measure} on the gold standard"
    return {
        "saved": plot("Corrections so far", "Annotations", corrections),
        "calibration": plot("How often a score holds", "Score in percent", calibration, unit="%"),
        "gold": plot(gold_title, "Annotations learnt", {"Gold standard": review.gold}, unit="%"),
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
