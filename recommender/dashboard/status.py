"""The facts about a project that are quick to read. The dashboard and `recommender status` both show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from recommender.connect.link import Links
from recommender.documents import Target
from recommender.errors import ConfigError
from recommender.service.engine import Engine
from recommender.service.finishing import VERDICT, Verdict
from recommender.store.directory import entries_by_author, is_trained, last_served, logs_where
from recommender.store.log import IMPORTED, Log
from recommender.store.notes import BASE_STATE, LAST_ERROR, PLATFORM_COUNT, TITLE
from recommender.store.pool import Counts
from recommender.store.targets import targets_of
from recommender.store.workspaces import FIRST

PLATFORMS = {"label-studio": "Label Studio", "inception": "INCEpTION", "python": "Python"}


@dataclass(frozen=True)
class Status:
    """`labels` counts annotations, or in INCEpTION annotated documents. `problems` says what is amiss."""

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


def projects_of(engine: Engine, workspace: str) -> list[Log]:
    held = logs_where(engine.database, workspace=workspace)
    return [log for log in held if log.endpoint.recommender in engine.config.recommenders]


def number_of(log: Log) -> str:
    """The project's id on its platform."""
    return log.project.partition(".")[0]


def status_of(engine: Engine, log: Log) -> Status:
    settings, annotators, counts = engine.settings_of(log), entries_by_author(log), engine.pool_of(log).counts()
    title, error, verdict = TITLE.load(log), LAST_ERROR.load(log), VERDICT.load(log)
    served = last_served(log)
    last_event = max(log.row().changed_at, served or 0)
    problems = list(_problems(log, targets_of(log), annotators, is_served=bool(served), has_base=bool(settings.base)))
    if error and error.stamp > (served or 0):
        problems.insert(0, f"Nothing has been suggested since this error: {error.value}")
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
        audit_share=settings.audit_share,
        bound=verdict.value if verdict else None,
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


def _base_state(engine: Engine, log: Log) -> str:
    if (guard := engine.learners.guards.get(log.endpoint.recommender)) is None:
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
