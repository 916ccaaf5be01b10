"""A file's labels as entries of a project, and a project's labels as a file."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recommender.documents import Document, Entry, Mark, Span, Target
from recommender.errors import BadInputError, shorten
from recommender.files.dataset import Dataset, field_names
from recommender.files.output import replacing
from recommender.files.sheets import as_text
from recommender.units import digest

_FAMILIES = {"sentence": "text", "token": "span", "region": "span"}
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def entries_for(dataset: Dataset, target: Target, author: str) -> list[Entry]:
    """The same item always gets the same key, so a second import replaces the first."""
    source = dataset.target
    is_alike = family(source) == family(target) and len(source.fields) == len(target.fields)
    if not is_alike or (source.free_text and not target.free_text):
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
        name = digest(*texts)
        seen[name] += 1
        key = f"import {name} {seen[name]}"
        sentences = ((0, len(texts[0])),) if target.kind == "sentence" else ()
        marks = []
        for mark in dataset.own(entry):
            labels = tuple(values.get(label.casefold(), label) for label in mark.labels)
            marks.append(Mark(target.name, labels, sentences[0] if sentences else mark.span, mark.to))
        document = Document(key, dict(zip(target.fields, texts, strict=True)), sentences, entry.document.tokens)
        entries.append(Entry(key, document, (*marks, *_hosts(dataset, entry, target)), author))
    return entries


def _hosts(dataset: Dataset, entry: Entry, target: Target) -> list[Mark]:
    """The spans that an entry's regions or relations rest on, under the project's names for them."""
    if target.kind == "region" and not dataset.target.hosts:
        return [Mark(target.hosts[0], (), mark.span) for mark in dataset.own(entry) if mark.span]
    names = dict.fromkeys((*target.hosts[:1], *target.partners[:1]))
    held = (mark for mark in entry.marks if mark.span and mark.target in dataset.target.hosts)
    return [replace(mark, target=name) for mark in held for name in names]


def family(target: Target) -> str:
    return _FAMILIES.get(target.kind, target.kind)


def records_of(document: Document, marks: Sequence[Mark], target: Target) -> Iterator[dict[str, Any]]:
    """In the shapes that the readers take."""
    own = [mark for mark in marks if mark.target == target.name]
    fields = zip(field_names(len(target.fields)), target.fields, strict=True)
    texts = {name: document.texts.get(field, "") for name, field in fields}

    def named(mark: Mark) -> list[str]:
        return list(dict.fromkeys(map(target.current, mark.labels)))

    if family(target) == "text":
        for mark in (mark for mark in own if mark.labels or target.several):
            place = {"text": texts["text"][slice(*mark.span)]} if mark.span else texts
            key = "output" if target.free_text == "always" else "label"
            yield place | ({"labels": named(mark)} if target.several else {key: named(mark)[0]})
    elif own and target.kind == "relation":
        ends = [_span(m.span, "+".join(m.labels)) for m in marks if m.span and m.target in target.hosts]
        relations = [{"head": m.span, "tail": m.to, "label": label} for m in own for label in named(m)]
        yield texts | {"spans": ends, "relations": relations}
    elif target.kind == "region" and target.free_text == "always":
        yield from (texts | {"target": m.span, "substitutes": named(m)} for m in own if m.span and m.labels)
    elif own:
        yield texts | {"spans": [_span(m.span, label) for m in own if m.span for label in named(m)]}


def _span(span: Span, label: str) -> dict[str, Any]:
    return {"start": span[0], "end": span[1], "label": label}


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> int:
    """As CSV, TSV or JSON Lines, by the file's ending. Returns how many."""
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
            writer = csv.DictWriter(file, list(rows[0]), delimiter=_SEPARATORS[suffix], quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return len(rows)


def _cell(value: Any) -> str:
    return as_text(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _described(target: Target) -> str:
    count = len(target.fields)
    return f"{family(target)} labels on {count} {'texts' if count > 1 else 'text'}"
