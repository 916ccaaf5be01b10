"""Writes the files of `plugin_manifest/` with a server's own URLs."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from recommender.errors import ConfigError
from recommender.files.output import replacing

# What stands in the shipped files for the start of every URL.
PLACEHOLDER = "http://127.0.0.1:9090/t/TOKEN/default"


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
        text = original.read_text(encoding="utf-8").replace(PLACEHOLDER, json.dumps(url)[1:-1])
        path = folder / original.relative_to(source)
        path.parent.mkdir(exist_ok=True)
        is_project = original.name == "exportedproject.json"
        with replacing(path := path.with_name("project.zip") if is_project else path) as draft:
            if is_project:
                with zipfile.ZipFile(draft, "w") as archive:
                    archive.writestr(original.name, text)
            else:
                draft.write_text(text, encoding="utf-8")
        yield path
