"""The contract of a file format, and the file or the labels that it is given."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset, Options
from recommender.domain.documents import Entry
from recommender.files.objects import JSON_ENDINGS, PARQUET_ENDINGS, Placed, read_objects
from recommender.files.sheets import WORKBOOKS
from recommender.files.text import read_lines, suffix_of

_BINARY = (*WORKBOOKS, *PARQUET_ENDINGS, ".zip", ".spacy")
_SAMPLED = 200


@dataclass
class LabelledFile:
    """A file to read. Every format may look at its start. A reader counts in `skipped` what it leaves out, and why."""

    path: Path
    options: Options
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def ending(self) -> str:
        return suffix_of(self.path)

    def lines(self) -> Iterator[str]:
        return (line.rstrip("\r\n") for line in read_lines(self.path, self.options.encoding))

    def objects(self) -> Iterator[Placed]:
        """Start reading the objects afresh. What was skipped is counted afresh too."""
        self.skipped.clear()
        return read_objects(self.path, self.options.encoding)

    @cached_property
    def first_lines(self) -> list[str]:
        """The start of a text file, and nothing of any other."""
        is_text = self.ending not in _BINARY and not self.path.is_dir()
        return [line[:100_000] for line in islice(self.lines(), _SAMPLED)] if is_text else []

    @cached_property
    def first_objects(self) -> list[dict[str, Any]]:
        """The first objects of JSON or Parquet, and nothing of any other file."""
        is_json = self.ending in JSON_ENDINGS or "".join(self.first_lines).lstrip().startswith(('{"', '[{"'))
        return [one for _, one in islice(self.objects(), _SAMPLED)] if is_json or self.ending in PARQUET_ENDINGS else []


@dataclass(frozen=True)
class Export:
    """A project's labels for one target, in the forms that writers need.

    `dataset` returns those that count, as a file would hold them. `name` is the target's on its `platform`. `entries`
    returns the same as they are stored, each with whether the machine made it. `data_of` returns the platform's own
    data for some documents, and `config` is the project's configuration there, if it has sent one.
    """

    dataset: Callable[[], Dataset]
    name: str = ""
    platform: str = ""
    entries: Callable[[], Iterable[tuple[Entry, bool]]] = tuple
    data_of: Callable[[Sequence[str]], Mapping[str, dict[str, Any]]] = lambda keys: {}
    config: str = ""


@dataclass(frozen=True)
class Format:
    """The first format that `recognises` a file reads it. One that can `write` is chosen by the `ending`.

    `write` returns the number of items that it has written.
    """

    name: str
    recognises: Callable[[LabelledFile], bool]
    read: Callable[[LabelledFile], Dataset]
    ending: str = ""
    write: Callable[[Path, Export], int] | None = None
