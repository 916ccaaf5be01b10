"""Errors whose message is written for the user: it names the cause and the fix, and holds no secret."""

import re

from pydantic import ValidationError


class RecommenderError(Exception):
    """Base of every error that may be shown as it is."""


class ConfigError(RecommenderError):
    """The operator's settings cannot be used."""


class BadInputError(RecommenderError):
    """A request is malformed."""


class UnsupportedError(RecommenderError):
    """A request is well formed, but asks for something that the recommender does not do."""


class LimitError(RecommenderError):
    """A request is past a limit listed in docs/configuration.md."""


class EncoderError(RecommenderError):
    """An encoder cannot be downloaded or loaded."""


class RemoteError(RecommenderError):
    """A server that we call cannot be reached, or answers with an error. `status` and `body` are its reply's.

    `retry_after` is the number of seconds for which it has asked not to be called.
    """

    def __init__(
        self, message: str, status: int | None = None, body: str = "", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.body, self.retry_after = status, body, retry_after


class BaseError(RecommenderError):
    """A wrapped base fails, or breaks its contract."""


def message_of(error: Exception) -> str:
    """Return what a user may be told about an error. Only our own messages are safe to show."""
    is_ours = isinstance(error, RecommenderError)
    return str(error) if is_ours else f"{type(error).__name__}; the server's log has the details."


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 label" and "1,200 labels"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def redact(text: str) -> str:
    """Hide the token in our own URLs, and the password in any."""
    return re.sub(r"(?<=/t/)[^/\s]+|(?<=://)[^/\s]+(?=@)", "…", text)


def shorten(text: str, length: int = 60) -> str:
    """Return one line of at most `length` characters, for quoting a user's text."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def describe(error: ValidationError, *, values: bool = False) -> str:
    """Return the first few problems on one line. Values are left out by default, because requests carry tokens."""
    problems = []
    for problem in error.errors()[:3]:
        place = shorten(".".join(map(str, problem["loc"])))
        if values and problem["type"] != "missing":
            place += f" = {shorten(redact(repr(problem['input'])))}"
        problems.append(f"{place}: {problem['msg']}" if place else problem["msg"])
    return "; ".join(problems)
