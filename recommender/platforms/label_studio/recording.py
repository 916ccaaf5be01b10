"""Records the tasks and annotations that Label Studio sends or lists. A bad task is skipped, and the rest count."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Raw

from recommender.domain.documents import Document, Entry, Mark, Target
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import EXPLANATION, LabellingConfig, read_config
from recommender.platforms.label_studio.tasks import check_data, read_document, read_entry
from recommender.platforms.parsing import decode, parse_json
from recommender.projects.project import Project
from recommender.projects.skipping import Skipped
from recommender.store.notes import CONFIG, LEFT_ALONE, PARTLY_READ, PLATFORM_COUNT, TITLE
from recommender.store.pool import MachineLabels

MACHINE_NOTE = "Machine-labelled."


@dataclass(frozen=True)
class ReadTask:
    task: messages.SentTask
    document: Document
    annotations: list[tuple[messages.Annotation, Entry]]


@dataclass
class _Numbered:
    id: int


def task_name(key: object) -> str:
    return f"Task {key}"


def number_of(raw: Raw) -> int | None:
    """Return the id of a task or annotation, even if the rest of it cannot be read."""
    try:
        return decode(raw, _Numbered).id
    except BadInputError:
        return None


def read_task(task: messages.SentTask, config: LabellingConfig) -> ReadTask:
    if task.annotations:
        check_data(task, config)
    document = read_document(task, config)
    return ReadTask(task, document, [(one, read_entry(one, document, config)) for one in task.annotations])


def read_tasks(
    raws: Sequence[Raw], config: LabellingConfig, skipped: Skipped, annotations: Sequence[Raw] = ()
) -> list[ReadTask | None]:
    """Return each task, or None if it is skipped. A webhook sends each task's annotation apart, in `annotations`."""
    tasks: list[ReadTask | None] = [None] * len(raws)
    for index, raw in enumerate(raws):
        with skipped.trying(task_name(number_of(raw))):
            task = parse_json(messages.SentTask, raw)
            if annotations:
                task.annotations = [parse_json(messages.Annotation, annotations[index])]
            tasks[index] = read_task(task, config)
    return tasks


def notes_of(annotation: messages.Annotation) -> list[str]:
    """Return the texts of an annotation that may say that the machine made it."""
    holders = (one.value if one.from_name == EXPLANATION else one.meta for one in annotation.result)
    texts = (one.get("text") for one in holders if isinstance(one, dict))
    return [str(some[0]) for some in texts if some and isinstance(some, list)]


def is_machine_label(annotation: messages.Annotation, marks: Collection[Mark], record: MachineLabels | None) -> bool:
    """Return whether `finish` wrote an annotation, and no person has edited it since."""
    # The editor always records the time taken.
    if annotation.lead_time is not None:
        return False
    is_noted = any(note.startswith(MACHINE_NOTE) for note in notes_of(annotation))
    if record is None:
        # The note tells where our own record is gone, as after a restore.
        return is_noted
    # A rename in bulk changes its labels, and not its stamp.
    is_untouched = not annotation.is_edited if record.stamp is None else annotation.stamp == record.stamp
    return record.is_same(marks) or (is_noted and is_untouched)


def record_tasks(project: Project, tasks: Sequence[ReadTask | None], *, only_newer: bool = False) -> None:
    """Record the annotations of some tasks. Our own machine labels teach nothing."""
    pool, read = project.pool, [pair for task in tasks if task for pair in task.annotations]
    untimed = [entry.document.key for annotation, entry in read if annotation.lead_time is None]
    ours = {key: MachineLabels.of(one.machine) for key, one in pool.states(untimed).items()} if untimed else {}

    taught = [replace(e, marks=()) if is_machine_label(a, e.marks, ours.get(e.document.key)) else e for a, e in read]
    project.record(taught, only_newer=only_newer)
    if any(task and task.document.is_partly_read for task in tasks):
        PARTLY_READ.update(project.log, True)


def items_of(tasks: Iterable[ReadTask | None]) -> tuple[list[Entry], dict[str, dict[str, Any]]]:
    """Return some tasks as the pool takes them: their documents without marks, and their data."""
    read = [one for one in tasks if one]
    return [Entry(one.document.key, one.document, ()) for one in read], {o.document.key: o.task.data for o in read}


def record_config(project: Project, xml: str) -> tuple[LabellingConfig, list[Target]]:
    """Read a labelling config, and make its controls the project's targets."""
    config = read_config(xml)
    if CONFIG.value_or(project.log, "") != xml:
        LEFT_ALONE.save(project.log, config.refusals)
        CONFIG.save(project.log, xml)
    if config.media:
        PARTLY_READ.update(project.log, True)
    return config, project.define(config.targets)


def record_details(project: Project, details: messages.ProjectDetails) -> None:
    TITLE.update(project.log, shorten(details.title or "", 100))
    if details.total_annotations_number is not None:
        PLATFORM_COUNT.save(project.log, details.total_annotations_number)
