"""Plain files with one item in each row or line: CSV, TSV, workbooks, JSON and Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from recommender.datasets.dataset import Dataset, Options
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import UNFINISHED, dataset_of
from recommender.errors import BadInputError, shorten
from recommender.files.objects import JSON_ENDINGS, PARQUET_ENDINGS, Placed, parquet_schema
from recommender.files.sheets import WORKBOOKS, Column, find_columns, missing_columns, read_sheet
from recommender.tasks.kinds import SHAPES
from recommender.tasks.shapes import LABEL, TEXT
from recommender.tasks.values import field_names

MACHINE = "machine"
TABLE_ENDINGS = (".csv", ".tsv", ".tab", ".txt", *WORKBOOKS)
# The provenances in our own exports with which a row holds no person's final label.
_UNLEARNT = MACHINE, "disputed", "unfinished", "unlabelled"
_OURS = Column("provenance", ("provenance",), is_optional=True), Column(UNFINISHED, (UNFINISHED,), is_optional=True)


def headers_for(options: Options) -> list[list[Column]]:
    """Return the sets of columns to look for, in order. The last is the plainest, which error messages describe."""
    named, label = named_texts(options), LABEL.called(options.label)
    headers = [
        [*(named or shape.texts), *(label if column == LABEL else column for column in shape.columns)]
        for shape in SHAPES
        if not options.label or LABEL in shape.columns or shape.ignores_label_option
    ]
    return [[*header, *_OURS] for header in (*headers, [*(named or [TEXT]), label])]


def named_texts(options: Options) -> list[Column]:
    return [
        Column(key, (name,), "--text")
        for key, name in zip(field_names(len(options.texts)), options.texts, strict=False)
    ]


def records_in(objects: Iterable[Placed], headers: Sequence[Sequence[Column]]) -> Iterator[Placed]:
    """Yield each object's values under the keys of the first header that it fits."""
    by_keys: dict[tuple[str, ...], dict[str, int] | None] = {}
    for place, one in objects:
        if (keys := tuple(one)) not in by_keys:
            by_keys[keys] = find_columns(keys, headers, place)
        if (columns := by_keys[keys]) is None:
            raise missing_columns(place, headers[-1], keys)
        yield place, {key: one[keys[index]] for key, index in columns.items()}


def by_people(records: Iterable[Placed], file: LabelledFile) -> Iterator[Placed]:
    for place, values in records:
        if (provenance := values.get("provenance")) in _UNLEARNT:
            file.skipped[f"their provenance is {provenance}"] += 1
        else:
            yield place, values


def namer_for(file: LabelledFile, column: str | None = None) -> Callable[[Any], Any]:
    """Return what gives numbered labels their names: the user's, or those that Hugging Face stores for a column."""
    names, stored = list(file.options.names), dict[str, Any]()
    if not names and file.ending in PARQUET_ENDINGS:
        with suppress(LookupError, TypeError, ValueError):
            stored = json.loads(parquet_schema(file.path).metadata[b"huggingface"])["info"]["features"][column]
        while isinstance(stored, list) or (isinstance(stored, dict) and "feature" in stored):
            stored = stored[0] if isinstance(stored, list) else stored["feature"]
        names = stored.get("names", [])

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(named, value)]
        if not names or not str(value).strip().isdecimal():
            return value
        if int(value) >= len(names):
            raise BadInputError(
                f"{file.path.name} has the label {shorten(str(value))}, and only {len(names)} are named."
            )
        return names[int(value)]

    return named


def _read_table(file: LabelledFile) -> Dataset:
    sheet, named = read_sheet(file.path, headers_for(file.options), encoding=file.options.encoding), namer_for(file)

    def records() -> Iterator[Placed]:
        file.skipped.clear()
        for row in sheet:
            if row.cells.get("provenance") not in _UNLEARNT:
                for key in row.cells.keys() & {"text", "label", "output"}:
                    row.require(key)
            yield row.place, _finished(row.cells) | {key: named(row.cells[key]) for key in row.cells.keys() & {"label"}}

    return dataset_of(lambda: _plain(by_people(records(), file)))


def _read_objects(file: LabelledFile) -> Dataset:
    headers, keys = headers_for(file.options), [*file.first_objects[0]] if file.first_objects else []
    columns = find_columns(keys, headers, file.path.name) or {}
    namers = {key: namer_for(file, keys[columns[key]]) for key in columns.keys() & {"label", "labels"}}

    def records() -> Iterator[Placed]:
        for place, values in _plain(records_in(by_people(file.objects(), file), headers)):
            if file.ending in PARQUET_ENDINGS and values.get("label") == -1:
                file.skipped["their label is -1, which stands for none"] += 1
            else:
                yield (
                    place,
                    _finished(values) | {key: namers[key](values[key]) for key in values.keys() & namers.keys()},
                )

    return dataset_of(records)


def _plain(records: Iterable[Placed]) -> Iterator[Placed]:
    return ((place, {key: one for key, one in values.items() if key != "provenance"}) for place, values in records)


def _finished(values: dict[str, Any]) -> dict[str, Any]:
    return {key: one for key, one in values.items() if key != UNFINISHED or str(one).lower() == "true"}


FORMATS = (
    Format("Parquet", lambda file: file.ending in PARQUET_ENDINGS, _read_objects),
    Format("JSON", lambda file: bool(file.first_objects) or file.ending in JSON_ENDINGS, _read_objects),
    Format("table", lambda file: file.ending in TABLE_ENDINGS, _read_table),
)
