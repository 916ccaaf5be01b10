"""The facts about a project that are quick to read. The dashboard and `recommender status` both show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from recommender.connect.link import Links
from recommender.documents import Target
from recommender.errors import ConfigError
from recommender.service.auditing import audit_share_of
from recommender.service.engine import Engine
from recommender.store.certificates import Verdict, latest_verdict
from recommender.store.directory import entries_by_author, is_trained, last_served, logs_where
from recommender.store.log import IMPORTED, Log
from recommender.store.notes import BASE_STATE, LAST_ERROR, LEFT_ALONE, PLATFORM_COUNT, SKIPPED, TITLE
from recommender.store.pool import Counts
from recommender.store.targets import targets_of
from recommender.store.workspaces import FIRST

PLATFORMS = {"label-studio": "Label Studio", "inception": "INCEpTION", "python": "Python"}


@dataclass(frozen=True)
class Status:
    """`labels` counts annotations, or in INCEpTION annotated documents. `problems` says what is amiss.

    `bound` is the verdict of the latest certificate, and `written` that of the one on the platform. `skipped` and
    `left_alone` give the reason for each document and control that is not used, and `renames` goes by control.
    """

    id: str
    title: str
    platform: str
    recommender: str
    labels: int
    annotators: dict[str, int]
    last_event: datetime
    last_error: str | None
    last_error_at: datetime | None
    base: str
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


def projects_of(engine: Engine, workspace: str) -> list[Log]:
    held = logs_where(engine.database, workspace=workspace)
    return [log for log in held if log.endpoint.recommender in engine.config.recommenders]


def number_of(log: Log) -> str:
    """The project's id on its platform."""
    return log.project.partition(".")[0]


def status_of(engine: Engine, log: Log) -> Status:
    settings, annotators, counts = engine.settings_of(log), entries_by_author(log), engine.pool_of(log).counts()
    title, error, skipped, targets = TITLE.load(log), LAST_ERROR.load(log), SKIPPED.load(log), targets_of(log)
    served = last_served(log)
    last_event = max(log.row().changed_at, served or 0)
    problems = list(_problems(log, targets, annotators, is_served=bool(served), has_base=bool(settings.base)))
    if error and error.stamp > (served or 0):
        problems.insert(0, f"Nothing has been suggested since this error: {error.value}")
    if skipped and skipped.value:
        (name, why), *others = skipped.value.items()
        problems.append(f"{name} is skipped{f', as are {len(others):,} more' if others else ''}: {why}")
    return Status(
        id=log.uid,
        title=title.value if title and title.value else _usual_title(log),
        platform=PLATFORMS[log.endpoint.platform],
        recommender=log.endpoint.recommender,
        labels=sum(annotators.values()),
        annotators=annotators,
        last_event=_time(last_event),
        last_error=error.value if error else None,
        last_error_at=_time(error.stamp) if error else None,
        base=_base_state(engine, log),
        problems=problems,
        is_connected=log.is_linked,
        pool=counts,
        budget=settings.budget_for(counts.documents, 0) if settings.budget else None,
        audit_share=audit_share_of(engine, log),
        bound=latest_verdict(log),
        written=latest_verdict(log, written=True),
        skipped=skipped.value if skipped else {},
        left_alone=_left_alone(engine, log, targets),
        renames={target.name: target.renames for target in targets if target.renames},
    )


def address_of(links: Links, log: Log) -> str | None:
    """A link into the platform, once a document's key is appended."""
    try:
        url, number = links.load(log).url, quote(number_of(log))
    except ConfigError:
        return None
    return f"{url}/p/{number}/annotate/" if log.feature else f"{url}/projects/{number}/data?task="


def _usual_title(log: Log) -> str:
    title = f"Project {number_of(log)}"
    return f"{title}: {log.feature.rpartition('.')[2]}" if log.feature else title


def _left_alone(engine: Engine, log: Log, targets: list[Target]) -> dict[str, str]:
    refused, suggested = LEFT_ALONE.load(log), engine.suggested_targets(log, targets)
    why = "is taken for a comment field until people fill it in on most items"
    return (refused.value if refused else {}) | {target.name: why for target in targets if target not in suggested}


def _base_state(engine: Engine, log: Log) -> str:
    if (guard := engine.learners.guard_for(log.endpoint)) is None:
        return "built in"
    # A command has not loaded the base, so it shows what the server last noted.
    noted = BASE_STATE.load(log) if guard.state == "loading" else None
    state = noted.value if noted else guard.status(with_usage=log.endpoint.workspace == FIRST)
    return f"{guard.settings.kind}, {state}"


def _problems(
    log: Log, targets: list[Target], annotators: dict[str, int], *, is_served: bool, has_base: bool
) -> Iterator[str]:
    if not targets:
        yield "Nothing is suggested, because the platform has sent no control or layer that is supported."
    elif not annotators and any(target.labels is None for target in targets):
        yield "Nothing is suggested until the first annotation, because the platform lists no labels."
    elif not (annotators or has_base) and any(target.kind not in ("text", "sentence") for target in targets):
        yield "Spans and relations are suggested from the first annotation on."
    elif not is_served:
        yield (
            "The platform has not asked for a suggestion yet. Open an item there; "
            "if none shows, run `recommender doctor`."
        )
    held, theirs = sum(count for name, count in annotators.items() if name != IMPORTED), PLATFORM_COUNT.load(log)
    if theirs and theirs.value > held and not log.is_linked:
        yield (
            f"Label Studio has {theirs.value:,} annotations, and {held:,} have arrived here. "
            "Connect the project to fetch the rest."
        )
    if log.feature and held and not is_trained(log):
        yield (
            "No train request has come, so each document is predicted only once. "
            "Choose Training supported in INCEpTION."
        )


def _time(stamp: int) -> datetime:
    return datetime.fromtimestamp(stamp // 10**6, UTC)
