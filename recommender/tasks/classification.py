"""One label or a set of labels for a whole document, or for each of its sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from recommender.documents import Document, Entry, Mark, Span
from recommender.encoders.loading import Encoders
from recommender.tasks.task import Passage, Sample, Task, example_of
from recommender.tasks.text_space import TextSpace
from recommender.units import Example, Space, Unit


class TextClassification(Task):
    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        if entry is None:
            return []
        # An empty set is an answer on a finished document. On a span, it waits for its labels.
        marks = [m for m in self._decided(entry.marks).values() if m.labels or (self.target.several and not m.span)]
        units = [(self._unit(entry.document, mark.span), mark) for mark in marks]
        return [example_of(entry, unit, mark.labels, mark.order) for unit, mark in units if any(unit.texts)]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        units = [self._unit(document, span) for span in self._spans(document, marks, sample)]
        return [Passage.of([unit]) for unit in units if any(unit.texts)]

    def space(self, name: str, encoders: Encoders) -> Space:
        return TextSpace(name, encoders.get(name), several=len(self.target.fields) > 1)

    def _spans(self, document: Document, marks: Sequence[Mark], sample: Sample) -> Sequence[Span | None]:
        return [None]

    def _unit(self, document: Document, span: Span | None) -> Unit:
        return Unit.of(*(document.texts.get(field, "") for field in self.target.fields))


class SentenceClassification(TextClassification):
    """A mark may cover several sentences. Where people mostly mark whole documents, so do the suggestions."""

    def _spans(self, document: Document, marks: Sequence[Mark], sample: Sample) -> Sequence[Span | None]:
        sentences = document.sentences
        marked = {mark.span for mark in self._own(marks) if mark.span}
        if not marked and len(sentences) > 1:
            decided = sample()
            if 2 * sum(unit.span is None for unit in decided) > len(decided):
                return [None]
        starts, ends = [start for start, _ in sentences], [end for _, end in sentences]
        covered = {i for start, end in marked for i in range(bisect_right(ends, start), bisect_left(starts, end))}
        return sorted(marked.union(span for i, span in enumerate(sentences) if i not in covered))

    def _unit(self, document: Document, span: Span | None) -> Unit:
        whole = document.extent
        start, end = span or whole
        text = document.texts[self.target.fields[0]][start:end]
        return Unit.of(text, span=None if (start, end) == whole and len(document.sentences) > 1 else (start, end))
