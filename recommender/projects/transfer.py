"""Imports a labelled file into a project, and exports a project's labels to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset
from recommender.datasets.format import Export
from recommender.datasets.records import UNFINISHED
from recommender.datasets.tables import MACHINE
from recommender.datasets.transfer import dataset_of_records, entries_for, records_of, write_export
from recommender.domain.documents import Entry, Target
from recommender.projects.context import Context
from recommender.projects.recording import add
from recommender.store.directory import entries_by_author
from recommender.store.log import IMPORTED
from recommender.store.notes import CONFIG
from recommender.store.pool import MachineLabels
from recommender.store.targets import targets_of
from recommender.suggesting.online import authority_of, taught_by
from recommender.tasks.kinds import task_for
from recommender.tasks.task import Task


def import_dataset(project: Context, dataset: Dataset, control: str | None = None) -> int:
    """Add all of a file's items, or none. Return how many entries the project now holds from files."""
    add(project, _entries_of(project, dataset, control))
    return entries_by_author(project.log).get(IMPORTED, 0)


def overwritten_by(project: Context, dataset: Dataset, control: str | None = None) -> list[Entry]:
    """Return the entries from earlier files to which this one would give other labels."""
    new = {entry.key: entry for entry in _entries_of(project, dataset, control)}
    held = (change.entry for change in project.log.changes(documents_among=[*new]) if change.entry)
    return [entry for entry in held if entry.key in new and set(entry.marks) != set(new[entry.key].marks)]


def _entries_of(project: Context, dataset: Dataset, control: str | None) -> list[Entry]:
    family = task_for(dataset.target).family
    fitting = [target for target in targets_of(project.log) if task_for(target).family == family]
    return entries_for(dataset, project.target_named(control, fitting), IMPORTED)


def export(project: Context, path: Path, control: str | None = None) -> int:
    """Write people's labels and the machine's to a file, each with its provenance. Return the number of rows."""
    target = project.target_named(control)
    sources, task = [*_by_people(project, target), *_by_machine(project)], task_for(target)
    records = [
        {"document": entry.document.key, **record, "provenance": provenance, "annotator": entry.author}
        | ({UNFINISHED: True} if _is_unfinished(entry, task) else {})
        for entry, provenance in sources
        for record in records_of(entry.document, entry.marks, task)
    ]
    by_people = [one for one in records if one["provenance"] != MACHINE]
    entries = [(entry, provenance == MACHINE) for entry, provenance in sources]
    return write_export(path, records, export_of(project, target, by_people, entries))


def export_of(
    project: Context, target: Target, records: Sequence[dict[str, Any]], entries: Sequence[tuple[Entry, bool]]
) -> Export:
    config, platform = CONFIG.value_or(project.log, ""), project.log.endpoint.platform
    return Export(
        lambda: dataset_of_records(records), target.name, platform, lambda: entries, project.pool.data_of, config
    )


def labels_of(project: Context, control: str | None = None) -> Dataset:
    """Return people's labels for one target as a file would hold them. Those of experts come last, and so prevail."""
    task = task_for(target := project.target_named(control))
    entries = (entry for entry, _ in sorted(_by_people(project, target), key=lambda one: one[1] == "expert"))
    return dataset_of_records(
        [
            record | ({UNFINISHED: True} if _is_unfinished(entry, task) else {})
            for entry in entries
            for record in records_of(entry.document, entry.marks, task)
        ]
    )


def _by_people(project: Context, target: Target) -> Iterator[tuple[Entry, str]]:
    settings = project.settings
    for change in project.log.changes():
        if entry := taught_by(change, target, project.log):
            yield entry, "expert" if authority_of(change, settings) > 0 else "human"


def _by_machine(project: Context) -> Iterator[tuple[Entry, str]]:
    unlabelled = (one for one in project.pool.states().values() if not one.labelled)
    written = {one.key: tuple(labels.marks) for one in unlabelled if (labels := MachineLabels.of(one.machine))}
    return ((Entry(item.key, item.document, written[item.key]), MACHINE) for item in project.pool.entries([*written]))


def _is_unfinished(entry: Entry, task: Task) -> bool:
    """Return whether a person may not have read all of a document, so that its unmarked text says nothing."""
    return (
        bool(entry.author)
        and task.family in ("span", "relation")
        and not task.target.free_text
        and all(mark.span for mark in entry.marks)
    )
