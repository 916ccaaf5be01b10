"""One label or a set of labels for a whole document, or for each of its sentences."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar

from recommender.config import Settings
from recommender.domain.documents import Answer, Document, Entry, Mark, Span, Target
from recommender.domain.units import Example, Space, Suggestion, Unit
from recommender.encoders.catalogue import STAND_IN
from recommender.encoders.loading import Encoders
from recommender.errors import BadInputError, shorten
from recommender.files.sheets import Column
from recommender.tasks.fields import as_shown, unread_in
from recommender.tasks.scoring import Tally
from recommender.tasks.shapes import LABEL, TEXT, Shape
from recommender.tasks.task import Passage, Sample, Task, example_of
from recommender.tasks.text_space import TextSpace
from recommender.tasks.values import label_of, parts_of

if TYPE_CHECKING:
    from recommender.learning.heads import Head

_FIRST = Column("text", ("head", "premise", "sentence1", "question1", "text1", "text_a", "first", "word1", "text"))
_SECOND = Column("text2", ("tail", "hypothesis", "sentence2", "question2", "text2", "text_b", "second", "word2"))
_LABELS = Column("labels", ("labels", "tags", "categories", "classes", "topics"))


class TextClassification(Task):
    job, family, labels_whole_texts = "text", "text", True
    shapes: ClassVar[Sequence[Shape]] = tuple(
        Shape(rank, "text", (column,), itemgetter(column.key), texts, has_sets=True)
        for rank, (texts, column) in enumerate(product([(_FIRST, _SECOND), (TEXT,)], [_LABELS, LABEL]), 10)
    )

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self.measure = "F1" if target.several else "accuracy"
        self.can_hide_own_decision = target.kind == "text"
        self.reads = "pair" if len(target.fields) > 1 else "text"

    def samples(self, values: Sequence[str]) -> Sequence[Example]:
        """A label's example phrases are judged together, or wrong ones would vouch for each other."""
        others = [""] * (len(self.target.fields) - 1)
        units = ((value, Unit.of(text, *others)) for value in values for text in self.hints.of(value).examples)
        return [Example(replace(unit, shared=f"hint {value}"), (value,), "", "", (0, 0)) for value, unit in units]

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        if entry is None:
            return []
        marks = [m for m in self._decided(entry.marks).values() if m.labels or self._is_empty_set(m)]
        units = [(self._unit(entry.document, mark.span), mark) for mark in marks]
        return [example_of(entry, unit, mark.labels, mark.order) for unit, mark in units if any(unit.texts)]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        units = [self._unit(document, span) for span in self._spans(document, marks, sample)]
        return [Passage.of([unit]) for unit in units if any(unit.texts)]

    def space(self, name: str, encoders: Encoders) -> Space:
        several, by_sentence = len(self.target.fields) > 1, name != STAND_IN and not self.settings.follows_paper
        return TextSpace(name, encoders.get(name), several=several, by_sentence=by_sentence)

    def new_head(self) -> Head:
        from recommender.learning.heads import Sentences

        return Sentences()

    def remarks(self, suggestion: Suggestion) -> Iterator[str]:
        if suggestion.sentence:
            yield f"Deciding sentence: “{shorten(suggestion.sentence, 200)}”"

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        tally = super().tally(suggested, true)
        # Where every item has one label, a missing suggestion counts as a wrong one. That makes the score an accuracy.
        return tally if self.target.several else replace(tally, suggested=max(len(suggested), len(true)))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        if len(labels := parts_of(decision)) != 1 and not (self.target.several or self.target.free_text):
            raise BadInputError(f"{shorten(repr(decision))} is not one label")
        return [Mark(self.target.name, tuple(map(label_of, labels)))]

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        several, key = self.target.several, "output" if self.target.free_text == "always" else "label"
        for mark in (mark for mark in self._own(marks) if mark.labels or several):
            place = {"text": texts["text"][slice(*mark.span)]} if mark.span else texts
            yield place | ({"labels": self._current(mark)} if several else {key: self._current(mark)[0]})

    def marks_by_item(self, document: Document, marks: Sequence[Mark]) -> Mapping[Span | None, Sequence[Mark]]:
        is_answered = any(mark.labels or self.target.several for mark in self._own(marks))
        return {None: marks} if is_answered else {}

    def _is_empty_set(self, mark: Mark) -> bool:
        """An empty set is an answer on a finished document. On a span, it waits for its labels."""
        return self.target.several and not mark.span

    def _spans(self, document: Document, marks: Sequence[Mark], sample: Sample) -> Sequence[Span | None]:
        return [None]

    def _unit(self, document: Document, span: Span | None) -> Unit:
        return Unit.of(*(as_shown(document, field) for field in self.target.fields), unread=unread_in(document))


class SentenceClassification(TextClassification):
    """A mark may cover several sentences. Where people mostly mark whole documents, so do the suggestions."""

    shapes = ()

    def comparable(self, suggested: set[Answer], true: set[Answer], *, finished: bool) -> set[Answer]:
        spans = {span for span, _, _ in true if span}
        return {answer for answer in suggested if answer[0] in spans}

    def marks_by_item(self, document: Document, marks: Sequence[Mark]) -> Mapping[Span | None, Sequence[Mark]]:
        by_span: defaultdict[Span | None, list[Mark]] = defaultdict(list)
        for mark in (mark for mark in self._own(marks) if mark.span and mark.labels):
            by_span[mark.span].append(mark)
        return by_span

    def item_places(self, document: Document, answered: Iterable[Span | None]) -> Iterable[Span | None]:
        return self._spans(document, [Mark(self.target.name, (), span) for span in answered], lambda: ())

    def adopt(self, document: Document, marks: Sequence[Mark], hosts: Sequence[Mark]) -> tuple[Document, list[Mark]]:
        whole = 0, len(document.texts[self.target.fields[0]])
        return replace(document, sentences=(whole,)), [replace(mark, span=whole) for mark in marks]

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
