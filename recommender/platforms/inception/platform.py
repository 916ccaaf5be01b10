"""INCEpTION as a `Platform`."""

from collections.abc import Iterator
from dataclasses import asdict

from recommender.errors import ConfigError, RemoteError
from recommender.platforms.inception.api import InceptionApi
from recommender.platforms.inception.connection import InceptionConnection
from recommender.platforms.inception.routes import EXPERT_ENDINGS, ROUTES
from recommender.projects.doctor import Check
from recommender.projects.engine import Engine
from recommender.projects.links import Link
from recommender.projects.platform import Platform
from recommender.projects.project import Project
from recommender.store.directory import is_trained
from recommender.store.log import Endpoint
from recommender.store.targets import targets_of


class Inception(Platform[Project]):
    title, routes, endings = "INCEpTION", ROUTES, ("", *EXPERT_ENDINGS)
    connect = InceptionConnection

    def find_project(self, engine: Engine, endpoint: Endpoint, link: Link, feature: str | None = None) -> Project:
        asked_about = Project.where(engine, **asdict(endpoint), project=str(link.project))
        if not (known := {one.log.feature: one for one in asked_about if targets_of(one.log)}):
            raise ConfigError(
                f"INCEpTION has not asked about project {link.project} yet, so its kind of task is unknown. "
                "Add the recommender there, and open a document."
            )
        matches = [one for name, one in known.items() if not feature or f".{name}".endswith(f".{feature}")]
        if len(matches) != 1:
            raise ConfigError(f"Name the labels with --feature. The choices are {', '.join(known)}.")
        _try(link)
        return matches[0]

    def document_url(self, link: Link) -> str:
        return f"{link.url}/p/{link.project}/annotate/"

    def problems(self, project: Project, received: int) -> Iterator[str]:
        if received and not is_trained(project.log):
            yield (
                "No train request has come, so each document is predicted only once. "
                "Choose Training supported in INCEpTION."
            )

    def checks(self, project: Project, link: Link | None, url: str) -> Iterator[Check]:
        # INCEpTION's settings cannot be read, so they are told from what it has sent.
        yield Check.that(
            f"INCEpTION trains {project.log.feature} of project {project.number}",
            is_trained(project.log),
            "No train request has come. Annotate something; if none comes then, set the recommender's Training "
            "capability to Training supported. With Training not supported, each document is predicted only once.",
        )
        if link:
            try:
                _try(link)
                yield Check("Its remote API accepts the user")
            except RemoteError as error:
                yield Check("Its remote API accepts the user", str(error))


def _try(link: Link) -> None:
    InceptionApi(link.url, link.user, link.secret, link.project).documents()
