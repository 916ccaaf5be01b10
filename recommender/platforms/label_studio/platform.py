"""Label Studio as a `Platform`."""

from collections.abc import Iterator

from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.checks import check_label_studio
from recommender.platforms.label_studio.connection import LabelStudioConnection
from recommender.platforms.label_studio.routes import ROUTES
from recommender.platforms.parsing import parse_value
from recommender.projects.doctor import Check
from recommender.projects.engine import Engine
from recommender.projects.links import Link
from recommender.projects.platform import Platform
from recommender.projects.project import Project
from recommender.store.log import Endpoint
from recommender.store.notes import PLATFORM_COUNT


class LabelStudio(Platform[Project]):
    title, routes, endings = "Label Studio", ROUTES, ("",)
    connect = LabelStudioConnection

    def find_project(self, engine: Engine, endpoint: Endpoint, link: Link, feature: str | None = None) -> Project:
        details = LabelStudioApi(link.url, link.secret, link.project).details()
        return Project.open(engine, endpoint, parse_value(messages.ProjectDetails, details).key)

    def document_url(self, link: Link) -> str:
        return f"{link.url}/projects/{link.project}/data?task="

    def problems(self, project: Project, received: int) -> Iterator[str]:
        theirs = PLATFORM_COUNT.load(project.log)
        if theirs and theirs.value > received and not project.log.is_connected:
            yield (
                f"Label Studio has {theirs.value:,} annotations, and {received:,} have arrived here. "
                "Connect the project to fetch the rest."
            )

    def checks(self, project: Project, link: Link | None, url: str) -> Iterator[Check]:
        if link:
            yield from check_label_studio(link, url)
