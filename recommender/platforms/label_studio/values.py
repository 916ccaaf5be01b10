"""A result's `value`, in both directions: its labels and its place."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, zip_longest
from typing import Any

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Span
from recommender.platforms.label_studio.config import VARIABLE, Control, Source, path_label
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


def places_in(source: Source, document: Document) -> TextPlaces | ParagraphPlaces:
    text = document.texts[source.field]
    return TextPlaces(text, source.value) if source.text_key is None else ParagraphPlaces(text)


class TextPlaces:
    """A Text's offsets count the code points on show, with the wording of its template. Ours count the data."""

    def __init__(self, text: str, template: str) -> None:
        wording = VARIABLE.split(template)[::2]
        values = text.split(PARAGRAPH_BREAK) if len(wording) > 2 else [text]
        self._text, self._lengths = text, [len(value) for value in values]
        self._shown = "".join(chain.from_iterable(zip_longest(wording, values, fillvalue="")))
        self._starts = list(accumulate((length + 1 for length in self._lengths[:-1]), initial=0))
        before = accumulate(map(len, wording))
        self._shown_starts = [
            start - number + words for number, (start, words) in enumerate(zip(self._starts, before, strict=False))
        ]

    def read(self, value: dict[str, Any]) -> Span | None:
        """Return the span that a value names, or None if that is no place in the text."""
        try:
            start, end = int(value["start"]), int(value["end"])
        except LookupError, OverflowError, TypeError, ValueError:
            return None
        if start < 0:
            return None
        if isinstance(words := value.get("text"), str) and words and self._shown[start:end] != words:
            # Label Studio does not move its annotations when the template's wording changes.
            found = (
                [match.start() for match in re.finditer(re.escape(words), self._shown)]
                if len(words) == end - start
                else []
            )
            moved = min(found, key=lambda offset: abs(offset - start), default=start)
            start, end = moved, moved + end - start
        start, end = self._in_data(start), self._in_data(end)
        start += self._text.startswith(PARAGRAPH_BREAK, start)
        return (start, end) if start < end else None

    def write(self, span: Span) -> dict[str, Any]:
        start, end = map(self._on_show, span)
        return {"start": start, "end": end, "text": self._shown[start:end]}

    def _in_data(self, offset: int) -> int:
        number = max(bisect_left(self._shown_starts, offset) - 1, 0)
        return self._starts[number] + min(max(offset - self._shown_starts[number], 0), self._lengths[number])

    def _on_show(self, offset: int) -> int:
        number = bisect_right(self._starts, offset) - 1
        return self._shown_starts[number] + offset - self._starts[number]


class ParagraphPlaces:
    """The offsets of Paragraphs count UTF-16 units within a paragraph."""

    def __init__(self, text: str) -> None:
        self._text, paragraphs = text, text.split(PARAGRAPH_BREAK)
        self._offsets = [Utf16(paragraph) for paragraph in paragraphs]
        self._starts = list(accumulate((len(paragraph) + 1 for paragraph in paragraphs), initial=0))

    def read(self, value: dict[str, Any]) -> Span | None:
        """Return the span that a value names, or None if that is no place in the text."""
        try:
            start, end = int(value["start"]), int(value["end"])
            if min(start, end) >= 0:
                start = self._starts[start] + self._offsets[start].to_code_points(int(value["startOffset"]))
                end = self._starts[end] + self._offsets[end].to_code_points(int(value["endOffset"]))
        except LookupError, OverflowError, TypeError, ValueError:
            return None
        return (start, min(end, len(self._text))) if 0 <= start < min(end, len(self._text)) else None

    def write(self, span: Span) -> dict[str, Any]:
        value: dict[str, Any] = {"text": self._text[slice(*span)]}
        for edge, offset in zip(("start", "end"), span, strict=True):
            number = bisect_right(self._starts, offset) - 1
            value |= {edge: str(number), f"{edge}Offset": self._offsets[number].to_units(offset - self._starts[number])}
        return value
