"""The place in a result's `value`, in both directions. Each kind of object counts it in its own way."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate, chain, zip_longest
from typing import Any

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Span, spans_of_parts
from recommender.platforms.label_studio.html import page_of
from recommender.platforms.label_studio.sources import VARIABLE, Source
from recommender.platforms.offsets import Utf16

_UNUSABLE = LookupError, OverflowError, TypeError, ValueError


class Places:
    """The places in one object. In a Repeater, `number` is that of the item which a result belongs to."""

    def __init__(self, source: Source, document: Document) -> None:
        self._source, self._text = source, document.texts.get(source.field, "")
        self.parts = spans_of_parts(self._text) if source.over else [(0, len(self._text))]
        self._markup, self._by_number = document.markup.get(source.field, ""), dict[int, Any]()

    def read(self, value: dict[str, Any], number: int = 0) -> Span | None:
        """Return the span that a value names, or None if that is no place in the text."""
        span = self._within(number).read(value) if number < len(self.parts) else None
        return (self.parts[number][0] + span[0], self.parts[number][0] + span[1]) if span else None

    def write(self, span: Span) -> dict[str, Any]:
        start, end = self.parts[number := self.number_at(span)]
        return self._within(number).write((span[0] - start, min(span[1], end) - start))

    def number_at(self, span: Span) -> int:
        return bisect_right(self.parts, span[0], key=lambda part: part[0]) - 1

    def _within(self, number: int) -> TextPlaces | ParagraphPlaces | PagePlaces:
        if number not in self._by_number:
            text, tag = self._text[slice(*self.parts[number])], self._source.tag
            self._by_number[number] = (
                PagePlaces(self._markup)
                if tag == "hypertext"
                else ParagraphPlaces(text)
                if tag == "paragraphs"
                else TextPlaces(text, self._source.value)
            )
        places: TextPlaces | ParagraphPlaces | PagePlaces = self._by_number[number]
        return places


class PagePlaces:
    def __init__(self, markup: str) -> None:
        self._page = page_of(markup)

    def read(self, value: dict[str, Any]) -> Span | None:
        try:
            try:
                held = [self._page.held_at(value[edge], int(value[f"{edge}Offset"])) for edge in ("start", "end")]
            except KeyError:
                held = [int(value["globalOffsets"][edge]) for edge in ("start", "end")]
            start, end = self._page.in_text(held[0], is_end=False), self._page.in_text(held[1], is_end=True)
        except _UNUSABLE:
            return None
        return (start, end) if start < end else None

    def write(self, span: Span) -> dict[str, Any]:
        value: dict[str, Any] = {"text": self._page.text[slice(*span)].replace(PARAGRAPH_BREAK, "\n")}
        for edge, offset in zip(("start", "end"), span, strict=True):
            value[edge], value[f"{edge}Offset"] = self._page.in_page(offset, is_end=edge == "end")
        return value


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
        try:
            start, end = int(value["start"]), int(value["end"])
        except _UNUSABLE:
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
        try:
            start, end = int(value["start"]), int(value["end"])
            if min(start, end) >= 0:
                start = self._starts[start] + self._offsets[start].to_code_points(int(value["startOffset"]))
                end = self._starts[end] + self._offsets[end].to_code_points(int(value["endOffset"]))
        except _UNUSABLE:
            return None
        return (start, min(end, len(self._text))) if 0 <= start < min(end, len(self._text)) else None

    def write(self, span: Span) -> dict[str, Any]:
        value: dict[str, Any] = {"text": self._text[slice(*span)]}
        for edge, offset in zip(("start", "end"), span, strict=True):
            number = bisect_right(self._starts, offset) - 1
            value |= {edge: str(number), f"{edge}Offset": self._offsets[number].to_units(offset - self._starts[number])}
        return value
