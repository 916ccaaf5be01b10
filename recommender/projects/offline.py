"""A project that needs no server. The Python API and the simulation both rest on it."""

import atexit
import math
import secrets
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Self

from recommender.config import Config, Settings
from recommender.datasets.dataset import Dataset
from recommender.domain.documents import Reply, Target
from recommender.encoders.loading import Encoders, Models
from recommender.errors import BaseError, ConfigError
from recommender.projects.engine import Engine
from recommender.projects.links import Links
from recommender.projects.platform import Platform
from recommender.projects.project import Project
from recommender.store.database import Database, sqlite_url
from recommender.store.log import Endpoint, Log
from recommender.store.targets import targets_of
from recommender.store.vectors import VectorFile
from recommender.suggesting.finding import Question
from recommender.suggesting.online import OnlineLearner
from recommender.suggesting.replies import SuggestOptions
from recommender.tasks.kinds import task_for

_ENDPOINT = Endpoint("default", "default", "python")


# Any deadline at all makes a base be waited for as in the server, and this one cuts nothing short.
_DAY = 86_400

_models = cache(Models)


@cache
def shared_encoders(vectors: Path | None = None) -> Encoders:
    """Return encoders that cache their vectors in a file. Without one, the vectors are kept until the process ends."""
    if vectors is None:
        folder = tempfile.TemporaryDirectory(prefix="recommender-")
        atexit.register(folder.cleanup)
        vectors = Path(folder.name, "vectors.db")
    return Encoders(VectorFile(vectors), _models())


def _check_same_job(log: Log, target: Target, folder: Path) -> None:
    """Refuse a folder with decisions for another job, which would be misread or silently left out."""
    for held in targets_of(log) if log.latest(1) else ():
        labels = [{label.value for label in one.labels or ()} for one in (held, target)]
        differences = {
            "another job": (held.kind, held.free_text, held.typed) != (target.kind, target.free_text, target.typed),
            "another number of texts": held.fields != target.fields,
            "sets of labels": held.several and not target.several,
            "none of these labels": all(labels) and not set.intersection(*labels),
        }
        if found := next((name for name, differs in differences.items() if differs), None):
            raise ConfigError(f"{folder} holds decisions with {found}. Open it as it was made, or use another folder.")


class InMemory(Platform[Project]):
    """The platform of a project that lives in the caller's own process."""

    title = "Python"


class OfflineProject(Project):
    """A project with one target and an engine of its own. Without a `folder`, its labels are gone once it is closed.

    A base that cannot be loaded is an error here, whereas a server would go on without it.
    """

    def __init__(
        self, settings: Settings, target: Target, *, folder: Path | None = None, encoders: Encoders | None = None
    ) -> None:
        with ExitStack() as cleanup:
            home = folder or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="recommender-")))
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = Database(sqlite_url(home / "recommender.db"), durable=bool(folder))
            database.migrate()
            shared = encoders or shared_encoders(folder and folder.absolute() / "vectors.db")
            config, links = (
                Config(recommenders={_ENDPOINT.recommender: settings}),
                Links(partial(secrets.token_bytes, 32), ()),
            )
            engine = cleanup.enter_context(closing(Engine(database, config, lambda _: shared, links)))
            for base in engine.learners.all_bases:
                try:
                    base.load()
                except Exception as error:
                    raise BaseError(f"The base model could not be loaded: {error}") from error
            super().__init__(engine, Log.open(database, _ENDPOINT, ""))
            _check_same_job(self.log, target, home)
            [self.target] = self.define([target])
            self.task, self.close = task_for(self.target), cleanup.pop_all().close

    @classmethod
    def taught(cls, settings: Settings, dataset: Dataset) -> Self:
        project = cls(settings, dataset.target)
        for some in batched(dataset.entries, 2000, strict=False):
            project.add(some)
        return project

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def online(self) -> OnlineLearner:
        return self.learner(self.target)

    def relabel(self, old: Sequence[str], new: str | None) -> None:
        """Do what `rename` does, and use the result from now on."""
        self.rename(old, new)
        [self.target] = targets_of(self.log)

    def replies(self, questions: Sequence[Question], *, wait: bool = True, most: int = 3) -> list[Reply]:
        """Return a reply to each question. Without `wait`, a slow base is given up on as it is in the server."""
        options = SuggestOptions(math.inf if wait else time.monotonic() + _DAY, by_document=True, most=most)
        return [reply or Reply() for reply in self.suggest(self.target, questions, options)]
