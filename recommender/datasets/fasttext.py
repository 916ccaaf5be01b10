"""fastText's training files: a text on each line, with its labels among its words."""

import re
from collections.abc import Iterator

from recommender.datasets.dataset import Dataset
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import dataset_of
from recommender.files.objects import Placed

_LABEL = re.compile(r"(?:^|(?<=\s))__label__(\S+)(?:\s+,(?=\s))?\s*", re.IGNORECASE)
# doccano appends its annotators' comments.
_COMMENTS = re.compile(r"\s__comment__.*")


def _recognises(file: LabelledFile) -> bool:
    lines = [line for line in file.first_lines if line.strip()]
    return 2 * sum(bool(_LABEL.search(line)) for line in lines) > len(lines)


def _read(file: LabelledFile) -> Dataset:
    def records() -> Iterator[Placed]:
        file.skipped.clear()
        for number, line in enumerate(file.lines(), 1):
            if labels := _LABEL.findall(line):
                yield (
                    f"{file.path.name}, line {number},",
                    {"text": _LABEL.sub("", _COMMENTS.sub("", line)).strip(), "labels": labels},
                )
            elif line.strip():
                file.skipped["they have no label"] += 1

    return dataset_of(records)


FORMATS = (Format("fastText", _recognises, _read),)
