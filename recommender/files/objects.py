"""Files that hold one object for each item: JSON arrays, JSON Lines and Parquet. They are read one object at a time."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recommender.errors import BadInputError, shorten
from recommender.files.text import read_bytes, read_lines, read_text, suffix_of

JSON_ENDINGS, PARQUET_ENDINGS = (".json", ".jsonl", ".ndjson", ".json1"), (".parquet", ".pq")
_SPACE = re.compile(r"\s*")

# Where an object stands in its file, and its values.
Placed = tuple[str, dict[str, Any]]


def read_objects(path: Path, encoding: str = "utf-8") -> Iterator[Placed]:
    for place, one in _parquet_rows(path) if suffix_of(path) in PARQUET_ENDINGS else _json_values(path, encoding):
        if not isinstance(one, dict):
            raise BadInputError(f"{place} is not a JSON object.")
        yield place, one


def parquet_schema(path: Path) -> Any:
    with _parquet(path) as file:
        return file.schema_arrow


def parse_json_at(text: str, place: str) -> Any:
    with _json_errors(place):
        return json.loads(text)


@contextmanager
def _json_errors(place: str) -> Iterator[None]:
    try:
        yield
    except (RecursionError, ValueError) as error:
        raise BadInputError(f"{place} is not valid JSON: {shorten(str(error), 100)}. Correct or remove it.") from error


def _json_values(path: Path, encoding: str) -> Iterator[tuple[str, Any]]:
    first = next((line.strip() for line in read_lines(path, encoding) if line.strip()), "")
    if first.startswith("{") and first.endswith(("{", "[", ",")):
        yield path.name, parse_json_at(read_text(path, encoding), path.name)
    elif first.startswith("["):
        del first
        yield from _array_items(read_text(path, encoding).strip(), path.name)
    else:
        lines = ((f"{path.name}, line {number},", line) for number, line in enumerate(read_lines(path, encoding), 1))
        yield from ((place, parse_json_at(line, place)) for place, line in lines if line.strip())


def _array_items(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decode, at, number = json.JSONDecoder().raw_decode, _after_space(text, 1), 0
    while text[at : at + 2] != "]":
        place = f"{name}, item {(number := number + 1)},"
        with _json_errors(place):
            item, at = decode(text, at)
            at = _after_space(text, at)
            if text[at : at + 1] not in (",", "]"):
                raise json.JSONDecodeError("Expecting a comma or the end", text, at)
        yield place, item
        at = _after_space(text, at + 1) if text[at] == "," else at


def _after_space(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(io.BytesIO(read_bytes(path)) if path.suffix.lower() == ".gz" else path) as file:
            yield file
    except (ArrowException, OSError) as error:
        raise BadInputError(f"{path.name} is no Parquet file that can be read: {shorten(str(error), 100)}") from error


def _parquet_rows(path: Path) -> Iterator[tuple[str, Any]]:
    with _parquet(path) as file:
        rows = (row for batch in file.iter_batches(2000) for row in batch.to_pylist())
        yield from ((f"{path.name}, row {number},", row) for number, row in enumerate(rows, 1))
