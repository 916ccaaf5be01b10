"""A file's labels as entries of a project, and a project's labels as a file."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recommender.documents import Document, Entry, Mark, Target
from recommender.errors import BadInputError, shorten
from recommender.files.dataset import Dataset
from recommender.files.sheets import as_text
from recommender.units import digest

_FAMILIES = {"sentence": "text", "token": "span", "region": "span"}
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def entries_for(dataset: Dataset, target: Target, author: str) -> list[Entry]:
    """The same item always gets the same key, so a second import replaces the first."""
    source = dataset.target
    if bool(source.free_text) > bool(target.free_text) or (family(source), len(source.fields)) != (
        family(target),
        len(target.fields),
    ):
        raise BadInputError(f"The file holds {_described(source)}, and the project wants {_described(target)}.")
    if source.several and not target.several and family(target) == "text":
        raise BadInputError("The file gives some items several labels or none, and the project takes one.")
    values = {name.casefold(): label.value for label in target.labels or () for name in (label.name, label.value)}
    if unknown := [label.value for label in source.labels or () if values and label.value.casefold() not in values]:
        known = shorten(", ".join(label.name for label in target.labels or ()), 200)
        raise BadInputError(f"The project has no label {shorten(unknown[0])!r}. Its labels are: {known}.")
    entries, seen = [], Counter[str]()
    for entry in dataset.entries:
        texts = [entry.document.texts[field] for field in source.fields]
        seen[name := digest(*texts)] += 1
        key, whole = f"import {name} {seen[name]}", (0, len(texts[0])) if target.kind == "sentence" else None
        own = (
            replace(m, target=target.name, labels=tuple(values.get(v.casefold(), v) for v in m.labels))
            for m in dataset.own(entry)
        )
        hosts = (
            replace(m, target=n)
            for m in entry.marks
            if m.span and m.target in source.hosts
            for n in {*target.hosts[:1], *target.partners[:1]}
        )
        if target.kind == "region" and not source.hosts:
            hosts = (Mark(target.hosts[0], (), mark.span) for mark in dataset.own(entry) if mark.span)
        marks = [*(replace(mark, span=whole) if whole else mark for mark in own), *hosts]
        document = Document(
            key, dict(zip(target.fields, texts, strict=True)), (whole,) if whole else (), entry.document.tokens
        )
        entries.append(Entry(key, document, tuple(marks), author))
    return entries


def family(target: Target) -> str:
    return _FAMILIES.get(target.kind, target.kind)


def records_of(document: Document, marks: Sequence[Mark], target: Target) -> Iterator[dict[str, Any]]:
    """In the shapes that the readers take."""
    own = [mark for mark in marks if mark.target == target.name]
    texts = {
        f"text{number}" if number > 1 else "text": document.texts.get(field, "")
        for number, field in enumerate(target.fields, 1)
    }

    def named(mark: Mark) -> list[str]:
        return [target.renames.get(label, label) for label in mark.labels]

    if family(target) == "text":
        for mark in (mark for mark in own if mark.labels or target.several):
            place = {"text": texts["text"][slice(*mark.span)]} if mark.span else texts
            key = "output" if target.free_text == "always" else "label"
            yield place | ({"labels": named(mark)} if target.several else {key: named(mark)[0]})
    elif own and target.kind == "relation":
        ends = [
            {"start": m.span[0], "end": m.span[1], "label": "+".join(m.labels)}
            for m in marks
            if m.span and m.target in target.hosts
        ]
        yield texts | {
            "spans": ends,
            "relations": [{"head": m.span, "tail": m.to, "label": label} for m in own for label in named(m)],
        }
    elif own:
        yield texts | {
            "spans": [
                {"start": m.span[0], "end": m.span[1], "label": label} for m in own if m.span for label in named(m)
            ]
        }


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> int:
    """As CSV, TSV or JSON Lines, by the file's ending. Returns how many."""
    rows, suffix = list(records), path.suffix.lower()
    if suffix not in (*_SEPARATORS, ".jsonl"):
        raise BadInputError(f"{path.name} must end in .csv, .tsv or .jsonl.")
    # The byte-order mark makes Excel read UTF-8.
    with path.open("w", encoding="utf-8" if suffix == ".jsonl" else "utf-8-sig", newline="") as file:
        if suffix == ".jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        elif rows:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=_SEPARATORS[suffix], quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return len(rows)


def _cell(value: Any) -> str:
    return as_text(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _described(target: Target) -> str:
    return f"{family(target)} labels on {len(target.fields)} text{'s' * (len(target.fields) > 1)}"
