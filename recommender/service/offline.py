"""One project on the server's own engine, with no server. The Python API and the simulation both rest on it."""

import atexit
import math
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Self

from recommender.config import Config, Settings
from recommender.documents import Entry, Reply, Target
from recommender.encoders.loading import Encoders, Models
from recommender.errors import BaseError, ConfigError
from recommender.service.advising import Manner, advise
from recommender.service.engine import Engine
from recommender.service.finding import Question
from recommender.service.learners import Follower
from recommender.store.database import Database, sqlite_url
from recommender.store.log import Endpoint, Log
from recommender.store.targets import rename_labels, targets_of, undo_renames
from recommender.store.vectors import VectorFile

_ENDPOINT = Endpoint("default", "default", "python")


# Any deadline at all makes a base be waited for as in the server, and this one cuts nothing short.
_DAY = 86_400

_models = cache(Models)


@cache
def shared_encoders(vectors: Path | None = None) -> Encoders:
    """Without a file, the vectors are kept until the process ends."""
    if vectors is None:
        folder = tempfile.TemporaryDirectory(prefix="recommender-")
        atexit.register(folder.cleanup)
        vectors = Path(folder.name, "vectors.db")
    return Encoders(VectorFile(vectors), _models())


def _check_same_job(log: Log, target: Target, folder: Path) -> None:
    """Decisions that were made for another job would be misread, or silently left out."""
    for held in targets_of(log) if log.latest(1) else ():
        labels = [{label.value for label in one.labels or ()} for one in (held, target)]
        differences = {
            "another job": (held.kind, held.free_text) != (target.kind, target.free_text),
            "another number of texts": held.fields != target.fields,
            "sets of labels": held.several and not target.several,
            "none of these labels": all(labels) and not set.intersection(*labels),
        }
        if found := next((name for name, differs in differences.items() if differs), None):
            raise ConfigError(f"{folder} holds decisions with {found}. Open it as it was made, or use another folder.")


class Offline:
    """Without a `folder`, the labels are gone once it is closed. A base that cannot be loaded is an error here."""

    def __init__(
        self, settings: Settings, target: Target, *, folder: Path | None = None, encoders: Encoders | None = None
    ) -> None:
        with ExitStack() as cleanup:
            home = folder or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="recommender-")))
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = Database(sqlite_url(home / "recommender.db"), durable=bool(folder))
            database.migrate()
            shared = encoders or shared_encoders(folder and folder.absolute() / "vectors.db")
            self.engine = Engine(database, Config(recommenders={_ENDPOINT.recommender: settings}), lambda _: shared)
            cleanup.callback(self.engine.close)
            for base in self.engine.learners.bases.values():
                try:
                    base.load()
                except Exception as error:
                    raise BaseError(f"The base model could not be loaded: {error}") from error
            self.log = Log.open(database, _ENDPOINT, "")
            _check_same_job(self.log, target, home)
            [self.target] = self.engine.define(self.log, [target])
            self.close = cleanup.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def follower(self) -> Follower:
        return self.engine.learners.get(self.log, self.target)

    def record(self, entries: Sequence[Entry]) -> None:
        self.log.record(entries, anew=True)

    def rename(self, old: Sequence[str], new: str | None) -> None:
        """Without `new`, undo the renames of `old`."""
        if new is None:
            undo_renames(self.log, self.target.name, old)
        else:
            rename_labels(self.log, self.target.name, old, new)
        [self.target] = targets_of(self.log)

    def settle(self) -> None:
        self.engine.learn_now(self.log)

    def advise(self, questions: Sequence[Question], *, wait: bool = True) -> list[Reply]:
        replies = advise(
            self.engine,
            self.log,
            self.target,
            questions,
            Manner(math.inf if wait else time.monotonic() + _DAY, by_document=True),
        )
        return [reply or Reply() for reply in replies]
