"""brat's standoff format: a text file, and beside it a file of its annotations. A folder holds many of those."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import check_words, dataset_of
from recommender.errors import BadInputError
from recommender.files.objects import Placed
from recommender.files.text import read_lines, read_text

_SPAN = re.compile(r"(T\S+)\t(\S+) (\d+) ((?:\d+;\d+ )*)(\d+)\t?(.*)")
_RELATION = re.compile(r"R\S+\t(\S+) \S+:(\S+) \S+:(\S+)\s*")


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.rglob("*.[aA][nN][nN]"))
    beside = path.with_suffix(".ann") if path.suffix.lower() == ".txt" else path
    return [beside] if beside.suffix.lower() == ".ann" and beside.exists() else []


def _read(file: LabelledFile) -> Dataset:
    paths, encoding = _files(file.path), file.options.encoding
    has_relations = any(re.search(r"^R\S+\t", read_text(path, encoding), re.MULTILINE) for path in paths)
    kinds = ["spans", "relations"] if has_relations else ["spans"]
    kind = choose_target(kinds, file.options.label or kinds[-1], file.path.name)

    def records() -> Iterator[Placed]:
        file.skipped.clear()
        for path in paths:
            values = _record_of(path, file, with_relations=kind == "relations")
            if values["spans"]:
                yield path.name, values
            else:
                file.skipped["documents without any annotation"] += 1

    return dataset_of(records)


def _record_of(path: Path, file: LabelledFile, *, with_relations: bool) -> dict[str, Any]:
    text = read_text(path.with_suffix(".txt"), file.options.encoding)
    spans, words, links = dict[str, tuple[int, int, str]](), list[tuple[int, int, int, str | None]](), []
    for number, line in enumerate(read_lines(path, file.options.encoding), 1):
        line = line.rstrip("\r\n")
        if (span := _SPAN.fullmatch(line)) and not span[4]:
            spans[span[1]] = int(span[3]), int(span[5]), span[2]
            words.append((number, int(span[3]), int(span[5]), span[6] or None))
        elif link := _RELATION.fullmatch(line):
            links.append(link.groups())
        elif line[:1] in ("T", "R") and not span:
            raise BadInputError(f"{path.name}, line {number}, is no annotation of brat. Correct or remove it.")
        elif line.strip() and line[0] != "#":
            file.skipped["spans in pieces" if span else "events, attributes and normalisations"] += 1
    # brat counts a line break as one character, even where an editor has since made it two.
    if any(stored and text[start:end].split() != stored.split() for _, start, end, stored in words):
        text = text.replace("\r\n", "\n")
    for number, start, end, stored in words:
        try:
            check_words(text, start, end, stored)
        except BadInputError as error:
            raise BadInputError(
                f"{path.name}, line {number}, cannot be used: {error}. Correct or remove it."
            ) from error
    values: dict[str, Any] = {"text": text, "spans": [*spans.values()]}
    if with_relations:
        values["relations"] = [(spans[a][:2], spans[b][:2], label) for label, a, b in links if {a, b} <= spans.keys()]
        if lost := len(links) - len(values["relations"]):
            file.skipped["relations that do not join two plain spans"] += lost
    return values


FORMATS = (Format("brat", lambda file: bool(_files(file.path)), _read),)
