"""Calls INCEpTION's remote API."""

import io
import zipfile
import zlib
from typing import Any
from urllib.parse import quote

import requests

from recommender.errors import BadInputError, RemoteError
from recommender.remote import Remote

_FIXES = {
    401: "Check the user and the password.",
    403: "Give the user ROLE_REMOTE, and make them a manager of the project.",
    404: "Check the project's number and the user's name, and that remote-api.enabled=true is set.",
}


class InceptionApi:
    def __init__(self, url: str, user: str, password: str, project: int) -> None:
        self._remote = Remote(f"{url}/api/aero/v1/projects/{project}")
        self._remote.session.auth = user.encode(), password.encode()  # type: ignore[assignment]

    def documents(self) -> list[dict[str, Any]]:
        """Return the project's documents, each with an `id`, a `name` and a `state`."""
        return self._list("documents")

    def states(self, document: int) -> dict[str, str]:
        """Return the state of each annotator's work on a document."""
        return {one["user"]: one["state"] for one in self._list(f"documents/{document}/annotations")}

    def download(self, document: int, part: str = "") -> tuple[bytes, str | None]:
        """Return the XMI and its type system. `part` is `curation`, `annotations/USER`, or empty for the bare document.

        A document that was uploaded as XMI comes back as it was, without a type system.
        """
        data = self._send("GET", f"documents/{document}/{quote(part)}".rstrip("/"), params={"format": "xmi"}).content
        if not zipfile.is_zipfile(io.BytesIO(data)):
            return data, None
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                [xmi] = [name for name in archive.namelist() if name.endswith(".xmi")]
                return archive.read(xmi), archive.read("TypeSystem.xml").decode("utf-8-sig")
        except (KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise BadInputError(f"INCEpTION's export of document {document} is damaged or incomplete.") from error

    def upload(self, document: int, user: str, xmi: str) -> None:
        """Replace all of that user's annotations on the document."""
        path, content = f"documents/{document}/annotations/{quote(user, safe='')}", ("document.xmi", xmi.encode())
        self._send("POST", path, data={"format": "xmi", "state": "COMPLETE"}, files={"content": content})

    def remove(self, document: int, user: str) -> None:
        self._send("DELETE", f"documents/{document}/annotations/{quote(user, safe='')}")

    def _list(self, path: str) -> list[dict[str, Any]]:
        try:
            return list(self._send("GET", path).json()["body"])
        except KeyError, TypeError, ValueError:
            raise RemoteError(f"INCEpTION did not answer with a list. {_FIXES[404]}") from None

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        try:
            return self._remote.send(method, path, **options)
        except RemoteError as error:
            fix = _FIXES.get(error.status or 0, "Check its address.")
            raise RemoteError(f"INCEpTION {error}. {fix}", error.status) from None
