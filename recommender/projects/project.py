"""The front of the workflow. The routes, the commands, the dashboard and the Python API all call a `Project`."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Self

from recommender.domain.progress import Progress, quietly
from recommender.errors import ConfigError
from recommender.projects import (
    errands,
    finishing,
    labelling,
    outlook,
    planning,
    predicting,
    preparing,
    recording,
    reporting,
    reviewing,
    syncing,
    transfer,
    trial,
)
from recommender.projects.connection import Connection
from recommender.projects.context import Context
from recommender.projects.corpus import Corpus
from recommender.projects.doctor import Check
from recommender.projects.engine import Engine
from recommender.projects.links import Link
from recommender.projects.platform import Platform
from recommender.projects.writing import Changes
from recommender.store.directory import logs_where
from recommender.store.log import Endpoint, Log
from recommender.store.notes import noting_errors


class Project(Context):
    """One project on one platform, or in INCEpTION one feature of a project.

    Each step that needs no platform is a function of its own module, and is only listed here. The methods that are
    written out join such steps to the platform.
    """

    define = recording.define
    record = recording.record
    record_all_of = recording.record_all_of
    add = recording.add
    delete = recording.delete
    register = recording.register
    machine_users = recording.machine_users
    rename = recording.rename
    forget = recording.forget
    forget_annotator = recording.forget_annotator
    forget_all = recording.forget_all

    suggest = predicting.suggest
    suggest_to_author = predicting.suggest_to_author
    triage = predicting.triage
    prepare_later = preparing.prepare_later
    prepare_when_idle = preparing.prepare_when_idle
    try_text = trial.try_text

    current_plan = planning.current_plan
    checked_plan = planning.checked_plan
    save_plan = planning.save_plan
    import_dataset = transfer.import_dataset
    overwritten_by = transfer.overwritten_by
    export = transfer.export
    labels_of = transfer.labels_of
    label_file = labelling.label_file
    view_counts = reporting.view_counts
    queued = reporting.queued
    reviews = reviewing.reviews
    review = reviewing.review
    latest_reviews = reviewing.latest_reviews
    unsent = reviewing.unsent
    outlook = outlook.outlook
    start_errand = errands.start_errand
    latest_errand = errands.latest_errand

    @classmethod
    def open(cls, engine: Engine, endpoint: Endpoint, key: str, feature: str = "") -> Self:
        """Return the project with a platform's key. It is created at the first call."""
        return cls(engine, Log.open(engine.database, endpoint, key, feature))

    @staticmethod
    def at(engine: Engine, endpoint: Endpoint, link: Link, feature: str | None = None) -> Project:
        """Return the project that a link leads to. The platform is called, so a wrong credential shows at once."""
        engine.links.check(link)
        return platforms()[endpoint.platform].find_project(engine, endpoint, link, feature)

    @classmethod
    def where(cls, engine: Engine, **columns: str) -> list[Self]:
        """Return the projects with a `workspace`, `platform` and so on, if their recommender is still configured."""
        logs = logs_where(engine.database, **columns)
        return [cls(engine, log) for log in logs if log.endpoint.recommender in engine.config.recommenders]

    @property
    def platform(self) -> Platform[Project]:
        return platforms()[self.log.endpoint.platform]

    @property
    def sync_group(self) -> str:
        """A name that is shared by the projects of one workspace which wait for the same platform."""
        link = self._usable_link()
        return f"{self.log.endpoint.workspace} {link.url if link else ''}"

    def seen_by(self, annotator: str) -> Project:
        """Return the project with the learners that serve one annotator."""
        return Project(self.engine, self.log.seen_by(annotator)) if self.keeps_annotators_apart else self

    def status(self) -> reporting.Status:
        return reporting.status_of(self, self.platform.title, lambda count: self.platform.problems(self, count))

    def document_url(self) -> str | None:
        """Return the address of a document on the platform, without its key. It needs a connected project."""
        return self.platform.document_url(link) if (link := self._usable_link()) else None

    def checks(self, url: str) -> Iterator[Check]:
        """Check the platform's set-up. `url` is the start of the URLs to paste."""
        link = self.engine.links.load(self.log) if self.log.is_connected else None
        return self.platform.checks(self, link, f"{url}/{self.log.endpoint.platform}")

    def connection(self, progress: Progress = quietly, link: Link | None = None) -> Connection:
        """Return a connection over the stored link, or over one that is yet to be stored."""
        self.engine.links.check(link := link or self.engine.links.load(self.log))
        return self.platform.connect(self, link, progress)

    def connect(
        self,
        link: Link,
        url: str,
        *,
        plan: Mapping[str, Any],
        renew: bool = False,
        progress: Progress = quietly,
    ) -> Iterator[str]:
        """Set the platform up, read it, and fill the expert queue. Yield a sentence for each change.

        `url` is the start of the URLs to paste. Show the user the connection's `config_change` first.
        """
        connection = self.connection(progress, link)
        yield from connection.set_up(f"{url}/{self.log.endpoint.platform}", renew=renew)
        experts, is_ordered = plan.get("experts") or self.settings.experts, plan.get("audit_share") is not None
        self.save_plan({**plan, "experts": connection.user_ids(experts) if experts else None})
        with self.engine.database.waiting_for(syncing.lock_of(self)):
            self.log = self.engine.links.save(self.log, link)
            yield from syncing.sync(self, connection, progress, in_full=True, is_first=True, is_ordered=is_ordered)
        yield from connection.add_queue_views()

    def plan(self, changes: Mapping[str, Any], *, new_audit: bool = False, wait: bool = False) -> None:
        """Change the plan, and update the queue and the platform. Without `wait`, they follow in the background."""
        before = self.log.plan
        if (experts := changes.get("experts")) and self.log.is_connected:
            changes = {**changes, "experts": self.connection().user_ids(experts)}
        self.save_plan(changes, new_audit=new_audit)
        if not wait:
            self.sync_later()
        elif self.log.plan != before or new_audit or changes.get("audit_share"):
            while not self.try_sync():
                time.sleep(1)

    def try_sync(self, *, in_full: bool = False) -> bool:
        """Bring a connected project and its platform in step. Return False if another process is doing that."""
        with self.engine.database.exclusively(syncing.lock_of(self)) as is_ours, noting_errors(self.log):
            if is_ours and (project := Project(self.engine, self.log.reopened())).log.is_connected:
                deque(syncing.sync(project, project.connection(), quietly, in_full=in_full), 0)
            return is_ours

    def sync_later(self, *, in_full: bool = False) -> None:
        if self.log.is_connected and self.log.endpoint.recommender in self.engine.config.recommenders:
            self.engine.scheduler.sync_later(
                self.log, lambda: self.try_sync(in_full=in_full), in_full=in_full, owner=self.sync_group
            )

    def send_to_experts(self, doubt: reviewing.Doubt) -> int:
        """Put the probable mistakes or the disputes in the expert queue. Return the number of their documents."""
        count = reviewing.send(self, doubt)
        self.sync_later()
        return count

    def finish(
        self,
        max_error: float,
        *,
        write: bool = False,
        as_user: str = "",
        progress: Progress = quietly,
        shown: int | None = None,
    ) -> finishing.Finish:
        """Certify the most machine labels whose error is under `max_error`. With `write`, put them on the platform."""
        # The queue must stand still meanwhile.
        with self.engine.database.waiting_for(syncing.lock_of(self)):
            return finishing.finish(
                self, self.connection(progress), max_error, write=write, as_user=as_user, progress=progress, shown=shown
            )

    def undo_finish(self, progress: Progress = quietly) -> Changes:
        """Take the machine labels off the platform again."""
        with self.engine.database.waiting_for(syncing.lock_of(self)):
            return finishing.undo(self, self.connection(progress), progress)

    def corpus(self, control: str | None = None) -> Corpus:
        return Corpus(self, self.target_named(control))

    def _usable_link(self) -> Link | None:
        try:
            return self.engine.links.load(self.log)
        except ConfigError:
            return None


@cache
def platforms() -> dict[str, Platform[Project]]:
    """Return the installed platforms, by the name that they have in URLs."""
    return {one.name: one.load()() for one in entry_points(group="recommender.platforms")}
