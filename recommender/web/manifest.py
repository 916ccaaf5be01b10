"""Writes the files of `plugin_manifest/` with a server's own URLs."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from recommender.errors import ConfigError
from recommender.files.output import replacing

# What stands in the shipped files for the start of every URL.
PLACEHOLDER = "http://127.0.0.1:9090/t/TOKEN/default"
_PROJECT = Path("inception/exportedproject.json")


def shipped() -> Path:
    """Return the folder of the originals. A wheel has it inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return next(
        folder for folder in (package / "plugin_manifest", package.parent / "plugin_manifest") if folder.is_dir()
    )


def write_manifest(folder: Path, url: str) -> Iterator[Path]:
    """Write the files and yield their paths. Two hold the token, so only the owner may open the folder."""
    source = shipped()
    if folder.resolve() == source.resolve():
        raise ConfigError("That is the folder of the originals. Name another.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for original in sorted(path for path in source.rglob("*") if path.suffix in (".xml", ".json")):
        name, path = original.relative_to(source), folder / original.relative_to(source)
        path.parent.mkdir(exist_ok=True)
        with replacing(path := path.with_name("project.zip") if name == _PROJECT else path) as draft:
            draft.write_bytes(inception_project(url) if name == _PROJECT else _with_url(name, url).encode())
        yield path


def inception_project(url: str) -> bytes:
    """Return the ZIP that INCEpTION imports as a project."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(_PROJECT.name, _with_url(_PROJECT, url))
    return data.getvalue()


def _with_url(name: Path, url: str) -> str:
    return (shipped() / name).read_text(encoding="utf-8").replace(PLACEHOLDER, json.dumps(url)[1:-1])
