"""The platform token. It sits in the path, because neither platform sends credentials with every request."""

import logging
import os
import re
import secrets
from pathlib import Path

from recommender.errors import ConfigError, redact

_VALID = re.compile(r"[A-Za-z0-9_~-][A-Za-z0-9_.~-]{0,255}")


def platform_token(data_dir: Path, *, create: bool) -> str:
    """`RECOMMENDER_TOKEN`, or else the one in the data folder."""
    path = data_dir / "token"
    token, source = os.environ.get("RECOMMENDER_TOKEN"), "RECOMMENDER_TOKEN"
    if not token:
        if not path.exists():
            if not create:
                raise ConfigError(f"{data_dir} holds no token. Run `recommender serve` first, or pass its --data-dir.")
            path.touch(mode=0o600)
            path.write_text(secrets.token_hex(20) + "\n", encoding="utf-8")
        token, source = path.read_text(encoding="utf-8").strip(), str(path)
    if not _VALID.fullmatch(token):
        raise ConfigError(f"{source} must hold a token that fits in a URL: letters, digits and - _ . ~ only.")
    return token


class RedactingFormatter(logging.Formatter):
    """Hides the token in paths, which gunicorn logs with its own errors."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
