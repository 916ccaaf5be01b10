"""One label or a set of labels for each part of a list in a document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Mark, Span, spans_of_parts
from recommender.domain.units import Unit
from recommender.tasks.classification import TextClassification
from recommender.tasks.fields import as_shown, unread_in
from recommender.tasks.task import Sample


class PartClassification(TextClassification):
    """A mark lies on its part of the first field. Each part is read with its like in other lists, and with the rest."""

    shapes = ()

    @property
    def has_one_unit_per_finding(self) -> bool:
        return False

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        for span, some in self.marks_by_item(Document("", {}), marks).items():
            own = dict(zip(texts, self._texts(list(texts.values()), span), strict=True))
            yield from super().records_of(own, [Mark(mark.target, mark.labels) for mark in some])

    def marks_by_item(self, document: Document, marks: Sequence[Mark]) -> Mapping[Span | None, Sequence[Mark]]:
        return {mark.span: [mark] for mark in self._own(marks) if mark.span and (mark.labels or self.target.several)}

    def item_places(self, document: Document, answered: Iterable[Span | None]) -> Iterable[Span | None]:
        return spans_of_parts(document.texts.get(self.target.fields[0], ""))

    def adopt(self, document: Document, marks: Sequence[Mark], hosts: Sequence[Mark]) -> tuple[Document, list[Mark]]:
        whole = 0, len(document.texts[self.target.fields[0]])
        return document, [Mark(mark.target, mark.labels, whole) for mark in marks]

    def _is_empty_set(self, mark: Mark) -> bool:
        return self.target.several and bool(mark.span)

    def _spans(self, document: Document, marks: Sequence[Mark], sample: Sample) -> Sequence[Span | None]:
        return [*self.item_places(document, ())]

    def _unit(self, document: Document, span: Span | None) -> Unit:
        first, *others = self.target.fields
        texts = [document.texts.get(first, ""), *(as_shown(document, field) for field in others)]
        return Unit.of(*self._texts(texts, span), span=span, unread=unread_in(document))

    def _texts(self, texts: Sequence[str], span: Span | None) -> Iterator[str]:
        number = texts[0].count(PARAGRAPH_BREAK, 0, span[0] if span else 0)
        for field, text in zip(self.target.fields, texts, strict=True):
            yield "".join(text.split(PARAGRAPH_BREAK)[number : number + 1]) if field in self.target.listed else text
