"""Turns a file's labels into entries of a project, and a project's labels into a file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset, Options
from recommender.datasets.format import Export
from recommender.datasets.reading import formats
from recommender.datasets.records import dataset_of
from recommender.datasets.tables import headers_for, records_in
from recommender.domain.documents import Document, Entry, Mark, Target
from recommender.domain.units import digest
from recommender.errors import BadInputError, shorten
from recommender.files.rows import ROW_ENDINGS, check_ending, write_rows
from recommender.tasks.kinds import task_for
from recommender.tasks.task import Task
from recommender.tasks.values import field_names


def entries_for(dataset: Dataset, target: Target, author: str) -> list[Entry]:
    """Return a file's items as entries for a project's target.

    The same item always gets the same key, so a second import replaces the first.
    """
    source, task = dataset.target, task_for(target)
    if _described(source) != _described(target) or (source.free_text and not target.free_text):
        raise BadInputError(f"The file holds {_described(source)}, and the project wants {_described(target)}.")
    if source.several and not target.several and task.labels_whole_texts:
        raise BadInputError("The file gives some items several labels or none, and the project takes one.")
    values = {name.casefold(): label.value for label in target.labels or () for name in (label.name, label.value)}
    if unknown := [label.value for label in source.labels or () if values and label.value.casefold() not in values]:
        known = shorten(", ".join(label.name for label in target.labels or ()), 200)
        raise BadInputError(
            f"The project has no label {shorten(unknown[0])!r}. Its labels are: {known}. Use --map OLD=NEW."
        )
    entries, seen = [], Counter[str]()
    for entry in dataset.entries:
        texts = [entry.document.texts[field] for field in source.fields]
        name = digest(*texts)
        seen[name] += 1
        key = f"import {name} {seen[name]}"
        marks = [
            Mark(target.name, tuple(values.get(label.casefold(), label) for label in mark.labels), mark.span, mark.to)
            for mark in dataset.own(entry)
        ]
        hosts = [mark for mark in entry.marks if mark.span and mark.target in source.hosts]
        plain = Document(key, dict(zip(target.fields, texts, strict=True)), (), entry.document.tokens)
        document, marks = task.adopt(plain, marks, hosts)
        entries.append(Entry(key, document, tuple(marks), author))
    return entries


def records_of(document: Document, marks: Sequence[Mark], task: Task) -> Iterator[dict[str, Any]]:
    """Yield the rows to export for the marks on one document."""
    fields = zip(field_names(len(task.target.fields)), task.target.fields, strict=True)
    return task.records_of({name: document.texts.get(field, "") for name, field in fields}, marks)


def write_export(path: Path, records: Iterable[dict[str, Any]], export: Export) -> int:
    """Write labels in the format that a file's ending names. Return the number of rows or items."""
    writers = {one.ending: one.write for one in formats() if one.write}
    check_ending(path, list(dict.fromkeys([*ROW_ENDINGS, *writers])))
    write = writers.get(path.suffix.lower())
    return write(path, export) if write else write_records(path, records)


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> int:
    rows = list(records) if path.suffix.lower() == ".jsonl" else [*map(_flat, records)]
    write_rows(path, rows, _columns(rows))
    return len(rows)


def dataset_of_records(records: Sequence[dict[str, Any]]) -> Dataset:
    """Return rows that `records_of` has made, as they would be read from a file."""
    dataset = dataset_of(
        lambda: records_in(
            ((f"Item {row.get('id', n)}", row) for n, row in enumerate(records, 1)), headers_for(Options())
        )
    )
    if not dataset.entries:
        raise BadInputError("The project has no labels by people yet.")
    return dataset


def relabelled(dataset: Dataset, names: Mapping[str, str]) -> Dataset:
    """Return a data set under other labels. One whose new name is empty is dropped, with its spans or items."""
    if unknown := [old for old in names if old not in dataset.counts]:
        known = shorten(", ".join(dataset.counts), 200)
        raise BadInputError(f"There is no label {shorten(unknown[0])!r} to map. The labels are: {known}.")

    def changed(entry: Entry) -> Entry:
        new = (
            (mark, tuple(dict.fromkeys(filter(None, (names.get(one, one) for one in mark.labels)))))
            for mark in entry.marks
        )
        is_set = dataset.target.several and dataset.target.kind == "text"
        return replace(
            entry,
            marks=tuple(replace(mark, labels=labels) for mark, labels in new if labels or is_set or not mark.labels),
        )

    return Dataset.of(dataset.target, (entry for entry in map(changed, dataset.entries) if entry.marks))


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """Give each key of an item's own data a column."""
    own = {f"data.{key}": value for key, value in row.get("data", {}).items()}
    return {key: value for key, value in row.items() if key != "data"} | own


def _columns(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Return the keys of all rows, in the order of the fullest row."""
    return list(dict.fromkeys(key for keys in sorted({tuple(row): 0 for row in rows}, key=len)[::-1] for key in keys))


def _described(target: Target) -> str:
    count = len(target.fields)
    return f"{task_for(target).family} labels on {count} {'texts' if count > 1 else 'text'}"
