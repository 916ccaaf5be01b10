"""How to call a project's platform. It holds a credential, so it is stored encrypted."""

import base64
from collections.abc import Callable, Sequence
from functools import cached_property
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, Field

from recommender.errors import ConfigError
from recommender.remote import checked_url
from recommender.store.log import Log


class Link(BaseModel):
    """The address and credential of a project on its platform.

    `secret` is a token, or the password of `user`. A link made `by_team` works only while its origin is allowed.
    """

    url: str
    project: int
    secret: str = Field(repr=False)
    user: str = ""
    by_team: bool = False


def platform_address(given: str) -> str:
    try:
        # People paste the address of the page that they are on.
        return checked_url(given).partition("/projects/")[0]
    except ValueError as error:
        raise ConfigError(f"The platform's address cannot be used: {error}.") from error


class Links:
    """Stores links, and checks them against the allowed `origins`. `key` returns 32 secret bytes when first needed."""

    def __init__(self, key: Callable[[], bytes], origins: Sequence[str]) -> None:
        self._key, self._origins = key, origins

    @cached_property
    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self._key()))

    def check(self, link: Link) -> None:
        if link.by_team and (urlsplit(link.url).username or link.url not in self._origins):
            allowed = ", ".join(self._origins) or "none yet"
            raise ConfigError(f"This server may not call that address. Its operator allows: {allowed}.")

    def save(self, log: Log, link: Link) -> Log:
        if log.is_connected and self._read(log) == link:
            return log
        return log.set(link=self._cipher.encrypt(link.model_dump_json().encode()))

    def load(self, log: Log) -> Link:
        if not log.is_connected:
            raise ConfigError("The project is not connected. Run `recommender connect` first.")
        if (link := self._read(log)) is None:
            raise ConfigError("The stored token was encrypted with another secret. Run `recommender connect` again.")
        self.check(link)
        return link

    def _read(self, log: Log) -> Link | None:
        try:
            return Link.model_validate_json(self._cipher.decrypt(log.row().link or b""))
        except InvalidToken:
            return None
