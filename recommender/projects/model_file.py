"""A model as one file: a ZIP of its target and settings, its entries, and its fit. It holds no pickles."""

import zipfile
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, ValidationError

from recommender.config import Settings
from recommender.domain import limits
from recommender.domain.documents import Target
from recommender.errors import BadInputError, ConfigError, LimitError, shorten
from recommender.files.output import replacing
from recommender.learning.snapshot import Snapshot
from recommender.projects.context import Context
from recommender.projects.offline import OfflineProject
from recommender.store.log import CURATOR
from recommender.store.snapshots import load_snapshot, save_snapshot
from recommender.store.writer import ENTRY, body_of
from recommender.suggesting.online import authority_of, taught_by

_DESCRIPTION, _ENTRIES, _FIT = "model.json", "entries.jsonl", "fit.safetensors"


class _Description(BaseModel):
    version: Literal[1] = 1
    target: Target
    settings: dict[str, Any]


def save_model(project: Context, path: Path, control: str | None = None) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        write_model(project, file, control)


def write_model(project: Context, file: IO[bytes], control: str | None = None) -> None:
    """Fit the learner that knows every annotator, and write it."""
    target, settings = project.target_named(control), project.settings
    if settings.base:
        raise ConfigError(
            "A model around a wrapped base cannot be saved, because the base is not ours. Use it through its project."
        )
    project.fit()
    description = _Description(target=target, settings=settings.model_dump(mode="json", exclude_defaults=True))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_DESCRIPTION, description.model_dump_json(indent=2))
        with archive.open(_ENTRIES, "w", force_zip64=True) as entries:
            for change in (change for change in project.log.changes() if not change.audit):
                if entry := taught_by(change, target, project.log):
                    # Half-done curation ranks below everything, as does the oldest of entries.
                    is_least = entry.author == CURATOR and authority_of(change, settings) < 0
                    entries.write(body_of(replace(entry, author="", stamp=0) if is_least else entry) + b"\n")
        archive.writestr(_FIT, load_snapshot(project.log, target.name)[1])


def load_model(file: Path | IO[bytes]) -> OfflineProject:
    """Return a project that answers as the saved one did. A fit from another release is made again."""
    name = file.name if isinstance(file, Path) else "The model"
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(one.file_size for one in archive.infolist()) > 4 * limits.FILE_BYTES:
                raise LimitError(f"{name} unpacks to more than the limit of {4 * limits.FILE_BYTES // 1024**2:,} MB.")
            description = _Description.model_validate_json(archive.read(_DESCRIPTION))
            # A base would be code to run, which a file from elsewhere must not name.
            project = OfflineProject(Settings.model_validate(description.settings | {"base": None}), description.target)
            with archive.open(_ENTRIES) as lines:
                for some in batched(map(ENTRY.validate_json, lines), 2000, strict=False):
                    project.add(some)
            _restore(project, archive.read(_FIT))
    except (KeyError, ValidationError, ValueError, zipfile.BadZipFile) as error:
        raise BadInputError(
            f"{name} is no saved model that this release can read: {shorten(str(error), 120)}"
        ) from error
    return project


def _restore(project: OfflineProject, body: bytes) -> None:
    if body:
        snapshot, position = Snapshot.from_bytes(body), project.log.row().position
        moved = Snapshot(replace(snapshot.header, position=position), snapshot.parts)
        save_snapshot(project.log, project.target.name, position, moved.to_bytes())
