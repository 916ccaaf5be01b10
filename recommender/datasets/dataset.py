"""A labelled file as every format is read into it: one target, and an entry for each item."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from recommender.domain.documents import Entry, Label, Mark, Target
from recommender.errors import BadInputError, shorten
from recommender.files.text import read_text


@dataclass(frozen=True)
class Options:
    """How to read a file. `texts` and `label` name columns or keys; `label` also a control or a feature."""

    texts: tuple[str, ...] = ()
    label: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Dataset:
    target: Target
    entries: list[Entry]

    def with_labels(self) -> Dataset:
        """Return the data set with its labels listed. Spellings that differ only in case become the commonest one."""
        if self.target.free_text or self.target.listed:
            return self
        counts = Counter(label for one in self.entries for mark in self.own(one) for label in mark.labels)
        usual = {_folded(label): label for label, _ in reversed(counts.most_common())}

        def respelt(mark: Mark) -> Mark:
            if mark.target != self.target.name:
                return mark
            return replace(mark, labels=tuple(dict.fromkeys(usual[_folded(label)] for label in mark.labels)))

        entries = self.entries
        if len(usual) < len(counts):
            entries = [replace(one, marks=tuple(map(respelt, one.marks))) for one in entries]
        return Dataset(replace(self.target, labels=tuple(Label(v, v) for v in sorted(usual.values()))), entries)

    def own(self, entry: Entry) -> Iterator[Mark]:
        return (mark for mark in entry.marks if mark.target == self.target.name)


def choose_target(choices: Sequence[str], wanted: str | None, name: str) -> str:
    """Return the control or LAYER/FEATURE to read from the file `name`. A layer may stand for its only feature."""
    if not choices:
        raise BadInputError(f"{name} holds no label.")
    matches = choices
    if wanted is not None:
        matches = [one for one in choices if wanted.casefold() in (one.casefold(), one.partition("/")[0].casefold())]
    if len(matches) != 1:
        listed = shorten(", ".join(choices), 300)
        raise BadInputError(f"Say what to read from {name} with --label. The choices are {listed}.")
    return matches[0]


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


@dataclass
class LabelledFile:
    """A file to read. Several readers may look at it, so its JSON is parsed only once."""

    path: Path
    options: Options

    @cached_property
    def objects(self) -> list[tuple[str, Any]]:
        """The objects of a JSON array or of JSON Lines, each with its place in the file."""
        text, name = read_text(self.path, self.options.encoding), self.path.name
        if text.lstrip().startswith("["):
            return [(f"{name}, item {number},", one) for number, one in enumerate(parse_json_at(text, name), 1)]
        lines = ((f"{name}, line {number},", line) for number, line in enumerate(re.split("\r\n?|\n", text), 1))
        return [(place, parse_json_at(line, place)) for place, line in lines if line.strip()]


def parse_json_at(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        raise BadInputError(f"{place} is not valid JSON: {shorten(str(error), 100)}. Correct or remove it.") from error
