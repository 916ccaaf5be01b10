"""Reads a labelled file of any supported format."""

from importlib.metadata import entry_points
from pathlib import Path

from recommender.datasets.conll import read_conll
from recommender.datasets.dataset import Dataset, LabelledFile, Options
from recommender.datasets.records import read_objects, read_rows
from recommender.errors import BadInputError
from recommender.files.sheets import WORKBOOKS
from recommender.files.text import suffix_of

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", *WORKBOOKS), read_rows),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_objects),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".iob2", ".bio"), read_conll),
}


def read_dataset(path: Path, options: Options | None = None) -> Dataset:
    """Return the whole file, or raise an error that names the first row at fault.

    A platform registers the reader of its exports as an entry point that is named after the files' ending. Such a
    reader is tried first, and returns None for a file that is not its own.
    """
    file, suffix = LabelledFile(path, options or Options()), suffix_of(path)
    plugins = entry_points(group="recommender.formats")
    for plugin in plugins.select(name=suffix.removeprefix(".")):
        found: Dataset | None = plugin.load()(file)
        if found:
            return found
    if suffix not in _READERS:
        endings = dict.fromkeys([*_READERS, *(f".{name}" for name in sorted(plugins.names))])
        raise BadInputError(f"{path.name} has no ending that tells its format. Use one of {' '.join(endings)}.")
    return _READERS[suffix](file)
