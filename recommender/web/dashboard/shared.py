"""What the dashboard's pages share: the project, confirmations, long lists and errors."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from wtforms import Field

from recommender.errors import RecommenderError
from recommender.projects.installation import Installation
from recommender.projects.project import Project
from recommender.projects.reporting import Status

FORM_BYTES = 4 * 1024**2
_ROWS = 25
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

pages = Blueprint("dashboard", __name__, url_prefix="/dashboard")


@dataclass(frozen=True)
class Listing[T]:
    """One page of the `found` rows that match a search. `name` tells apart the lists of one page in its address."""

    name: str
    rows: Sequence[T]
    found: int
    total: int
    search: str
    page: int
    pages: int


def listing[T](name: str, rows: Sequence[T], text_of: Callable[[T], str]) -> Listing[T]:
    search = request.args.get(f"{name}-search", "").strip()
    words = search.casefold().split()
    found = [row for row in rows if all(word in text_of(row).casefold() for word in words)] if words else rows
    count = max(math.ceil(len(found) / _ROWS), 1)
    page = min(max(request.args.get(f"{name}-page", 1, int), 1), count)
    return Listing(name, found[(page - 1) * _ROWS : page * _ROWS], len(found), len(rows), search, page, count)


def installation() -> Installation:
    found: Installation = g.installation
    return found


def project_with(uid: str) -> Project:
    found = Project.where(installation().engine, workspace=g.workspace.name, uid=uid)
    if not found:
        abort(404, "This workspace has no such project.")
    # It is read before all else. If it ends while the page is made, the page is then loaded once more.
    g.errand = found[0].latest_errand()
    return found[0]


def url_to_paste(recommender: str) -> str:
    """Return the start of the workspace's URLs for a recommender."""
    origin = installation().config.public_url or request.url_root.rstrip("/")
    return f"{origin}/t/{installation().token_of(g.workspace)}/{recommender}"


def show(project: Project, page: str, status: Status | None = None, **values: Any) -> ResponseReturnValue:
    """Render one of a project's pages. A form that comes back with an error makes it a 400."""
    html = render_template(
        f"{page}.html",
        page=page,
        errand=g.errand,
        status=status or project.status(),
        address=project.document_url(),
        name_of=project.name_of,
        **values,
    )
    return html, 400 if any(getattr(one, "errors", None) for one in values.values()) else 200


def done(project: Project, page: str, message: str = "") -> ResponseReturnValue:
    if message:
        flash(message)
    return redirect(url_for(f".{page}", uid=project.log.uid), 303)


def confirm(question: str, effects: Sequence[str], action: str, back: str, *, change: str = "") -> None:
    """Return if the user has confirmed this form. Otherwise end the request with a page that asks them to."""
    if "confirmed" not in request.form:
        values = {"question": question, "effects": effects, "action": action, "back": back, "change": change}
        abort(Response(render_template("confirm.html", **values)))


@contextmanager
def blaming(field: Field) -> Iterator[None]:
    """Show an error at a field of the form, and go on after the block."""
    try:
        yield
    except RecommenderError as error:
        field.errors = [*field.errors, str(error)]


@pages.after_request
def protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


@pages.errorhandler(HTTPException)
@pages.errorhandler(RecommenderError)
def show_error(error: Exception) -> ResponseReturnValue:
    status, message = (error.code, error.description) if isinstance(error, HTTPException) else (400, str(error))
    return render_template("error.html", message=message), status or 400
