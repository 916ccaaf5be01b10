"""Runs the jobs that servers hand over. This is `recommender worker`."""

import threading
from collections.abc import Iterator

from procrastinate import RetryStrategy

from recommender.projects.installation import Installation
from recommender.projects.jobs import JobQueue
from recommender.projects.project import Project
from recommender.projects.scheduler import SYNC_THREADS
from recommender.store.directory import logs_where
from recommender.store.targets import targets_of
from recommender.suggesting.online import OnlineLearner


def work(installation: Installation) -> None:
    """Run jobs until a signal ends the process."""
    jobs, engine = JobQueue(installation.database, is_worker=True), installation.engine
    # Fits take processor time and memory, whereas syncing mostly waits.
    fitting = threading.Semaphore(2)

    def learners_for(log_id: int, view: str, name: str) -> Iterator[OnlineLearner]:
        installation.sweep()
        for log in logs_where(engine.database, id=log_id):
            yield from (engine.learners.get(log.seen_by(view), one) for one in targets_of(log) if one.name == name)

    @jobs.app.task(name="fit")
    def fit(log_id: int, view: str, name: str, after: int) -> None:
        """`after` is the number of the fit that the server found out of date."""
        for online in learners_for(log_id, view, name):
            if online.fit_number == after:
                with fitting, engine.scheduler.urgent(is_fit=True):
                    online.learner.update_memory(newest_first=False)
                    online.learner.request_fit()
                    online.fit()

    @jobs.app.task(name="improve")
    def improve(log_id: int, view: str, name: str) -> None:
        """The worker's own idle time is shared out among the workspaces, as a server's is."""
        for online in learners_for(log_id, view, name):
            engine.scheduler.improve_here_later(online)

    @jobs.app.task(name="sync", retry=RetryStrategy(max_attempts=5, wait=5))
    def sync(log_id: int, in_full: bool) -> None:
        """A job that must wait for its project or its platform is put off, so that it holds no thread meanwhile."""
        for project in (Project(engine, log) for log in logs_where(engine.database, id=log_id)):
            with engine.database.exclusively(f"platform {project.sync_group}") as is_free:
                if not (is_free and project.try_sync(in_full=in_full)):
                    jobs.ask_for_sync(log_id, in_full, seconds=1)

    jobs.app.run_worker(delete_jobs="always", fetch_job_polling_interval=2, concurrency=SYNC_THREADS)
