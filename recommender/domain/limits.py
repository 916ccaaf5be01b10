"""Sizes past which input is refused. All are far above real use."""

from recommender.errors import LimitError

MEGABYTE = 1024**2
FILE_BYTES = 1024 * MEGABYTE
# Of a request: one task or other part, one INCEpTION document, a batch of tasks, and all of an annotator's documents.
PART_BYTES, DOCUMENT_BYTES, BATCH_BYTES, CORPUS_BYTES = (megabytes * MEGABYTE for megabytes in (16, 64, 256, 512))
JSON_VALUES = 16_000_000
TEXT_CHARACTERS, HTML_CHARACTERS = 1_000_000, 4_000_000
LABELS = 2_000
PROJECTS = 2_000
# For one workspace on one server. Requests that carry labels get more room, since a refused one is never sent again.
REQUESTS_PER_MINUTE, LABEL_REQUESTS_PER_MINUTE = 30_000, 120_000
PREDICTIONS_AT_ONCE = 24
BASES = 8
# A strong model is trained from this many labelled texts on.
FEWEST_TEXTS = 40
# The length of a description, an example or a keyword, and how many of the last two a label may have.
HINT_CHARACTERS, HINT_PHRASES = 2_000, 1_000


def checked_length(text: str, what: str) -> str:
    """Return the text, or raise LimitError if it is too long. `what` names the text in the message."""
    if len(text) > TEXT_CHARACTERS:
        raise LimitError(f"{what} is longer than the limit of {TEXT_CHARACTERS:,} characters. Split it.")
    return text
