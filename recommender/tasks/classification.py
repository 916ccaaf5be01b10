"""One label for a whole document, or for each of its sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from recommender.documents import FLAG, Document, Entry, Mark, Span, Target
from recommender.encoders.encoder import Encoder
from recommender.tasks.text_space import TextSpace
from recommender.units import Example, Space, Unit


class TextClassification:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._listed = None if target.labels is None else {label.value for label in target.labels}

    def examples(self, entry: Entry) -> list[Example]:
        examples = []
        for mark in entry.marks:
            if mark.target == self._target.name and len(labels := self._offered(mark)) == 1:
                unit = self._unit(entry.document, mark.span)
                if any(unit.texts):
                    examples.append(Example(unit, labels.pop(), entry.key, entry.document.key, mark.order))
        return examples

    def units(self, document: Document, marks: Sequence[Mark], sample: Callable[[], Sequence[Unit]]) -> list[Unit]:
        units = [self._unit(document, span) for span in self._spans(document, marks, sample)]
        return [unit for unit in units if any(unit.texts)]

    def space(self, name: str, encoder: Encoder) -> Space:
        return TextSpace(name, encoder, several=len(self._target.fields) > 1)

    def _offered(self, mark: Mark) -> set[str]:
        """A mark's labels under today's names. Label Studio submits choices that it no longer shows."""
        labels = {self._target.renames.get(label, label) for label in mark.labels} - {FLAG}
        return labels if self._listed is None else labels & self._listed

    def _spans(
        self, document: Document, marks: Sequence[Mark], sample: Callable[[], Sequence[Unit]]
    ) -> Sequence[Span | None]:
        return [None]

    def _unit(self, document: Document, span: Span | None) -> Unit:
        return Unit.of(*(document.texts.get(field, "") for field in self._target.fields))


class SentenceClassification(TextClassification):
    """A mark may cover several sentences. Where people mostly mark whole documents, so do the suggestions."""

    def _spans(
        self, document: Document, marks: Sequence[Mark], sample: Callable[[], Sequence[Unit]]
    ) -> Sequence[Span | None]:
        sentences = document.sentences
        marked = {mark.span for mark in marks if mark.span and mark.target == self._target.name}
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
        text = document.texts[self._target.fields[0]][start:end]
        return Unit.of(text, span=None if (start, end) == whole and len(document.sentences) > 1 else (start, end))
