"""What every step of the workflow needs to know about one project."""

from collections.abc import Sequence
from functools import cached_property

from recommender.config import Settings
from recommender.domain.documents import Target
from recommender.domain.progress import Progress, quietly
from recommender.errors import ConfigError
from recommender.experts.auditing import Auditor
from recommender.experts.queue import Queue
from recommender.projects.engine import Engine
from recommender.projects.improving import improve_now
from recommender.store.directory import entries_by_author
from recommender.store.log import CURATOR, IMPORTED, Log
from recommender.store.notes import TITLE, USER_NAMES
from recommender.store.pool import Pool
from recommender.store.targets import targets_of
from recommender.suggesting.online import OnlineLearner


class Context:
    """One project's label log, settings, documents and learners. It holds nothing else, so it is cheap to make."""

    def __init__(self, engine: Engine, log: Log) -> None:
        self.engine, self.log = engine, log

    @property
    def number(self) -> str:
        """The project's number on its platform."""
        return self.log.project.partition(".")[0]

    @property
    def title(self) -> str:
        usual = ": ".join(filter(None, (f"Project {self.number}", self.log.feature.rpartition(".")[2])))
        return TITLE.value_or(self.log, "") or usual

    @property
    def settings(self) -> Settings:
        return self.engine.learners.settings_of(self.log)

    @property
    def pool(self) -> Pool:
        return Pool(self.log, self.settings.experts)

    @property
    def queue(self) -> Queue:
        return Queue(self.pool, self.settings)

    @property
    def auditor(self) -> Auditor:
        return Auditor(self.pool, self.settings)

    @property
    def keeps_annotators_apart(self) -> bool:
        """Whether each annotator has learners of their own, which see no other annotator's work."""
        return self.log.takes_unfinished_work and not self.settings.share_memory

    @cached_property
    def _user_names(self) -> dict[str, str]:
        return USER_NAMES.value_or(self.log, {})

    @property
    def known_users(self) -> list[str]:
        """The users who could be experts: those that the platform has listed, and those who have annotated."""
        authors = entries_by_author(self.log).keys() - {"", IMPORTED, CURATOR}
        return sorted({*self._user_names, *authors, *self.settings.experts}, key=self.name_of)

    def name_of(self, author: str) -> str:
        """Return what people call an author, whom the platform may name by a number."""
        if author == CURATOR:
            return "The curator"
        return self._user_names.get(author) or (f"User {author}" if author.isdecimal() else author)

    def targets(self, among: Sequence[Target] | None = None) -> list[Target]:
        """Return the targets that get suggestions, out of all the project's or out of those given."""
        return self.engine.learners.suggested_targets(self.log, among)

    def target_named(self, name: str | None, among: Sequence[Target] | None = None) -> Target:
        """Return the target with a name, or the only one. A text field for comments is chosen only by its name."""
        targets = among or targets_of(self.log)
        matches = [one for one in targets if one.name == name] if name else self.targets(targets) or targets
        if len(matches) != 1:
            choices = ", ".join(target.name for target in targets) or "none"
            raise ConfigError(f"Name the control with --control. The choices are: {choices}.")
        return matches[0]

    def learner(self, target: Target) -> OnlineLearner:
        return self.engine.learners.get(self.log, target)

    def pooled_learners(self) -> list[OnlineLearner]:
        """Return the learners that have learnt from every annotator, with every decision in their memory."""
        pooled = Context(self.engine, self.log.seen_by(""))
        learners = [*map(pooled.learner, self.targets())]
        for online in learners:
            online.learner.update_memory()
        if any(online.spaces.is_fetching and online.learner.decisions for online in learners):
            # What the stand-in for an encoder says is no ground for spending the experts' time.
            pooled.fit()
            return self.pooled_learners()
        return learners

    def fit(self) -> None:
        """Fit the learners on all labels so far, and wait for that."""
        self.engine.scheduler.fit(self.log)

    def improve(self, progress: Progress = quietly, *, on_request: bool = True) -> None:
        """Fit the learners and train their strong models, and wait for that. Without `on_request`, do what is due."""
        self.fit()
        for target in self.targets():
            improve_now(self.learner(target), progress, on_request=on_request)

    def fit_later(self) -> None:
        self.engine.scheduler.fit_later(self.log)
