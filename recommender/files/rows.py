"""Writes rows as a table, as JSON or as Parquet, going by the file's ending. Rows are written as they come."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

from recommender.errors import BadInputError, LimitError
from recommender.files.output import replacing
from recommender.files.sheets import as_text

ROW_ENDINGS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767
_AT_ONCE = 5000

Rows = Iterable[dict[str, Any]]


class Cell(str):
    """A cell from a table of the user's own, which goes into another table just as it is."""


def check_ending(path: Path, endings: Sequence[str] = ROW_ENDINGS) -> None:
    if path.suffix.lower() not in endings:
        raise BadInputError(f"{path.name} must end in one of {' '.join(endings)}.")


def write_rows(path: Path, rows: Rows, columns: Sequence[str], *, schema: Any = None) -> None:
    """`schema` is that of a Parquet file which some of the columns come from."""
    check_ending(path)
    with replacing(path) as draft:
        match path.suffix.lower():
            case ".xlsx":
                _write_workbook(draft, rows, columns)
            case ".parquet":
                _write_parquet(draft, iter(rows), columns, schema)
            case ".jsonl":
                with draft.open("w", encoding="utf-8") as file:
                    file.writelines(f"{_as_json(row)}\n" for row in rows)
            case ".json":
                with draft.open("w", encoding="utf-8") as file:
                    items = (f"{',' if number else ''}\n{_as_json(row)}" for number, row in enumerate(rows))
                    file.writelines(chain("[", items, "\n]\n"))
            case ending:
                # The byte-order mark makes Excel read UTF-8.
                with draft.open("w", encoding="utf-8-sig", newline="") as file:
                    writer = csv.writer(file, delimiter="," if ending == ".csv" else "\t", quoting=csv.QUOTE_ALL)
                    writer.writerows([*map(_guarded, cells)] for cells in _grid(rows, columns))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _grid(rows: Rows, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
    return chain([columns] if columns else [], ([row.get(column) for column in columns] for row in rows))


def _as_string(value: Any) -> str:
    return "" if value is None else _as_json(value) if isinstance(value, list | tuple | dict | bool) else str(value)


def _guarded(value: Any) -> str:
    return as_text(value) if isinstance(value, str) and not isinstance(value, Cell) else _as_string(value)


def _write_workbook(path: Path, rows: Rows, columns: Sequence[str]) -> None:
    """Each text is stored as a text, so that Excel neither runs it nor drops its leading zeros."""
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(_grid(rows, columns)):
            for index, value in enumerate(cells):
                if number >= _EXCEL_ROWS or len(text := _as_string(value)) > _EXCEL_CHARACTERS:
                    raise LimitError(
                        f"Row {number + 1:,} is past Excel's limit of {_EXCEL_ROWS:,} rows, or of "
                        f"{_EXCEL_CHARACTERS:,} characters in a cell. Write a .csv file."
                    )
                if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 10**15):
                    sheet.write(number, index, value)
                elif text:
                    # Reading a table takes an apostrophe before a formula for our guard.
                    sheet.write_string(number, index, _guarded(value) if text.startswith("'") else text)


def _write_parquet(path: Path, rows: Iterator[dict[str, Any]], columns: Sequence[str], known: Any) -> None:
    """The first rows settle the type of each column that is not `known`. Lists and mixed values become JSON texts."""
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    first, plain = [*islice(rows, _AT_ONCE)], {bool: arrow.bool_(), int: arrow.int64(), float: arrow.float64()}

    def field_of(column: str) -> Any:
        types = {type(row[column]) for row in first if row.get(column) is not None}
        kind = float if types == {int, float} else types.pop() if len(types) == 1 else str
        return known.field(column) if known and column in known.names else (column, plain.get(kind, arrow.string()))

    schema = arrow.schema(map(field_of, columns), known and known.metadata)
    texts = {field.name for field in schema if field.type == arrow.string()}
    with ParquetWriter(path, schema) as writer:
        for some in batched(chain(first, rows), _AT_ONCE, strict=False):
            cells = [
                {key: _as_string(one) if key in texts and one is not None else one for key, one in row.items()}
                for row in some
            ]
            try:
                writer.write_table(arrow.Table.from_pylist(cells, schema))
            except (arrow.ArrowException, OverflowError) as error:
                raise BadInputError(f"A column mixes types of values: {error}. Write a .jsonl file.") from error
