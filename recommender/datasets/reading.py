"""The registry of file formats, and the reading of a labelled file in any of them."""

from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from recommender.datasets import brat, conll, doccano, fasttext, prodigy, spacy_docs, tables, token_lists
from recommender.datasets.dataset import Dataset, Options
from recommender.datasets.format import Format, LabelledFile
from recommender.errors import BadInputError

_BUILT_IN = (brat, spacy_docs, prodigy, doccano, token_lists, fasttext, conll, tables)


@cache
def formats() -> list[Format]:
    """Return all formats, the most particular first. A plugin registers a sequence of them as an entry point."""
    plugins = sorted(entry_points(group="recommender.formats"), key=lambda one: one.name)
    return [
        *(one for plugin in plugins for one in plugin.load()),
        *(one for module in _BUILT_IN for one in module.FORMATS),
    ]


def read_dataset(path: Path, options: Options | None = None) -> Dataset:
    """Return the whole file, or raise an error that names the first row at fault."""
    file = LabelledFile(path, options or Options())
    if (found := next((one for one in formats() if one.recognises(file)), None)) is None:
        raise BadInputError(f"{path.name} is in no format that can be read. docs/files.md lists them.")
    dataset = found.read(file)
    if not dataset.entries:
        reasons = "".join(f" Skipped {count:,}: {reason}." for reason, count in file.skipped.items())
        raise BadInputError(f"{path.name} holds no labelled item.{reasons}")
    return replace(dataset, format=found.name, skipped=dict(file.skipped))
