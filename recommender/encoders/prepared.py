"""The folder of models that are ready to run: downloaded, converted to ONNX and quantised, once per machine."""

import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

from recommender.encoders.catalogue import Checkpoint
from recommender.errors import EncoderError, redact, shorten
from recommender.files.output import replacing

logger = logging.getLogger(__name__)

# Raise this when the conversion changes its output by more than rounding, so that models and cached vectors are made
# anew. A machine that is offline then needs `prepare` again.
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
    """Return the model's folder, made first if it is missing or damaged."""
    folder = folder_of(checkpoint)
    if is_damaged := is_damaged or (folder.is_dir() and not _is_whole(folder)):
        logger.warning("The prepared model in %s is damaged. It will be made again.", folder)
    if not is_damaged and folder.is_dir():
        return folder
    try:
        with _listed(checkpoint):
            source = _download(checkpoint)
            with _converting:
                if is_damaged or not folder.is_dir():
                    _convert(checkpoint, source, folder)
    except Exception as error:  # The hub's client passes on the errors of several libraries.
        is_told = isinstance(error, subprocess.CalledProcessError)
        cause = "the output above gives the cause" if is_told else shorten(redact(str(error)), 200)
        raise EncoderError(
            f"The encoder {checkpoint.name} could not be prepared: {cause.rstrip('.')}. "
            "Check its name and that this machine can reach huggingface.co, or set `encoder` to a model's folder."
        ) from error
    return folder


def _download(checkpoint: Checkpoint) -> str:
    from huggingface_hub import snapshot_download

    from recommender.encoders.tokens import SENTENCEPIECE

    if Path(checkpoint.name).is_dir():
        return checkpoint.name
    print(f"Fetching {checkpoint.name}.", file=sys.stderr)
    patterns = ["*.json", "model*.safetensors", SENTENCEPIECE]
    return snapshot_download(
        checkpoint.name, revision=checkpoint.revision, allow_patterns=patterns, ignore_patterns="*/*"
    )


def _convert(checkpoint: Checkpoint, source: str, folder: Path) -> None:
    """Each step runs in a process of its own, because it takes gigabytes that would never be given back."""
    print(f"Converting {checkpoint.name} for this machine. This happens once.", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft, exported = Path(scratch, "draft"), Path(scratch, "exported.onnx")
        draft.mkdir()
        _run("export", json.dumps(asdict(checkpoint)), source, draft, exported)
        _run("quantise", exported, draft / "model.onnx")
        write_checksums(draft)
        # File by file, since the folder may be a damaged one, or another process may be making it too.
        if folder.is_dir():
            for path in draft.iterdir():
                path.replace(folder / path.name)
        else:
            draft.rename(folder)
    print(f"{checkpoint.name} is ready.", file=sys.stderr)


def _run(program: str, *arguments: str | Path) -> None:
    """Run one of this package's programs, on one core and behind the requests."""
    command = ["nice", sys.executable, "-m", f"recommender.encoders.{program}", *arguments]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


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
