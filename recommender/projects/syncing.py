"""Brings a connected project and its platform in step: read the platform, fit, refill the queue, show the result."""

from collections.abc import Iterator

from recommender.domain.progress import Progress
from recommender.projects.connection import Connection
from recommender.projects.context import Context
from recommender.projects.preparing import prepare_pool


def lock_of(project: Context) -> str:
    """Return the name of the lock that keeps two processes from changing a project's queue or platform at once."""
    return f"sync {project.log.id}"


def sync(
    project: Context,
    connection: Connection,
    progress: Progress,
    *,
    in_full: bool,
    is_first: bool = False,
    is_ordered: bool = False,
) -> Iterator[str]:
    """Take the steps, and yield a sentence for each one that changes something. Hold the project's lock meanwhile.

    Only a sync `in_full` reads the whole platform. While the project is being connected, the sync `is_first`, and
    its audit `is_ordered` if the lead has named a share.
    """
    if in_full:
        before = project.log.row().position
        connection.reconcile()
        project.auditor.draw(is_ordered=is_ordered)
        if count := project.log.row().position - before:
            yield f"Imported {count:,} annotations."
        with progress("Learning", 0):
            project.fit()
        prepare_pool(project)
    if not is_first:
        # An answered document must leave the platform's queue at once, and not only after a ranking.
        connection.show()
    if flagged := project.queue.refill(project.pooled_learners, progress):
        yield f"Sent {flagged:,} items to the expert queue."
    if (flagged or is_first) and (shown := connection.show(at_once=is_first)):
        yield f"Predicted {shown:,} items."
