"""The folder of models that are ready to run: downloaded, converted to ONNX and quantised, once per machine."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from platformdirs import user_cache_path

from recommender.encoders.catalogue import Checkpoint
from recommender.errors import EncoderError

# Raise this when the conversion changes its output, so that models and cached vectors are made anew.
_REVISION = 1


def folder_of(checkpoint: Checkpoint) -> Path:
    root = Path(os.environ.get("RECOMMENDER_CACHE_DIR") or user_cache_path("araida-recommender"))
    digest = hashlib.sha256(f"{_REVISION} {checkpoint}".encode()).hexdigest()[:12]
    return root / f"{Path(checkpoint.name).name}-{digest}"


def prepare(checkpoint: Checkpoint) -> Path:
    """The model's folder, made first if need be.

    The conversion runs in a process of its own, because it takes a gigabyte that the server would never get back.
    """
    folder = folder_of(checkpoint)
    if not folder.is_dir():
        command = [sys.executable, "-m", "recommender.encoders.convert", json.dumps(asdict(checkpoint)), str(folder)]
        if subprocess.run(command, check=False).returncode:
            raise EncoderError(
                f"The encoder {checkpoint.name} could not be prepared; the server's output gives the cause. "
                "Check its name and that the server can reach huggingface.co, or set `encoder` to a model's folder."
            )
    return folder
