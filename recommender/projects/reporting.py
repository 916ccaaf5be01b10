"""The facts about a project that are quick to read. The dashboard and `recommender status` both show them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

from recommender.domain.documents import Target
from recommender.domain.limits import FEWEST_TEXTS
from recommender.domain.units import Gain
from recommender.encoders.catalogue import BUILT_IN
from recommender.errors import counted
from recommender.experts.notices import why_queued
from recommender.projects.context import Context
from recommender.store.certificates import Verdict, latest_verdict
from recommender.store.directory import entries_by_author, last_served
from recommender.store.log import IMPORTED
from recommender.store.notes import (
    BASE_STATES,
    IMPROVING_ERROR,
    LAST_ERROR,
    LEFT_ALONE,
    PARTLY_READ,
    PLATFORM_DOCUMENTS,
    SKIPPED,
    gain_in,
    suspects_in,
)
from recommender.store.pool import Counts
from recommender.store.targets import targets_of
from recommender.store.workspaces import FIRST
from recommender.tasks.kinds import task_for

# The parts of a project that a platform shows as views of their own, and the dashboard counts.
QUEUE_VIEW, AUDIT_VIEW, OTHERS_VIEW, MACHINE_VIEW = "Expert queue", "Audit", "Not flagged", "Machine-labelled"


@dataclass(frozen=True)
class Queued:
    """A document in the expert queue. `text` is its name where it has one."""

    key: str
    text: str
    reason: str


@dataclass(frozen=True)
class Annotator:
    """`name` is the platform's own, and `shown_as` what people call them. A `suspect` seems careless."""

    name: str
    shown_as: str
    labels: int
    suspect: bool
    expert: bool


@dataclass(frozen=True)
class Status:
    """The state of one project.

    `labels` counts annotations, or in INCEpTION annotated documents. `models` says which one answers, and
    `problems` what is amiss. `bound` is the verdict of the latest certificate, and `written` that of the one on the
    platform. `skipped` and `left_alone` give the reason for each document and control that is not used, and
    `renames` goes by control.
    """

    id: str
    title: str
    platform: str
    recommender: str
    labels: int
    annotators: list[Annotator]
    last_event: datetime
    last_error: str | None
    last_error_at: datetime | None
    base: str
    models: list[str]
    problems: list[str]
    is_connected: bool
    pool: Counts
    budget: int | None
    audit_share: float
    bound: Verdict | None
    written: Verdict | None
    skipped: dict[str, str]
    left_alone: dict[str, str]
    renames: dict[str, dict[str, str]]


def status_of(project: Context, platform: str, platform_problems: Callable[[int], Iterator[str]]) -> Status:
    log = project.log
    settings, annotators, counts = project.settings, entries_by_author(log), project.pool.counts()
    error, skipped, targets = LAST_ERROR.load(log), SKIPPED.load(log), targets_of(log)
    served = last_served(log)
    last_event = max(log.row().changed_at, served or 0)
    problems = list(_problems(targets, annotators, is_served=bool(served), has_base=bool(settings.base)))
    problems += platform_problems(sum(count for name, count in annotators.items() if name != IMPORTED))
    if PARTLY_READ.value_or(log, False):
        problems.append(
            "Images, audio and video are left out. The suggestions for an item that shows any rest on its text alone."
        )
    if error and error.stamp > (served or 0):
        problems.insert(0, f"Nothing has been suggested since this error: {error.value}")
    if skipped and skipped.value:
        (name, why), *others = skipped.value.items()
        problems.append(f"{name} is skipped{f', as are {len(others):,} more' if others else ''}: {why}")
    suspects = {name for target in targets for name in suspects_in(target.name).value_or(log, [])} & annotators.keys()
    problems += (
        f"{project.name_of(name)} seems to give many labels without looking, and those are not learnt."
        for name in sorted(suspects)
    )
    return Status(
        id=log.uid,
        title=project.title,
        platform=platform,
        recommender=log.endpoint.recommender,
        labels=sum(annotators.values()),
        annotators=[
            Annotator(name, project.name_of(name), count, name in suspects, name in settings.experts)
            for name, count in annotators.items()
        ],
        last_event=_time(last_event),
        last_error=error.value if error else None,
        last_error_at=_time(error.stamp) if error else None,
        base=_base_state(project),
        models=list(_models(project, targets, annotators)),
        problems=problems,
        is_connected=log.is_connected,
        pool=counts,
        budget=settings.budget_for(counts.documents, 0) if settings.budget else None,
        audit_share=project.auditor.share(),
        bound=latest_verdict(log),
        written=latest_verdict(log, written=True),
        skipped=skipped.value if skipped else {},
        left_alone=_left_alone(project, targets),
        renames={target.name: target.renames for target in targets if target.renames},
    )


def view_counts(project: Context) -> dict[str, int]:
    """Return the number of documents in each view. The platform may have some that we cannot read."""
    counts = project.pool.counts()
    others = max(PLATFORM_DOCUMENTS.value_or(project.log, 0), counts.documents) - counts.awaiting
    return {
        QUEUE_VIEW: counts.awaiting,
        AUDIT_VIEW: counts.awaiting_audits,
        OTHERS_VIEW: others,
        MACHINE_VIEW: counts.machine,
    }


def queued(project: Context) -> list[Queued]:
    """Return the documents in the expert queue, most useful first."""
    awaiting = project.pool.awaiting()
    unnamed = project.pool.entries([one.key for one in awaiting if not one.name])
    texts = {one.key: " | ".join(one.document.texts.values()) for one in unnamed}
    return [Queued(one.key, one.name or texts.get(one.key, ""), why_queued(one, project.name_of)) for one in awaiting]


def _left_alone(project: Context, targets: list[Target]) -> dict[str, str]:
    refused, suggested = LEFT_ALONE.load(project.log), project.targets(targets)
    why = "is taken for a comment field until people fill it in on most items"
    return (refused.value if refused else {}) | {target.name: why for target in targets if target not in suggested}


def _base_state(project: Context) -> str:
    log, guards = project.log, project.engine.learners.guards_for(project.log.endpoint)
    # A command has not loaded the bases, so it shows what the server last noted.
    noted = dict(enumerate(BASE_STATES.value_or(log, []) if guards else ()))
    states = (
        (guard.state == "loading" and noted.get(number)) or guard.status(with_usage=log.endpoint.workspace == FIRST)
        for number, guard in enumerate(guards)
    )
    return (
        "; ".join(f"{guard.settings.kind}, {state}" for guard, state in zip(guards, states, strict=True)) or "built in"
    )


def _models(project: Context, targets: list[Target], annotators: Collection[str]) -> Iterator[str]:
    """Yield a sentence on each strong model, or one on why there is none."""
    log, has_any = project.log, False
    views = annotators if project.keeps_annotators_apart else [""]
    for target, view in product(targets, views if project.settings.has_strong_model else ()):
        if gain := gain_in(target.name, view).load(log):
            whose = [target.name] * (len(targets) > 1) + [project.name_of(view)] * bool(view)
            has_any, start = True, f"For {' and '.join(whose)}, the" if whose else "The"
            yield _about(gain.value, start, "word" if task_for(target).reads == "word" else "item")
    if not project.settings.has_strong_model:
        yield "The light model answers, because the settings turn the strong model off."
    elif error := IMPROVING_ERROR.value_or(log, ""):
        yield f"The strong model could not be trained: {error}"
    elif (
        not has_any
        and any(task_for(target).reads for target in targets)
        and project.settings.encoder in (None, *BUILT_IN)
    ):
        yield f"The light model answers. From {FEWEST_TEXTS} labelled texts on, a strong model is trained in idle time."


def _about(gain: Gain, start: str, unit: str) -> str:
    model = f"strong model ({gain.encoder}, trained on {counted(gain.learnt, unit)})"
    if not gain.answers:
        return f"{start} light model answers, because the {model} has not improved on it."
    return (
        f"{start} {model} answers together with the light one. On {counted(gain.judged, unit)} that it had not learnt, "
        f"they made {counted(gain.errors_with, 'error')}, and the light model alone made {gain.errors_without:,}."
    )


def _problems(targets: list[Target], annotators: dict[str, int], *, is_served: bool, has_base: bool) -> Iterator[str]:
    if not targets:
        yield "Nothing is suggested, because the platform has sent no control or layer that is supported."
    elif not annotators and any(one.needs_example or not (one.labels or one.listed) for one in targets):
        yield "Nothing is suggested until the first annotation, because no labels are listed to go by."
    elif not (annotators or has_base) and any(task_for(target).family == "span" for target in targets):
        yield "Most spans and relations are suggested from the first annotation on."
    elif not is_served:
        yield (
            "The platform has not asked for a suggestion yet. Open an item there; "
            "if none shows, run `recommender doctor`."
        )


def _time(stamp: int) -> datetime:
    return datetime.fromtimestamp(stamp // 10**6, UTC)
