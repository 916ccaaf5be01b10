"""Turns a file's labels into entries of a project, and a project's labels into a file."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset
from recommender.domain.documents import Document, Entry, Mark, Target
from recommender.domain.units import digest
from recommender.errors import BadInputError, shorten
from recommender.files.output import replacing
from recommender.files.sheets import as_text
from recommender.tasks.kinds import task_for
from recommender.tasks.task import Task
from recommender.tasks.values import field_names

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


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
        raise BadInputError(f"The project has no label {shorten(unknown[0])!r}. Its labels are: {known}.")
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


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> int:
    """Write rows as CSV, TSV or JSON Lines, going by the file's ending. Return how many there were."""
    rows, suffix = list(records), path.suffix.lower()
    if suffix not in (*_SEPARATORS, ".jsonl"):
        raise BadInputError(f"{path.name} must end in .csv, .tsv or .jsonl.")
    # The byte-order mark makes Excel read UTF-8.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8" if suffix == ".jsonl" else "utf-8-sig", newline="") as file,
    ):
        if suffix == ".jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        elif rows:
            rows = [*map(_flat, rows)]
            writer = csv.DictWriter(file, _columns(rows), delimiter=_SEPARATORS[suffix], quoting=csv.QUOTE_ALL)
            writer.writerow({key: _cell(key) for key in writer.fieldnames})
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return len(rows)


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """Give each key of an item's own data a column."""
    own = {f"data.{key}": value for key, value in row.get("data", {}).items()}
    return {key: value for key, value in row.items() if key != "data"} | own


def _columns(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Return the keys of all rows, in the order of the fullest row."""
    return list(dict.fromkeys(key for keys in sorted({tuple(row): 0 for row in rows}, key=len)[::-1] for key in keys))


def _cell(value: Any) -> str:
    return as_text(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _described(target: Target) -> str:
    count = len(target.fields)
    return f"{task_for(target).family} labels on {count} {'texts' if count > 1 else 'text'}"
