"""Tables as spreadsheets save them: any usual separator, a title above the header, empty rows, or a workbook."""

import csv
import io
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from recommender.domain import limits
from recommender.errors import BadInputError, shorten
from recommender.files.text import read_bytes, read_lines, suffix_of

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_SEPARATORS = "\t,;|"
_ROWS_ABOVE_HEADER = 30
_BROKEN = "\0stray quote"
_RULE = re.compile(r"[-=_*]{3,}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
# What `as_text` puts before a cell that a spreadsheet would run.
_GUARDED = re.compile(r"'*[=+\-@\t\r]")

# Each row's number in the file, and its cells.
Grid = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Column:
    """A column to look for.

    `names` are the headings that it may have, the likeliest first. `option` is how a user names another.
    """

    key: str
    names: tuple[str, ...]
    option: str = ""
    is_optional: bool = False

    def called(self, name: str | None) -> Column:
        return replace(self, names=(name,)) if name else self


@dataclass(frozen=True)
class Row:
    """`cells` holds the wanted columns by their keys, and `whole` every cell as it stands in the file."""

    place: str
    cells: dict[str, str]
    whole: list[str]

    def require(self, key: str) -> str:
        if not (value := self.cells[key].strip()) or _SPREADSHEET_ERROR.fullmatch(value):
            raise BadInputError(f"{self.place} has {value or 'nothing'} as its {key}. Fill it in, or remove the row.")
        return value


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been found. `columns` says where the wanted ones stand. It can be read many times."""

    name: str
    headings: list[str]
    columns: dict[str, int]
    grid: Grid
    header_row: int = 0

    def __iter__(self) -> Iterator[Row]:
        width = len(self.headings)
        for number, cells in _filled(self.grid):
            if number <= self.header_row or cells == self.headings:
                continue
            place = f"{self.name}, row {number},"
            if cells == [_BROKEN]:
                raise BadInputError(f"{place} has a stray quote. Inside a quoted text, write each quote twice.")
            if len(cells) > width:
                raise BadInputError(f"{place} has more cells than its header. Put quotes around its text.")
            whole = cells + [""] * (width - len(cells))
            yield Row(place, {key: from_text(whole[index]) for key, index in self.columns.items()}, whole)


def heading(name: str) -> str:
    """Return a heading in a form to compare, in which `Review Text`, `review_text` and `reviewText` are equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_columns(headings: Sequence[str], shapes: Sequence[Sequence[Column]], place: str) -> dict[str, int] | None:
    """Return where the columns stand, for the first shape that has all that it needs."""
    cleaned = [heading(name) for name in headings]
    for shape in shapes:
        found: dict[str, int] = {}
        for column in shape:
            names = [name for name in map(heading, column.names) if name in cleaned]
            if name := next((name for name in names if cleaned.index(name) not in found.values()), None):
                found[column.key] = cleaned.index(name)
        if all(column.key in found or column.is_optional for column in shape):
            if twice := [headings[index] for index in found.values() if cleaned.count(cleaned[index]) > 1]:
                raise BadInputError(f"{place} has two columns called {shorten(twice[0])!r}. Rename one.")
            _check_rivals(shape, found, headings, place)
            return found
    return None


def _check_rivals(shape: Sequence[Column], found: dict[str, int], headings: Sequence[str], place: str) -> None:
    """Refuse to choose between columns that an option can name, unless one has the usual heading."""
    for column in (one for one in shape if one.option and one.key in found):
        own, names = found[column.key], [*map(heading, column.names)]
        rivals = [
            name for i, name in enumerate(headings) if heading(name) in names and (i == own or i not in found.values())
        ]
        if len(rivals) > 1 and heading(headings[own]) != names[0]:
            raise BadInputError(
                f"{place} has several columns that may be its {column.key}. Name one with {column.option}. "
                f"The choices are {', '.join(rivals)}."
            )


def missing_columns(name: str, shape: Sequence[Column], headings: Iterable[str]) -> BadInputError:
    needed = [column for column in shape if not column.is_optional]
    return BadInputError(
        f"{name} needs {' and '.join(f'a column {column.names[0]!r}' for column in needed)}, but begins with "
        f"{shorten(', '.join(headings), 100)!r}. Rename them, or name them with "
        f"{' and '.join(column.option for column in needed)}."
    )


def read_sheet(
    path: Path, shapes: Sequence[Sequence[Column]], *, encoding: str = "utf-8", may_lack_header: bool = False
) -> Sheet:
    """Return the rows under the first header that fits one of the shapes. The last shape is the plainest.

    With `may_lack_header`, a table of just that shape's width needs none.
    """
    grids = _sheets(path) if suffix_of(path) in WORKBOOKS else _splits(path, encoding)
    openings = [list(islice(_filled(grid), _ROWS_ABOVE_HEADER)) for grid in grids]
    for grid, opening in zip(grids, openings, strict=True):
        for number, cells in opening:
            if columns := find_columns(cells, shapes, path.name):
                return Sheet(path.name, cells, columns, grid, number)
    width, known = len(shapes[-1]), {heading(name) for column in shapes[-1] for name in column.names}
    for grid, opening in zip(grids, openings, strict=True):
        fits = may_lack_header and opening and all(len(cells) == width for _, cells in opening)
        if fits and known.isdisjoint(map(heading, opening[0][1])):
            keys = [column.key for column in shapes[-1]]
            return Sheet(path.name, keys, {key: index for index, key in enumerate(keys)}, grid)
    if not any(openings):
        raise BadInputError(f"{path.name} is empty.")
    widest = max((some[0][1] for some in openings if some), key=len)
    raise missing_columns(path.name, shapes[-1], widest)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula. Reading undoes it."""
    return "'" + cell if _GUARDED.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _GUARDED.match(cell) else cell


def _filled(grid: Grid) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold something, without their empty cells at the end."""
    for number, cells in grid:
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        if not all(_RULE.fullmatch(cells[index].strip()) for index in filled):
            yield number, cells[: filled[-1] + 1]


def _sheets(path: Path) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise BadInputError(f"{path.name} is no workbook that can be read: {shorten(str(error))}") from error
    return [[(number, [*map(text, row)]) for number, row in enumerate(sheet, 1)] for sheet in sheets]


def _splits(path: Path, encoding: str) -> list[Grid]:
    csv.field_size_limit(limits.PART_BYTES)
    return [_Split(path, encoding, separator) for separator in _SEPARATORS]


@dataclass(frozen=True)
class _Split:
    """A text cut at one separator. Only the separator that finds the header gets to read all of it."""

    path: Path
    encoding: str
    separator: str

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        unread, again, taken, reached = read_lines(self.path, self.encoding), deque[str](), list[str](), 0

        def take() -> str:
            taken.append(again.popleft() if again else next(unread, ""))
            return taken[-1]

        while True:
            try:
                for cells in csv.reader(iter(take, ""), delimiter=self.separator, skipinitialspace=True, strict=True):
                    if self.separator == "\t" and _are_rows(taken, len(cells)):
                        raise csv.Error("A stray quote has swallowed whole rows.")
                    yield reached + 1, cells
                    reached += len(taken)
                    taken.clear()
                return
            except csv.Error:
                # Programs that write TSV often leave quotes as they are. Anywhere else it is a fault.
                reached += 1
                yield reached, taken[0].rstrip("\r\n").split("\t") if self.separator == "\t" else [_BROKEN]
                again.extendleft(filter(None, taken[:0:-1]))
                taken.clear()


def _are_rows(lines: Sequence[str], width: int) -> bool:
    """Return whether lines that were read as one row of TSV are each a row of their own."""
    if len(lines) < 2 or width < 2 or lines[-1].rstrip().endswith('"'):
        return False
    return all(line.count("\t") >= width - 1 for line in lines)
