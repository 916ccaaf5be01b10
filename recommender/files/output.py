"""Writes a file without endangering an input, or what the file held before."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from recommender.errors import ConfigError


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Call it before long work, so that a bad path is noticed at once."""
    if path.is_dir() or not path.parent.is_dir():
        raise ConfigError(f"{path} cannot be written. Name a file in a folder that exists.")
    if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
        raise ConfigError(f"{path} is also an input, and would be overwritten. Name another file.")


@contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[Path]:
    """Yield an empty draft, which takes the file's place only once it is complete."""
    if path.exists() and not path.is_file():
        # A pipe or a terminal cannot be replaced, and holds nothing to lose.
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
