"""Sizes past which input is refused. All are far above real use."""

BODY_BYTES = FILE_BYTES = 1024**3
TEXT_CHARACTERS = 1_000_000
LABELS = 2_000
