"""A file's bytes and text."""

import gzip
import zlib
from pathlib import Path

import webencodings

from recommender.domain import limits
from recommender.errors import BadInputError, LimitError


def suffix_of(path: Path) -> str:
    """Return the ending that tells the format, such as `.csv` for `Labels.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise BadInputError(f"{path.name} cannot be read: {error}") from error
    if len(data) > limits.FILE_BYTES:
        raise LimitError(f"{path.name} is larger than the limit of {limits.FILE_BYTES // 1024**2:,} MB. Split it.")
    return data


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
