"""Signing in and out, and the check that every other page passes first."""

from importlib.resources import files

from flask import abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from wtforms import ValidationError

from recommender.domain import limits
from recommender.store.workspaces import SESSION_SECONDS, Workspace
from recommender.web.dashboard.shared import FORM_BYTES, confirm, installation, pages


@pages.before_request
def admit() -> ResponseReturnValue | None:
    g.workspace = installation().workspaces.signed_in(session.get("token", ""))
    is_upload = g.workspace and request.endpoint == "dashboard.import_file"
    request.max_content_length = limits.FILE_BYTES if is_upload else FORM_BYTES
    if request.endpoint in ("dashboard.style", "dashboard.sign_in", "dashboard.follow_link"):
        return None
    if g.workspace is None:
        return render_template("sign_in.html"), 200 if request.endpoint == "dashboard.overview" else 401
    g.admission.count(g.workspace.name, has_labels=False)
    if request.method == "POST":
        try:
            validate_csrf(request.form.get("csrf_token"), time_limit=SESSION_SECONDS)
        except ValidationError:
            abort(403, "The form is out of date. Load the page again.")
    return None


@pages.get("/style.css")
def style() -> ResponseReturnValue:
    return (files("recommender.evaluation") / "templates/style.css").read_bytes(), {"Content-Type": "text/css"}


@pages.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    found = installation().workspaces.with_token(request.form.get("token", "").strip(), "admin_hash")
    return _begin(found, "That is no admin token. The token in the platforms' URLs does not open the dashboard.")


@pages.get("/sign-in")
def follow_link() -> ResponseReturnValue:
    """Only someone with a shell on the server can get a link, so this session is the operator's."""
    found = installation().workspaces.use_code(request.args.get("code", ""))
    if g.workspace and not found:
        return redirect(url_for(".overview"), 303)
    refusal = "That link has been used, or is too old. Run `recommender urls` for a new one."
    return _begin(found, refusal, is_operator=True)


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    installation().workspaces.sign_out(session["token"])
    session.clear()
    return redirect(url_for(".overview"), 303)


@pages.post("/admin-token")
def replace_admin_token() -> ResponseReturnValue:
    effects = ["The present admin token stops working.", "Everyone but you is signed out of this workspace."]
    confirm("Make a new admin token?", effects, "Make a new token", url_for(".overview"))
    workspaces = installation().workspaces
    token = workspaces.rotate(g.workspace.name, "admin_hash")
    session["token"] = workspaces.sign_in(workspaces.named(g.workspace.name))
    return render_template("admin_token.html", token=token)


def _begin(workspace: Workspace | None, refusal: str, *, is_operator: bool = False) -> ResponseReturnValue:
    if workspace is None:
        flash(refusal)
        return render_template("sign_in.html"), 401
    session.clear()
    session.update(token=installation().workspaces.sign_in(workspace), is_operator=is_operator)
    return redirect(url_for(".overview"), 303)
