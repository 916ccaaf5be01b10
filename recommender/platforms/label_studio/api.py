"""Calls Label Studio's REST API."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from requests.adapters import HTTPAdapter, Retry

from recommender.errors import RemoteError, redact, shorten
from recommender.platforms.label_studio import messages
from recommender.platforms.parsing import parse_value
from recommender.remote import Remote

_PAGE = 200
# An access token lasts 300 s.
_ACCESS_SECONDS = 240
# On SQLite it answers 500 to a request that meets another's write. A repeated POST could create a thing twice.
_RETRY = Retry(
    total=3,
    connect=0,
    read=0,
    status_forcelist=[500],
    allowed_methods=["GET", "PATCH", "DELETE"],
    backoff_factor=0.5,
    raise_on_status=False,
)
_FIXES = {
    401: "It refuses the token. Copy it from Account & Settings; a legacy token works only where those are enabled.",
    404: "Check the address and the project's number.",
}


class LabelStudioApi:
    """A client for one project.

    `token` is a legacy token, or a personal one, which is exchanged for an access token as needed.
    """

    def __init__(self, url: str, token: str, project: int) -> None:
        self.url, self.project = url, project
        self._remote, self._token, self._expiry = Remote(f"{url}/api"), token.strip(), 0.0
        self._remote.session.mount(self._remote.url, HTTPAdapter(max_retries=_RETRY))

    def call(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        try:
            self._authorise()
            return self._remote.call(method, path, json=body, params=params)
        except RemoteError as error:
            fix = _FIXES.get(error.status or 0) or _detail(error.body) or "Check its address."
            raise RemoteError(f"Label Studio {error}. {fix}", error.status, error.body) from None

    def exists(self, path: str) -> bool:
        try:
            self.call("GET", path)
        except RemoteError as error:
            if error.status != 404:
                raise
            return False
        return True

    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = self.call("GET", f"projects/{self.project}/")
        return details

    def listed(self, what: str) -> list[dict[str, Any]]:
        """Return the project's `ml` backends, `webhooks` or `dm/views`."""
        found: list[dict[str, Any]] = self.call("GET", f"{what}/", project=self.project)
        return found

    def pages(self) -> Iterator[list[dict[str, Any]]]:
        """Yield all tasks a page at a time, with their annotations and predictions. Pages may be shorter than asked."""
        read = 0
        for page in count(1):
            try:
                reply = self.call("GET", "tasks/", project=self.project, fields="all", page=page, page_size=_PAGE)
            except RemoteError as error:
                if error.status == 404 and page > 1:
                    return
                raise
            yield reply["tasks"]
            if (read := read + len(reply["tasks"])) >= reply["total"] or not reply["tasks"]:
                return

    def predictions(self, **where: object) -> list[messages.StoredPrediction]:
        return [parse_value(messages.StoredPrediction, one) for one in self.call("GET", "predictions/", **where)]

    def annotations(self, task: str) -> list[messages.Annotation]:
        """Return a task's annotations. Asking for the task itself could set off a prediction."""
        return [parse_value(messages.Annotation, one) for one in self.call("GET", f"tasks/{task}/annotations/")]

    def task(self, key: str) -> messages.ListedTask:
        """Return a task. If it has no prediction, this sets one off."""
        return parse_value(messages.ListedTask, self.call("GET", f"tasks/{key}/"))

    def users(self) -> dict[str, str]:
        """Return each user's email address, by their number. Annotations carry only the number."""
        return {str(one["id"]): one["email"] for one in self.call("GET", "users/")}

    def has_draft(self, task: str) -> bool:
        """Return whether anyone has begun to work on the task."""
        return bool(self.call("GET", f"tasks/{task}/drafts"))

    def _authorise(self) -> None:
        headers = self._remote.session.headers
        if self._token.count(".") != 2:
            headers["Authorization"] = f"Token {self._token}"
        elif time.monotonic() > self._expiry:
            headers.pop("Authorization", None)
            access = self._remote.call("POST", "token/refresh/", json={"refresh": self._token})["access"]
            headers["Authorization"], self._expiry = f"Bearer {access}", time.monotonic() + _ACCESS_SECONDS


def _detail(body: str) -> str:
    """Return the part of an error's JSON that says what is wrong."""
    start = max(body.find('"validation_errors"'), body.find('"detail"'))
    return shorten(redact(body[start:]), 300) if start >= 0 else ""
