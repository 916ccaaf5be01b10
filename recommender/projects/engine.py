"""What all projects of one process share."""

from collections.abc import Callable

from recommender.config import Config
from recommender.encoders.loading import Encoders
from recommender.projects.links import Links
from recommender.projects.scheduler import Scheduler
from recommender.store.database import Database
from recommender.suggesting.learners import Learners


class Engine:
    """Holds the database, the learners, and the scheduler of their background work.

    `encoders` returns the encoders of a workspace. Only an engine that `is_serving` keeps connected platforms up to
    date in the background, and hands work to worker processes.
    """

    def __init__(
        self,
        database: Database,
        config: Config,
        encoders: Callable[[str], Encoders],
        links: Links,
        *,
        is_serving: bool = False,
    ) -> None:
        self.database, self.config, self.links = database, config, links
        self.learners, jobs = Learners(config, encoders), None
        if is_serving and config.workers:
            # Procrastinate comes with the extra `postgres`.
            from recommender.projects.jobs import JobQueue

            jobs = JobQueue(database)
        self.scheduler = Scheduler(self.learners, jobs, is_serving=is_serving)

    def close(self) -> None:
        for base in self.learners.all_bases:
            base.close()
        self.scheduler.close()
        self.database.close()
