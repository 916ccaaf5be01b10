"""A file whose items are to be labelled. Its rows are passed on with all their own columns, as they stand."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Options
from recommender.datasets.format import LabelledFile
from recommender.datasets.tables import TABLE_ENDINGS, named_texts, records_in
from recommender.domain.documents import Target
from recommender.errors import BadInputError
from recommender.files.objects import JSON_ENDINGS, PARQUET_ENDINGS, parquet_schema
from recommender.files.rows import Cell
from recommender.files.sheets import Column, read_sheet
from recommender.tasks.kinds import SHAPES
from recommender.tasks.shapes import SPANS, TEXT
from recommender.tasks.values import field_names

# Where a row stands, all its own columns, and the values that make its item.
Row = tuple[str, dict[str, Any], dict[str, Any]]


@dataclass(frozen=True)
class Unlabelled:
    """`schema` is that of a Parquet file."""

    columns: list[str]
    count: int
    rows: Callable[[], Iterator[Row]]
    schema: Any = None


def read_unlabelled(path: Path, options: Options, target: Target) -> Unlabelled:
    """Go through a file once, so that a fault shows before any long work. A plain text has an item on each line."""
    file, headers = LabelledFile(path, options), _headers(options, target)
    if file.ending in (*JSON_ENDINGS, *PARQUET_ENDINGS):

        def objects() -> Iterator[Row]:
            for place, one in file.objects():
                # A task of Label Studio has its texts under `data`.
                flat = one | one["data"] if isinstance(one.get("data"), dict) else one
                yield (
                    place,
                    one,
                    next(records_in([(place, {k: v for k, v in flat.items() if not isinstance(v, dict)})], headers))[1],
                )

        return _counted(objects, parquet_schema(path) if file.ending in PARQUET_ENDINGS else None)
    if file.ending not in TABLE_ENDINGS:
        raise BadInputError(f"{path.name} must be a table, JSON, Parquet or plain text.")
    if (
        file.ending == ".txt"
        and not options.texts
        and "\t" not in "".join(file.first_lines[:1])
        and len(target.fields) == 1
    ):

        def lines() -> Iterator[Row]:
            for number, line in enumerate(file.lines(), 1):
                yield f"{path.name}, line {number},", {"text": line}, {"text": line}

        return _counted(lines)
    sheet = read_sheet(path, headers, encoding=options.encoding)
    columns = unique_names(sheet.headings)
    return _counted(
        lambda: ((row.place, dict(zip(columns, map(Cell, row.whole), strict=True)), row.cells) for row in sheet)
    )


def unique_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Return the names, each with a number if it is in use already."""
    used = dict.fromkeys(taken)
    for name in names:
        used[next(one for n in range(1, len(used) + 2) if (one := f"{name}_{n}" if n > 1 else name) not in used)] = None
    return [*used][len(taken) :]


def _counted(rows: Callable[[], Iterator[Row]], schema: Any = None) -> Unlabelled:
    columns, count = dict[str, None](), 0
    for _, own, _ in rows():
        columns |= dict.fromkeys(own)
        count += 1
    return Unlabelled([*columns], count, rows, schema)


def _headers(options: Options, target: Target) -> list[list[Column]]:
    """Return the columns to look for: those that the user names, or else the project's own names, or the usual ones."""
    fields = target.fields[bool(target.listed) and target.kind != "part" :]
    others = (
        [Column("options", ("options", "choices", "candidates", "ranking"))]
        if fields != target.fields
        else [SPANS] * bool(target.hosts)
    )
    keys = field_names(len(fields))
    own = [Column(key, (re.sub(r"^\$", "", field),), "--text") for key, field in zip(keys, fields, strict=False)]
    kind = {"sentence": "text", "part": "text", "token": "span"}.get(target.kind, target.kind)
    usual = [list(shape.texts) for shape in SHAPES if shape.kind == kind and len(shape.texts) == len(fields)]
    if options.texts and len(options.texts) != len(fields):
        raise BadInputError(f"The model reads {len(fields)} texts for each item. Give --text once for each.")
    choices = [named_texts(options)] if options.texts else [own, *usual, [TEXT] if len(fields) == 1 else own]
    return [[*texts, *others] for texts in choices]
