"""A result's `value`, in both directions: its labels and its place."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from recommender.documents import PARAGRAPH_BREAK, Document, Span
from recommender.platforms.label_studio.config import Control, Source, path_label
from recommender.platforms.offsets import Utf16


def read_labels(control: Control, value: dict[str, Any]) -> tuple[str, ...]:
    held = value.get("text" if control.type == "textarea" else control.type)
    if control.type == "rating":
        return (f"{held:g}",) if isinstance(held, int | float) and 0 < held < 10**9 else ()
    items = held if isinstance(held, list) else []
    return tuple(path_label(item) if isinstance(item, list) else str(item) for item in items)


def write_labels(control: Control, labels: Sequence[str]) -> dict[str, Any]:
    if control.type == "rating":
        return {"rating": int(labels[0])}
    if control.type == "textarea":
        return {"text": list(labels)}
    return {control.type: [json.loads(label) if control.type == "taxonomy" else label for label in labels if label]}


class Places:
    """A Text's offsets count code points, as ours do. Those of Paragraphs count UTF-16 units within a paragraph."""

    def __init__(self, source: Source, document: Document) -> None:
        self._text, self._by_paragraph = document.texts[source.value], source.text_key is not None
        paragraphs = self._text.split(PARAGRAPH_BREAK) if self._by_paragraph else []
        self._offsets = [Utf16(paragraph) for paragraph in paragraphs]
        self._starts = list(accumulate((len(paragraph) + 1 for paragraph in paragraphs), initial=0))

    def read(self, value: dict[str, Any]) -> Span | None:
        """None if the value names no place in the text."""
        try:
            start, end = int(value["start"]), int(value["end"])
            if self._by_paragraph and min(start, end) >= 0:
                start = self._starts[start] + self._offsets[start].to_code_points(int(value["startOffset"]))
                end = self._starts[end] + self._offsets[end].to_code_points(int(value["endOffset"]))
        except LookupError, OverflowError, TypeError, ValueError:
            return None
        return (start, min(end, len(self._text))) if 0 <= start < min(end, len(self._text)) else None

    def write(self, span: Span) -> dict[str, Any]:
        value: dict[str, Any] = {"start": span[0], "end": span[1], "text": self._text[slice(*span)]}
        if not self._by_paragraph:
            return value
        for edge, offset in zip(("start", "end"), span, strict=True):
            number = bisect_right(self._starts, offset) - 1
            value |= {edge: str(number), f"{edge}Offset": self._offsets[number].to_units(offset - self._starts[number])}
        return value
