"""The folder of models that are ready to run: downloaded, converted to ONNX and quantised, once per machine."""

import hashlib
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

from recommender.encoders.catalogue import Checkpoint
from recommender.errors import EncoderError
from recommender.files.output import replacing

logger = logging.getLogger(__name__)

# Raise this when the conversion changes its output, so that models and cached vectors are made anew.
_REVISION = 1
_CHECKSUMS = "SHA256SUMS"
# Each conversion takes gigabytes.
_converting = threading.Lock()
_under_way: list[Checkpoint] = []


def folder_of(checkpoint: Checkpoint) -> Path:
    root = Path(os.environ.get("RECOMMENDER_CACHE_DIR") or user_cache_path("araida-recommender"))
    digest = hashlib.sha256(f"{_REVISION} {checkpoint}".encode()).hexdigest()[:12]
    return root / f"{Path(checkpoint.name).name}-{digest}{'-adapted' * bool(checkpoint.adapted_layers)}"


def prepare(checkpoint: Checkpoint, *, is_damaged: bool = False) -> Path:
    """Return the model's folder, made first if it is missing or damaged.

    The conversion runs in a process of its own, because it takes a gigabyte that the server would never get back.
    """
    folder = folder_of(checkpoint)
    if is_damaged := is_damaged or (folder.is_dir() and not _is_whole(folder)):
        logger.warning("The prepared model in %s is damaged. It will be made again.", folder)
    if not is_damaged and folder.is_dir():
        return folder
    command = [sys.executable, "-m", "recommender.encoders.convert", json.dumps(asdict(checkpoint)), str(folder)]
    with _listed(checkpoint), _converting:
        if (is_damaged or not folder.is_dir()) and subprocess.run(command, check=False).returncode:
            raise EncoderError(
                f"The encoder {checkpoint.name} could not be prepared; the server's output gives the cause. "
                "Check its name and that the server can reach huggingface.co, or set `encoder` to a model's folder."
            )
    return folder


def under_way() -> dict[str, int]:
    """Return the models that this process is preparing, each with the bytes that have been downloaded."""
    from huggingface_hub.constants import HF_HUB_CACHE

    def size_of(name: str) -> int:
        with suppress(OSError):
            return sum(
                one.stat().st_size for one in Path(HF_HUB_CACHE, f"models/{name}".replace("/", "--")).glob("blobs/*")
            )
        return 0

    return {one.name: size_of(one.name) for one in [*_under_way]}


@contextmanager
def _listed(checkpoint: Checkpoint) -> Iterator[None]:
    _under_way.append(checkpoint)
    try:
        yield
    finally:
        _under_way.remove(checkpoint)


def write_checksums(folder: Path) -> None:
    with replacing(folder / _CHECKSUMS) as draft:
        draft.write_bytes(_checksums(folder))


def _is_whole(folder: Path) -> bool:
    """Return whether a model's folder is undamaged.

    One without checksums gets them now, because a machine that is offline could not make it again.
    """
    if (folder / _CHECKSUMS).exists():
        listed = (folder / _CHECKSUMS).read_bytes().splitlines()
        return bool(listed) and set(listed) <= set(_checksums(folder).splitlines())
    with suppress(OSError):
        write_checksums(folder)
    return True


def _checksums(folder: Path) -> bytes:
    paths = sorted(path for path in folder.glob("[!.]*") if path.name != _CHECKSUMS)
    return "".join(f"{_checksum(path, path.stat().st_ctime_ns)}  {path.name}\n" for path in paths).encode()


@lru_cache
def _checksum(path: Path, _changed_at: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
