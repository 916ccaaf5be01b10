"""A file's bytes and text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import webencodings

from recommender.domain import limits
from recommender.errors import BadInputError, LimitError


def suffix_of(path: Path) -> str:
    """Return the ending that tells the format, such as `.csv` for `Labels.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (EOFError, OSError, zlib.error) as error:
        raise BadInputError(f"{path.name} cannot be read: {error}") from error


def _check_size(path: Path, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise LimitError(f"{path.name} is larger than the limit of {limits.FILE_BYTES // 1024**2:,} MB. Split it.")


def read_bytes(path: Path) -> bytes:
    with _opened(path) as file:
        data = file.read(limits.FILE_BYTES + 1)
    _check_size(path, len(data))
    return data


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of what `read_text` returns, with their endings, without holding the whole file."""
    with _opened(path) as file:
        try:
            codec = webencodings.iter_decode([file.read(4)], encoding)[1].codec_info.name
            file.seek(0)
            text, size = io.TextIOWrapper(file, codec, newline=""), 0
            while line := text.readline(limits.FILE_BYTES + 1):
                yield line if size else line.removeprefix("\ufeff")
                _check_size(path, size := size + len(line))
        except LookupError, UnicodeDecodeError:
            # That names the line at fault.
            read_text(path, encoding)
            raise


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """Return a file's text. A byte-order mark overrules `encoding`."""
    try:
        text: str = webencodings.decode(read_bytes(path), encoding, errors="strict")[0]
    except LookupError as error:
        raise BadInputError(f"{encoding!r} is no known encoding. Try utf-8 or windows-1252.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInputError(
            f"{path.name}, line {line}, is not in {encoding}. "
            "Save it as UTF-8, or name its encoding, such as windows-1252."
        ) from error
    return text
