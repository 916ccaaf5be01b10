"""Reads a labelled file of any supported format."""

from pathlib import Path

from recommender.errors import BadInputError
from recommender.files.conll import read_conll
from recommender.files.dataset import Dataset, Options
from recommender.files.inception import read_inception
from recommender.files.label_studio import is_label_studio, read_label_studio
from recommender.files.records import read_json, read_objects, read_rows
from recommender.files.sheets import WORKBOOKS
from recommender.files.text import suffix_of


def _read_any_json(path: Path, options: Options) -> Dataset:
    objects = read_json(path, options)
    read = read_label_studio if objects and is_label_studio(objects[0][1]) else read_objects
    return read(objects, path.name, options)


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", *WORKBOOKS), read_rows),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _read_any_json),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".iob2", ".bio"), read_conll),
    **dict.fromkeys((".xmi", ".zip"), read_inception),
}


def read_dataset(path: Path, options: Options | None = None) -> Dataset:
    """The whole file, or an error that names the first row at fault."""
    if (read := _READERS.get(suffix_of(path))) is None:
        raise BadInputError(f"{path.name} has no ending that tells its format. Use one of {' '.join(_READERS)}.")
    return read(path, options or Options())
