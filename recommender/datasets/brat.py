"""brat's standoff format: a text file, and beside it a file of its annotations. A folder holds many of those."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import dataset_of
from recommender.errors import BadInputError
from recommender.files.objects import Placed
from recommender.files.text import read_text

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
            text, spans, links = read_text(path.with_suffix(".txt"), encoding), dict[str, dict[str, Any]](), []
            for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
                if (span := _SPAN.fullmatch(line)) and not span[4]:
                    spans[span[1]] = {
                        "label": span[2],
                        "start": int(span[3]),
                        "end": int(span[5]),
                        "text": span[6] or None,
                    }
                elif link := _RELATION.fullmatch(line):
                    links.append(link.groups())
                elif line[:1] in ("T", "R") and not span:
                    raise BadInputError(f"{path.name}, line {number}, is no annotation of brat. Correct or remove it.")
                elif line.strip() and line[0] != "#":
                    file.skipped["annotations that are spans in pieces, events or attributes"] += 1
            places = {key: (one["start"], one["end"]) for key, one in spans.items()}
            relations = [(places[a], places[b], label) for label, a, b in links if a in places and b in places]
            # brat counts a line break as one character, even where an editor has since made it two.
            is_shifted = any(text[one["start"] : one["end"]] != one["text"] for one in spans.values())
            values = {"text": text.replace("\r\n", "\n") if is_shifted else text, "spans": list(spans.values())}
            if not spans:
                file.skipped["documents without any annotation"] += 1
            else:
                yield path.name, values | ({"relations": relations} if kind == "relations" else {})

    return dataset_of(records)


FORMATS = (Format("brat", lambda file: bool(_files(file.path)), _read),)
