"""How to call a project's platform. It holds a credential, so it is stored encrypted."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, Field

from recommender.errors import ConfigError
from recommender.store.log import Log

# Takes what is being done and its size, and gives a function to call with each part that is done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]

_USUAL_AUDITS, _LARGEST_USUAL_AUDIT = 400, 0.1


def quietly(what: str, size: int) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda count: None)


class Link(BaseModel):
    """`secret` is a token, or the password of `user`.

    A link that a team made holds only while its origin is allowed.
    """

    url: str
    project: int
    secret: str = Field(repr=False)
    user: str = ""
    by_team: bool = False


class Links:
    def __init__(self, key: bytes, origins: Sequence[str]) -> None:
        self._cipher, self._origins = Fernet(key), origins

    def check(self, link: Link) -> None:
        parts = urlsplit(link.url)
        if link.by_team and (parts.username or link.url not in self._origins):
            allowed = ", ".join(self._origins) or "none yet"
            raise ConfigError(f"This server may not call that address. Its operator allows: {allowed}.")

    def save(self, log: Log, link: Link) -> Log:
        if log.is_linked and self._read(log) == link:
            return log
        return log.set(link=self._cipher.encrypt(link.model_dump_json().encode()))

    def load(self, log: Log) -> Link:
        if not log.is_linked:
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


def usual_audit_share(documents: int, budget: int) -> float:
    """Some hundreds of audits bound an error of 5%. They take no more than a quarter of the budget."""
    return round(min(min(_USUAL_AUDITS, budget / 4) / max(documents, 1), _LARGEST_USUAL_AUDIT), 4)
