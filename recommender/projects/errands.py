"""Runs the slow work that a lead starts on the dashboard. Its progress is stored, so that any replica can show it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from recommender.domain.progress import Advance, Progress
from recommender.errors import ConfigError, message_of
from recommender.projects.context import Context
from recommender.store.database import now
from recommender.store.notes import Note

# An errand that waits for its turn in another process holds no lock yet.
_WAITING_MICROSECONDS = 30 * 10**6
_SHOWN_MICROSECONDS = 600 * 10**6
_INTERRUPTED = "It was interrupted, probably by a restart of the server. Start it again; it goes on where it stopped."


@dataclass
class Errand:
    """A project's latest errand. It is at a `step`, in which it has `done` some of `size` items; 0 is unknown.

    `lines` say what it has changed so far. `page` names the page of the dashboard that shows its result.
    """

    title: str
    page: str
    state: Literal["running", "done", "failed"] = "running"
    step: str = "Starting"
    done: int = 0
    size: int = 0
    lines: list[str] = field(default_factory=list)
    error: str = ""


_ERRAND = Note("errand", Errand)


def latest_errand(project: Context) -> Errand | None:
    """Return the errand that runs, has failed, or has just been done."""
    # It is looked for first, because it may end at any moment.
    is_alive = _is_alive(project)
    if (noted := _ERRAND.load(project.log)) is None:
        return None
    if noted.value.state == "done" and now() - noted.stamp > _SHOWN_MICROSECONDS:
        return None
    if noted.value.state == "running" and not is_alive and now() - noted.stamp > _WAITING_MICROSECONDS:
        noted.value.state, noted.value.error = "failed", _INTERRUPTED
    return noted.value


def start_errand(project: Context, title: str, page: str, work: Callable[[Progress], Iterable[str]]) -> None:
    """Run `work` in the background. It yields a sentence for each change. A project has one errand at a time."""
    if (earlier := latest_errand(project)) and earlier.state == "running":
        raise ConfigError(f"{earlier.title} is still under way. Wait until it has ended, and try again.")
    log, errand, saved = project.log, Errand(title, page), 0.0

    def advance(count: int) -> None:
        nonlocal saved
        errand.done += count
        if not count or time.monotonic() - saved > 0.5:
            _ERRAND.save(log, errand)
            saved = time.monotonic()

    @contextmanager
    def progress(step: str, size: int) -> Iterator[Advance]:
        errand.step, errand.done, errand.size = step, 0, size
        advance(0)
        yield advance

    def run() -> bool:
        with log.database.waiting_for(_name_of(project)):
            try:
                for line in work(progress):
                    errand.lines.append(line)
                errand.state = "done"
            except Exception as error:
                errand.state, errand.error = "failed", message_of(error)
                raise
            finally:
                _ERRAND.save(log, errand)
        return True

    _ERRAND.save(log, errand)
    project.engine.scheduler.errands.submit(_name_of(project), run, log.endpoint.workspace)


def _is_alive(project: Context) -> bool:
    if _name_of(project) in project.engine.scheduler.errands.busy_with():
        return True
    with project.log.database.exclusively(_name_of(project)) as is_free:
        return not is_free


def _name_of(project: Context) -> str:
    return f"errand {project.log.id}"
