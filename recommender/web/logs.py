"""The server's log: a JSON object on each line, or plain lines on a terminal. It shows no token and no text."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from recommender.errors import redact


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote a user's text, so only its type and its place are shown.
            cause = getattr(error, "orig", None) or error
            fields |= {"error": type(cause).__name__, "trace": "".join(traceback.format_tb(error.__traceback__))}
        return " ".join(fields.values()) if sys.stderr.isatty() else json.dumps(fields, ensure_ascii=False)


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "root": {"level": "WARNING", "handlers": ["stderr"]},
    "loggers": {
        "gunicorn.error": {"level": "INFO", "handlers": [], "propagate": True},
        "gunicorn.access": {"level": "ERROR", "handlers": [], "propagate": False},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "formatters": {"ours": {"()": Formatter}},
}
