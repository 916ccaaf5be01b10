"""The checks of `recommender doctor` on a Label Studio project."""

from collections.abc import Iterator

from recommender.errors import RecommenderError, RemoteError
from recommender.platforms.label_studio import setup
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.predictions import TITLE_OF_BACKEND
from recommender.projects.doctor import Check
from recommender.projects.links import Link


def check_label_studio(link: Link, url: str) -> Iterator[Check]:
    api, again = LabelStudioApi(link.url, link.secret, link.project), "Run `recommender connect label-studio`."
    try:
        details = api.details()
        yield Check("Label Studio accepts the token")
        config = read_config(details["label_config"])
    except RecommenderError as error:
        yield Check("The project can be read and served", str(error))
        return
    yield Check.that("The config has the flag", config.flag, again)
    yield Check.that("The server's host has a dot", setup.is_dotted(url), setup.DOTLESS_FIX)
    backend = setup.our_backend(api, url)
    yield Check.that("The backend is registered", backend and backend["url"].rstrip("/") == url, again)
    if backend:
        is_first = api.listed("ml")[0]["id"] == backend["id"]
        yield Check.that("It is the project's first backend", is_first, "Remove the others.")
        unreachable = f"Check --public-url as seen from there. For a local or private address: {setup.BLOCKED_FIX}"
        yield Check.that("Label Studio reaches the server", backend["state"] == "CO", unreachable)
    else:
        yield _check_address(api, url)
    works = any(setup.webhook_for(url).items() <= one.items() for one in api.listed("webhooks"))
    yield Check.that("The webhook sends every event", works, f"Without it nothing is learnt. {again}")
    title = backend["title"] if backend else TITLE_OF_BACKEND
    is_live = details["show_collab_predictions"] and details["model_version"] == title
    yield Check.that("Live predictions are selected", is_live, f"Annotators see stored predictions or none. {again}")


def _check_address(api: LabelStudioApi, url: str) -> Check:
    """Test the address with an inactive webhook, which Label Studio checks as it does a backend, but never calls."""
    claim = "Label Studio may call the server's address"
    try:
        hook = api.call("POST", "webhooks/", {"project": api.project, "url": f"{url}/webhook", "is_active": False})
    except RemoteError as error:
        return Check(claim, setup.BLOCKED_FIX if error.status == 403 else str(error))
    api.call("DELETE", f"webhooks/{hook['id']}/")
    return Check(claim)
