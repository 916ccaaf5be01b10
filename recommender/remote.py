"""Calls a server whose address the operator has given. Errors never show the address, which may hold a token."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

import requests
from pydantic import AfterValidator
from werkzeug.http import parse_date

from recommender.errors import RemoteError

_CONNECT_SECONDS, _READ_SECONDS = 5, 120


def checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write an address that starts with http:// or https://")
    return url.strip().rstrip("/")


Url = Annotated[str, AfterValidator(checked_url)]


class Remote:
    """A server that we call.

    Each error message goes on from the server's name. Redirects are not followed, since nobody has allowed their goal.
    """

    def __init__(self, url: str, *, headers: Mapping[str, str] | None = None) -> None:
        self.url, self.session = url, requests.Session()
        self.session.headers.update(headers or {})

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        options.setdefault("timeout", (_CONNECT_SECONDS, _READ_SECONDS))
        try:
            response = self.session.request(method, f"{self.url}/{path}", allow_redirects=False, **options)
        except requests.Timeout:
            raise RemoteError("did not answer in time") from None
        except requests.RequestException as error:
            raise RemoteError(f"cannot be reached ({type(error).__name__})") from None
        if response.status_code >= 300:
            raise RemoteError(
                f"answered {response.status_code} {response.reason}",
                response.status_code,
                response.text,
                _retry_after(response),
            )
        return response

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Return the reply's JSON, or None if it is empty."""
        response = self.send(method, path, **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise RemoteError("answered with something other than JSON") from None


def _retry_after(response: requests.Response) -> float | None:
    """Return the pause that a reply asks for, in seconds. Its header gives either seconds or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if date := parse_date(value):
        return max((date - datetime.now(UTC)).total_seconds(), 0)
    return float(value) if value.replace(".", "", 1).isdecimal() else None
