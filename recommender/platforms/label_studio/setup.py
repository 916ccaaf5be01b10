"""The settings that a Label Studio project needs. Each step changes nothing where it has been done."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from recommender.errors import ConfigError, RemoteError, shorten
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.predictions import TITLE_OF_BACKEND

BLOCKED_FIX = "Start Label Studio with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false."
_UNREACHABLE_FIX = "Is `recommender serve` running, and can Label Studio reach it at --public-url?"
DOTLESS_FIX = (
    "Label Studio refuses a webhook to a host without a dot. Give this server a name with one, or its IP address."
)


def our_backend(api: LabelStudioApi, url: str) -> dict[str, Any] | None:
    """Return the project's backend if it is ours, even with an earlier token or address."""
    ours = (one for one in api.listed("ml") if one["url"].rstrip("/") == url or one["title"] == TITLE_OF_BACKEND)
    return next(ours, None)


def register(api: LabelStudioApi, url: str) -> Iterator[str]:
    """Register the backend and its webhook, and select live predictions. Yield a sentence for each change."""
    if not is_dotted(url):
        raise ConfigError(DOTLESS_FIX)
    backend = our_backend(api, url)
    if others := [one for one in api.listed("ml") if one["id"] != (backend or {}).get("id")]:
        raise ConfigError(
            f"The project has the backend {shorten(others[0]['title'])!r}, and Label Studio asks only one. Remove it "
            'there; to keep using it, wrap it with base = { kind = "label-studio" }.'
        )
    try:
        yield from _register_backend(api, url, backend)
        yield from _register_webhook(api, url, backend["url"] if backend else url)
    except RemoteError as error:
        raise RemoteError(f"{error} {BLOCKED_FIX if error.status == 403 else _UNREACHABLE_FIX}") from None
    selector = {"model_version": TITLE_OF_BACKEND, "show_collab_predictions": True}
    if not selector.items() <= api.details().items():
        # Switching predictions on empties the selector, so that comes first.
        for key in ("show_collab_predictions", "model_version"):
            api.call("PATCH", f"projects/{api.project}/", {key: selector[key]})
        yield "Selected its live predictions."


def _register_backend(api: LabelStudioApi, url: str, backend: dict[str, Any] | None) -> Iterator[str]:
    wanted = {"url": url, "title": TITLE_OF_BACKEND}
    if backend is None or not wanted.items() <= backend.items():
        method, path = ("PATCH", f"ml/{backend['id']}") if backend else ("POST", "ml/")
        api.call(method, path, wanted | {"project": api.project})
        yield "Registered the backend."


def _register_webhook(api: LabelStudioApi, url: str, earlier_url: str) -> Iterator[str]:
    hooks = [one for one in api.listed("webhooks") if one["url"] in (f"{url}/webhook", f"{earlier_url}/webhook")]
    if not any(webhook_for(url).items() <= one.items() for one in hooks):
        method, path = ("PATCH", f"webhooks/{hooks[0]['id']}/") if hooks else ("POST", "webhooks/")
        api.call(method, path, webhook_for(url) | {"project": api.project})
        yield "Set up the webhook."


def webhook_for(url: str) -> dict[str, Any]:
    return {"url": f"{url}/webhook", "is_active": True, "send_payload": True, "send_for_all_actions": True}


def is_dotted(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host == "localhost" or "." in host or ":" in host
