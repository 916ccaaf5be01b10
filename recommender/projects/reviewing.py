"""The facts about a project that take a while to work out: savings, doubts, agreement and the gold standard."""

from dataclasses import dataclass
from typing import Literal

from recommender.domain.documents import FLAG, Target
from recommender.experts.agreement import Agreement, agreement_of
from recommender.experts.resolving import labelled_items
from recommender.projects import doubting
from recommender.projects.context import Context
from recommender.projects.doubting import Dispute, Labelled
from recommender.projects.gold import Acceptance, acceptance_of, gold_of
from recommender.projects.history import History, Point, history_of
from recommender.store.log import Log
from recommender.store.notes import Note, noting_errors
from recommender.store.targets import labels_in_use
from recommender.store.writer import REVIEW_NOTE
from recommender.tasks.explanation import Explainer
from recommender.tasks.kinds import task_for

Doubt = Literal["mistakes", "disputes"]

# Annotators may see these, so they give away no label.
_REASONS: dict[Doubt, str] = {
    "mistakes": "The lead sent it, because its label is probably a mistake.",
    "disputes": "The lead sent it, because annotators disagree.",
}


@dataclass(frozen=True)
class Doubted:
    """The share of an annotator's decisions that seem `careless`, and the labels that are not learnt from them."""

    careless: float
    distrusted: list[str]


@dataclass(frozen=True)
class Review:
    """The quality of one target's suggestions and labels.

    `mistakes` come with the model's label and score. `gold` pairs labels learnt with the score on the audit. `unused`
    counts the uses of each label that is no longer offered. `acceptance` and `doubted` go by annotator.
    """

    target: str
    measure: str
    history: History
    mistakes: list[tuple[Labelled, str, float]]
    conflicts: list[tuple[Labelled, Labelled]]
    disputes: list[Dispute]
    agreement: Agreement | None
    acceptance: dict[str, Acceptance]
    doubted: dict[str, Doubted]
    gold: list[Point]
    audited: int
    corpus: dict[str, float]
    unused: dict[str, int]

    def documents_with(self, doubt: Doubt) -> list[str]:
        """Return the keys of the doubted documents, most doubtful first. An expert's own label is not sent back."""
        if doubt == "disputes":
            return [one.document for one in self.disputes]
        return [one.document for one, _, _ in self.mistakes if not one.by_expert]


REVIEWS = Note(REVIEW_NOTE, list[Review])


def reviews(project: Context) -> tuple[list[Review], bool]:
    """Return the latest stored review of each target, and whether the project has changed since."""
    noted = REVIEWS.load(project.log)
    return (noted.value, noted.position != project.log.row().position) if noted else ([], True)


def review(project: Context) -> None:
    """Work out a review of each target, and store it."""
    log, position = project.log, project.log.row().position
    with noting_errors(log):
        project.fit()
        REVIEWS.save(log, [_review_of(project, target) for target in project.targets()], position)


def latest_reviews(project: Context) -> tuple[list[Review], bool]:
    """Do what `reviews` does. If they are out of date, new ones are worked out in the background."""
    found, is_old = reviews(project)
    if is_old:
        project.engine.scheduler.work_out_later("review", project.log, lambda: review(project))
    return found, is_old


def unsent(project: Context, doubt: Doubt) -> list[str]:
    """Return the keys of the doubted documents that the lead can still send to the experts, most doubtful first."""
    keys = list(dict.fromkeys(key for one in reviews(project)[0] for key in one.documents_with(doubt)))
    states = project.pool.states(keys)
    return [key for key in keys if key in states and not states[key].is_requested]


def send(project: Context, doubt: Doubt) -> int:
    """Put the doubted documents in the expert queue, and return how many they are."""
    keys = unsent(project, doubt)
    project.pool.send({key: (len(keys) - number, _REASONS[doubt]) for number, key in enumerate(keys)})
    return len(keys)


def _review_of(project: Context, target: Target) -> Review:
    task, online, pool = task_for(target), project.learner(target), project.pool
    learner, (history, receptions), gold = online.learner, history_of(project, task), gold_of(project, task)
    checked = [] if online.task.has_many_right_answers else doubting.chances_of_error(learner, online.task.plain)
    items, shown = list(labelled_items(pool, project.settings, task)), Explainer(task).shown
    online.note_suspects()
    return Review(
        target=target.name,
        measure=task.measure,
        history=history,
        mistakes=doubting.mistakes_among(checked, online.task, pool.answers_to_requests()),
        conflicts=doubting.conflicts_among(checked, online.task, learner),
        disputes=list(doubting.disputes_among(items, task)),
        agreement=agreement_of(items, task),
        acceptance=acceptance_of(receptions, gold),
        doubted={
            name: Doubted(one.careless, [shown([label]) for label in one.distrusted])
            for name, one in learner.annotators.items()
            if one.distrusted or one.is_suspect
        },
        gold=gold.curve,
        audited=gold.audited,
        corpus=online.task.corpus_statistics(learner, lambda: (one.document for one in pool.entries([*pool.states()]))),
        unused=_unused(project.log, target),
    )


def _unused(log: Log, target: Target) -> dict[str, int]:
    if target.labels is None:
        return {}
    offered = {FLAG, *(label.value for label in target.labels)}
    return {
        label: count for label, count in labels_in_use(log, target.name).items() if target.current(label) not in offered
    }
