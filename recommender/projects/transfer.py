"""Imports a labelled file into a project, and exports a project's labels to a file."""

from pathlib import Path

from recommender.datasets.dataset import Dataset
from recommender.datasets.records import MACHINE
from recommender.datasets.transfer import entries_for, records_of, write_records
from recommender.domain.documents import Entry
from recommender.projects.context import Context
from recommender.projects.recording import add
from recommender.store.directory import entries_by_author
from recommender.store.log import IMPORTED
from recommender.store.pool import MachineLabels
from recommender.store.targets import targets_of
from recommender.suggesting.online import authority_of
from recommender.tasks.fields import with_fields
from recommender.tasks.kinds import task_for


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
    target, pool, settings = project.target_named(control), project.pool, project.settings
    entries = ((with_fields(c.entry, target), authority_of(c, settings)) for c in project.log.changes() if c.entry)
    sources = [(e.document, e.marks, "expert" if authority > 0 else "human", e.author) for e, authority in entries]
    unlabelled = (one for one in pool.states().values() if not one.labelled)
    written = {one.key: tuple(labels.marks) for one in unlabelled if (labels := MachineLabels.of(one.machine))}
    sources += [(item.document, written[item.key], MACHINE, "") for item in pool.entries([*written])]
    task = task_for(target)
    records = (
        {"document": document.key, **record, "provenance": provenance, "annotator": author}
        for document, marks, provenance, author in sources
        for record in records_of(document, marks, task)
    )
    return write_records(path, records)
