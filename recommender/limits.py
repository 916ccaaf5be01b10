"""Sizes past which input is refused. All are far above real use."""

BODY_BYTES = FILE_BYTES = 1024**3
TEXT_CHARACTERS = 1_000_000
LABELS = 2_000
PROJECTS = 2_000
# For one workspace on one server. Requests that carry labels get more room, since a refused one is never sent again.
REQUESTS_PER_MINUTE, LABEL_REQUESTS_PER_MINUTE = 30_000, 120_000
PREDICTIONS_AT_ONCE = 24
