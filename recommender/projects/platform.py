"""The protocol of an annotation platform. Each one registers itself under the entry point `recommender.platforms`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

from recommender.domain.progress import Progress
from recommender.errors import UnsupportedError
from recommender.projects.connection import Connection
from recommender.projects.doctor import Check
from recommender.projects.engine import Engine
from recommender.projects.links import Link
from recommender.store.log import Endpoint


@dataclass(frozen=True)
class Route:
    """A URL under the one that people paste. It takes a POST of a `message` of up to `most_bytes`, or else a GET.

    The handler is called with the engine, the endpoint, the request's body and the variables of the path.
    """

    path: str
    handler: Callable[..., dict[str, Any] | None]
    summary: str
    message: type[BaseModel] | None = None
    most_bytes: int = 0


class Platform[P](Protocol):
    """All that differs between platforms. The defaults describe one that can neither call us nor be called.

    `P` is always `Project`. It is a parameter because that class is built on this protocol.
    """

    title: str
    routes: Sequence[Route] = ()
    # The endings of the URLs that people paste. Each one answers `/health`.
    endings: Sequence[str] = ()

    def find_project(self, engine: Engine, endpoint: Endpoint, link: Link, feature: str | None = None) -> P:
        """Return the project that a link leads to. Raise an error if the platform refuses the link."""
        raise UnsupportedError(f"{self.title} has no projects to connect.")

    def connect(self, project: P, link: Link, progress: Progress) -> Connection:
        raise UnsupportedError(f"{self.title} has no projects to connect.")

    def document_url(self, link: Link) -> str | None:
        """Return the address at which people open a document, without the document's key at its end."""
        return None

    def problems(self, project: P, received: int) -> Iterator[str]:
        """Yield a sentence for each fault in the platform's set-up that shows. `received` counts its entries so far."""
        yield from ()

    def checks(self, project: P, link: Link | None, url: str) -> Iterator[Check]:
        """Check both directions between this server and the platform. `url` is the one that the platform is given."""
        yield from ()
