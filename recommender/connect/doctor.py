"""Checks both directions between this server and a platform, and names the fix for what it finds."""

from collections.abc import Iterator
from dataclasses import dataclass

from recommender.config import Config
from recommender.connect import label_studio_setup as setup
from recommender.connect.link import Link
from recommender.encoders.catalogue import checkpoints_for
from recommender.encoders.prepared import prepare
from recommender.errors import RecommenderError, RemoteError
from recommender.platforms.inception.api import InceptionApi
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.config import read_config
from recommender.remote import Remote
from recommender.service.label_studio import TITLE_OF_BACKEND
from recommender.store.directory import is_trained
from recommender.store.log import Log


@dataclass(frozen=True)
class Check:
    """`fix` is empty if the claim holds."""

    claim: str
    fix: str = ""

    @classmethod
    def that(cls, claim: str, holds: object, fix: str) -> Check:
        return cls(claim, "" if holds else fix)


def check_server(config: Config, url: str) -> Iterator[Check]:
    """`url` is the one that a platform is given."""
    try:
        for checkpoint in checkpoints_for(settings.encoder for settings in config.recommenders.values()):
            prepare(checkpoint)
        yield Check("The encoders are ready")
    except RecommenderError as error:
        yield Check("The encoders are ready", str(error))
    try:
        base = Remote(url).call("GET", "health", timeout=10).get("base", "up")
        yield Check("The server answers at its URL")
        yield Check.that("The base model is up", base.startswith("up"), f"It is {base}. See the server's log.")
    except RemoteError as error:
        causes = {403: "Pass the server's --data-dir or RECOMMENDER_TOKEN.", 404: "Pass the server's --config."}
        fix = causes.get(error.status or 0, "Start `recommender serve`, or correct --public-url.")
        yield Check("The server answers at its URL", f"It {error}. {fix}")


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
    """Label Studio tests a webhook's address as it does a backend's. One that is inactive is never called."""
    claim = "Label Studio may call the server's address"
    try:
        hook = api.call("POST", "webhooks/", {"project": api.project, "url": f"{url}/webhook", "is_active": False})
    except RemoteError as error:
        return Check(claim, setup.BLOCKED_FIX if error.status == 403 else str(error))
    api.call("DELETE", f"webhooks/{hook['id']}/")
    return Check(claim)


def check_inception(log: Log, link: Link | None) -> Iterator[Check]:
    """INCEpTION's settings cannot be read, so they are told from what it has sent."""
    yield Check.that(
        f"INCEpTION trains {log.feature} of project {log.project}",
        is_trained(log),
        "No train request has come. Annotate something; if none comes then, set the recommender's Training capability "
        "to Training supported. With Training not supported, each document is predicted only once.",
    )
    if link:
        try:
            InceptionApi(link.url, link.user, link.secret, link.project).documents()
            yield Check("Its remote API accepts the user")
        except RemoteError as error:
            yield Check("Its remote API accepts the user", str(error))
