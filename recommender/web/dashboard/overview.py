"""The first screen: the projects, what to do next in each, and the URLs to paste."""

import io
from dataclasses import dataclass

from flask import abort, g, render_template, send_file, url_for
from flask.typing import ResponseReturnValue

from recommender.errors import counted
from recommender.projects.project import Project
from recommender.projects.reporting import Status
from recommender.web.dashboard.shared import installation, listing, pages, url_to_paste
from recommender.web.manifest import inception_project


@dataclass(frozen=True)
class Step:
    """What the lead should do next, and the link that leads there."""

    why: str
    action: str
    url: str


@pages.get("/")
def overview() -> ResponseReturnValue:
    projects = listing("projects", installation().projects(g.workspace.name), lambda one: f"{one.title} {one.number}")
    statuses = [project.status() for project in projects.rows]
    return render_template(
        "overview.html",
        projects=projects,
        rows=[(status, next_step(project, status)) for project, status in zip(projects.rows, statuses, strict=True)],
        urls={name: url_to_paste(name) for name in filter(g.workspace.allows, installation().config.recommenders)},
    )


@pages.get("/inception/<recommender>.zip")
def project_for_inception(recommender: str) -> ResponseReturnValue:
    if recommender not in installation().config.recommenders or not g.workspace.allows(recommender):
        abort(404)
    archive = io.BytesIO(inception_project(url_to_paste(recommender)))
    return send_file(archive, as_attachment=True, download_name="araida-project.zip")


def next_step(project: Project, status: Status) -> Step:
    pool = status.pool
    if not status.is_connected:
        url = url_for(".connect", platform=project.log.endpoint.platform, uid=status.id)
        return Step("Connect the project to get an expert queue, and to finish it by machine.", "Connect it", url)
    if not project.settings.experts and len(status.annotators) > 1:
        why, action, page = "No expert is named, so anyone's label settles a flagged item.", "Name experts", "settings"
    elif pool.awaiting:
        why, action, page = f"The expert queue holds {counted(pool.awaiting, 'item')}.", "See the queue", "queue"
    elif pool.open and not status.written:
        why, action, page = f"The queue is empty, with {counted(pool.open, 'item')} still open.", "Finish", "finish"
    elif left := pool.open - pool.machine:
        why, action, page = f"People have yet to label {counted(left, 'item')}.", "When can we stop?", "finish"
    else:
        why, action, page = "Every item has a label.", "Export the corpus", "files"
    return Step(why, action, url_for(f".{page}", uid=status.id))
