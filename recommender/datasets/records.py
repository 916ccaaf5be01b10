"""Reads files with one item in each row or line: CSV, TSV, workbooks, JSON Lines and JSON arrays."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from recommender.datasets.dataset import Dataset, LabelledFile, Options, parse_json_at
from recommender.domain.documents import Entry
from recommender.domain.units import digest
from recommender.errors import BadInputError
from recommender.files.sheets import Column, find_columns, missing_columns, read_sheet
from recommender.tasks.kinds import SHAPES, target_of, task_for
from recommender.tasks.shapes import LABEL, TEXT, Shape
from recommender.tasks.task import Task
from recommender.tasks.values import document_of, field_names, host_marks, parts_of

# Where a record stands in its file, and its values by column.
Record = tuple[str, dict[str, Any]]

MACHINE = "machine"
# The provenances in our own exports with which a row holds no person's final label.
_UNLEARNT = MACHINE, "disputed", "unfinished", "unlabelled"

_PROVENANCE = Column("provenance", ("provenance",), is_optional=True)
# A cell of these columns holds JSON only if it starts like this. A cell of any other answer column always does.
_JSON_STARTS: dict[str, str | tuple[str, ...]] = {
    "labels": "[",
    "output": '["',
    "answer": ("[", "{"),
    "chosen": (),
    "rejected": (),
}


def read_rows(file: LabelledFile) -> Dataset:
    records = []
    for row in read_sheet(file.path, _headers(file.options), encoding=file.options.encoding):
        if row.cells.get("provenance") in _UNLEARNT:
            continue
        values: dict[str, Any] = dict(row.cells)
        for key, cell in row.cells.items():
            if key in ("text", "label", "output"):
                row.require(key)
            if not key.startswith(("text", "provenance")) and key != "label":
                is_json = cell.strip().startswith(_JSON_STARTS.get(key, ""))
                values[key] = parse_json_at(cell or "[]", row.place) if is_json else cell
        records.append((row.place, values))
    return _dataset(records, file.path.name)


def read_objects(file: LabelledFile) -> Dataset:
    records, headers, by_keys = [], _headers(file.options), dict[tuple[str, ...], dict[str, int] | None]()
    for place, one in file.objects:
        if not isinstance(one, dict):
            raise BadInputError(f"{place} is not a JSON object.")
        if one.get("provenance") in _UNLEARNT:
            continue
        if (keys := tuple(one)) not in by_keys:
            by_keys[keys] = find_columns(keys, headers, place)
        if (columns := by_keys[keys]) is None:
            raise missing_columns(place, headers[-1], keys)
        records.append((place, {key: one[keys[index]] for key, index in columns.items()}))
    return _dataset(records, file.path.name)


def _headers(options: Options) -> list[list[Column]]:
    """Return the sets of columns to look for, in order. The last is the plainest, which error messages describe."""
    keys = field_names(len(options.texts))
    named = [Column(key, (name,), "--text") for key, name in zip(keys, options.texts, strict=False)]
    label = LABEL.called(options.label)
    headers = [
        [*(named or shape.texts), *(label if column == LABEL else column for column in shape.columns)]
        for shape in SHAPES
        if not shape.condition and (not options.label or LABEL in shape.columns or shape.ignores_label_option)
    ]
    return [[*header, _PROVENANCE] for header in (*headers, [*(named or [TEXT]), label])]


def _dataset(records: Sequence[Record], name: str) -> Dataset:
    if not records:
        raise BadInputError(f"{name} holds no labelled item.")
    _split_sets([values for _, values in records if isinstance(values.get("labels"), str)])
    shapes, entries = [next(shape for shape in SHAPES if shape.fits(values)) for _, values in records], []
    texts = sum(key.startswith("text") for key in records[0][1]) + bool(shapes[0].options)
    target = target_of(shapes[0].kind, texts=texts, writing=shapes[0].writing)
    if shapes[0].has_sets:
        decisions = (
            shape.decision(values) for shape, (_, values) in zip(shapes, records, strict=True) if shape.has_sets
        )
        target = replace(target, several=any(isinstance(one, list) and len(one) != 1 for one in decisions))
    task = task_for(target)
    for number, (shape, (place, values)) in enumerate(zip(shapes, records, strict=True), 1):
        try:
            entries.append(_entry(str(number), values, shape, task))
        except (BadInputError, TypeError) as error:
            raise BadInputError(f"{place} cannot be used: {error}. Correct or remove it.") from error
    return Dataset(target, entries).with_labels()


def _split_sets(rows: Sequence[dict[str, Any]]) -> None:
    """Cut a column of sets at semicolons or bars. Commas part the labels only if the column has neither."""
    cut = re.compile("[;|]" if any(";" in row["labels"] or "|" in row["labels"] for row in rows) else ",")
    for row in rows:
        row["labels"] = [label for label in cut.split(row["labels"]) if label.strip()]


def _entry(key: str, values: dict[str, Any], shape: Shape, task: Task) -> Entry:
    if shape.options:
        options, chosen = shape.options(values), parts_of(shape.decision(values))
        named = [options[one] if isinstance(one, int) and 0 <= one < len(options) else one for one in chosen]
        # A file may list the best option first, and that must not be what decides a tie.
        document = document_of(key, [sorted(options, key=digest), values["text"]], task.target)
        return Entry(key, document, tuple(task.marks_of(named, document)))
    texts = [str(one) if isinstance(one := values.get(field), int) else one for field in task.target.fields]
    document = document_of(key, texts if len(texts) > 1 else texts[0], task.target, values.get("tokens") or ())
    if not "".join(document.texts.values()).strip():
        raise BadInputError("its text is empty")
    marks = [*host_marks(shape.hosts(values), document), *task.marks_of(shape.decision(values), document)]
    return Entry(key, document, tuple(dict.fromkeys(marks)))
