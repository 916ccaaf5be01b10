"""Connects a project. The platform is called at once, so that a wrong token shows at its field."""

from collections.abc import Iterator
from typing import Any

from flask import abort, g, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from wtforms import Field

from recommender.config import budget_of
from recommender.domain.progress import Progress
from recommender.errors import ConfigError, RemoteError, counted
from recommender.projects.links import Link, platform_address
from recommender.projects.project import Project, platforms
from recommender.store.log import Endpoint
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import blaming, confirm, done, installation, pages, project_with, url_to_paste

_FORMS = {"label-studio": forms.ConnectLabelStudio, "inception": forms.ConnectInception}
_EFFECTS = (
    "The labelling config changes as shown below. Your annotations stay as they are.",
    "The project gets this server as its backend, a prediction on every task, and the tabs of the expert queue.",
)


@pages.route("/connect/<platform>", methods=["GET", "POST"])
def connect(platform: str) -> ResponseReturnValue:
    config = installation().config
    form = (_FORMS.get(platform) or abort(404))(request.form or None, data=_known_already())
    form.recommender.choices = list(filter(g.workspace.allows, config.recommenders))
    if request.method == "POST" and form.validate() and (started := _start(platform, form)):
        return started
    may_call = bool(config.origins) or session.get("is_operator")
    values = {"form": form, "title": platforms()[platform].title, "origins": config.origins, "may_call": may_call}
    return render_template("connect.html", **values), 400 if form.errors else 200


def _known_already() -> dict[str, Any]:
    origins = installation().config.origins
    known: dict[str, Any] = {"url": origins[0] if origins else "", "recommender": "default"}
    if uid := request.args.get("uid"):
        log = (project := project_with(uid)).log
        known |= {"project": project.number, "recommender": log.endpoint.recommender, "feature": log.feature}
    return known


def _start(platform: str, form: Any) -> ResponseReturnValue | None:
    """Start connecting, or put an error on the form and return None."""
    engine = installation().engine
    plan: dict[str, Any] = {"audit_share": None if form.audit.data is None else form.audit.data / 100}
    with blaming(form.budget):
        plan["budget"] = budget_of(form.budget.data or None)
    with blaming(form.url):
        given = {"project": form.project.data, "secret": form.secret.data, "user": form.data.get("user", "")}
        link = Link(url=platform_address(form.url.data), by_team=not session.get("is_operator"), **given)
        engine.links.check(link)
    if form.errors:
        return None
    endpoint, renew = Endpoint(g.workspace.name, form.recommender.data, platform), form.data.get("renew", False)
    try:
        project = Project.at(engine, endpoint, link, form.data.get("feature"))
    except (ConfigError, RemoteError) as error:
        _field_at_fault(form, error).errors = [str(error)]
        return None
    with blaming(form.project):
        change = (connection := project.connection(link=link)).config_change(renew=renew)
        with blaming(form.experts):
            plan["experts"] = connection.user_ids(forms.names_in(form.experts)) or None
        with blaming(form.audit):
            project.checked_plan(plan)
    if form.errors:
        return None
    if change:
        confirm(f"Connect {project.title}?", _EFFECTS, "Connect", url_for(".overview"), change=change)
    url = url_to_paste(endpoint.recommender)

    def work(progress: Progress) -> Iterator[str]:
        yield from project.connect(link, url, plan=plan, renew=renew, progress=progress)
        yield f"Connected. The expert queue holds {counted(project.pool.counts().awaiting, 'item')}."

    project.start_errand("Connecting", "summary", work)
    return done(project, "summary")


def _field_at_fault(form: Any, error: ConfigError | RemoteError) -> Field:
    if isinstance(error, ConfigError):
        return form.feature if "feature" in form and "feature" in str(error) else form.project
    return {401: form.secret, 403: form.secret, 404: form.project}.get(error.status or 0, form.url)
