"""Learns from the tasks and annotations that Label Studio sends or lists. One bad task costs no other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from msgspec import Raw

from recommender.documents import Document, Entry, Mark
from recommender.errors import BadInputError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig
from recommender.platforms.label_studio.tasks import asks_for_expert, check_data, read_document, read_entry
from recommender.platforms.parsing import decode, parse_json
from recommender.service.auditing import register
from recommender.service.engine import Engine
from recommender.service.skipping import Skipped
from recommender.store.log import Log
from recommender.store.pool import MachineLabels

MACHINE_NOTE = "Machine-labelled."


@dataclass(frozen=True)
class ReadTask:
    task: messages.Task
    document: Document
    annotations: list[tuple[messages.Annotation, Entry]]


@dataclass
class _Numbered:
    id: int


def task_name(key: object) -> str:
    return f"Task {key}"


def number_of(raw: Raw) -> int | None:
    """The id of a task or annotation, even if the rest of it cannot be read."""
    try:
        return decode(raw, _Numbered).id
    except BadInputError:
        return None


def read_task(task: messages.Task, config: LabellingConfig) -> ReadTask:
    if task.annotations:
        check_data(task, config)
    document = read_document(task, config)
    return ReadTask(task, document, [(one, read_entry(one, document, config)) for one in task.annotations])


def read_tasks(
    raws: Sequence[Raw], config: LabellingConfig, skipped: Skipped, annotations: Sequence[Raw] = ()
) -> list[ReadTask | None]:
    """None for each task that is skipped. A webhook has each task's one annotation apart from it, in `annotations`."""
    tasks: list[ReadTask | None] = [None] * len(raws)
    for index, raw in enumerate(raws):
        with skipped.trying(task_name(number_of(raw))):
            task = parse_json(messages.Task, raw)
            if annotations:
                task.annotations = [parse_json(messages.Annotation, annotations[index])]
            tasks[index] = read_task(task, config)
    return tasks


def is_machine_label(annotation: messages.Annotation, marks: Collection[Mark], record: MachineLabels | None) -> bool:
    """Whether `finish` wrote an annotation, and no person has edited it. The editor always records the time taken."""
    if annotation.lead_time is not None:
        return False
    is_noted = any(MACHINE_NOTE in str(result.meta) for result in annotation.result)
    if record is None:
        # The note tells where our own record is gone, as after a restore.
        return is_noted
    # A rename in bulk changes its labels, and not its stamp.
    is_untouched = not annotation.is_edited if record.stamp is None else annotation.stamp == record.stamp
    return record.is_same(marks) or (is_noted and is_untouched)


def learn(
    engine: Engine, log: Log, config: LabellingConfig, tasks: Sequence[ReadTask | None], *, only_newer: bool = False
) -> None:
    pool, read = engine.pool_of(log), [pair for task in tasks if task for pair in task.annotations]
    untimed = [entry.document.key for annotation, entry in read if annotation.lead_time is None]
    ours = {key: MachineLabels.of(one.machine) for key, one in pool.standings(untimed).items()} if untimed else {}

    taught = [replace(e, marks=()) if is_machine_label(a, e.marks, ours.get(e.document.key)) else e for a, e in read]
    if log.record(taught, only_newer=only_newer):
        engine.learn_later(log)
    for entry in (entry for annotation, entry in read if asks_for_expert(annotation, config)):
        register(engine, log, [Entry(entry.document.key, entry.document, ())])
        pool.flag_by_person(entry.document.key, entry.author, entry.stamp)
