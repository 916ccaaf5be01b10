"""Tasks whose answer is a text: for a whole document, a sentence, or a marked word."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar

from recommender.bases.protocol import Item
from recommender.domain.arrays import Ints
from recommender.domain.documents import PARAGRAPH_BREAK, Answer, Document, Entry, Mark, Span
from recommender.domain.units import Example, Space, Spaces, Suggestion, Unit, WrappedBase
from recommender.encoders.loading import Encoders
from recommender.errors import UnsupportedError, shorten
from recommender.files.sheets import Column
from recommender.tasks.fields import as_shown, unread_in
from recommender.tasks.gaps import marks_in
from recommender.tasks.scoring import Tally, total
from recommender.tasks.shapes import Shape
from recommender.tasks.task import Passage, Sample, Task, example_of

if TYPE_CHECKING:
    from recommender.learning.learner import Learner
    from recommender.learning.writing.descriptions import Describer
    from recommender.learning.writing.paraphrases import Paraphraser
    from recommender.learning.writing.text_learner import Proposer

_CONTEXT = 200


_INPUT = Column("text", ("input", "word", "data", "mr", "source", "text"))
_OUTPUT = Column("output", ("output", "outputs", "segmented", "description", "ref", "reference", "lemma"))
_TARGET, _SUBSTITUTES = (Column(name, (name,)) for name in ("target", "substitutes"))


class WritingTask(Task):
    """Suggests a text at each place where the task `placed` would suggest a label."""

    job, measure = "writing", "word F1"

    def __init__(self, placed: Task) -> None:
        super().__init__(placed.target, placed.settings)
        self._placed, self.family = placed, placed.family
        self.labels_whole_texts, self.is_exclusive = placed.labels_whole_texts, placed.is_exclusive

    def is_offered(self, label: str) -> bool:
        return True

    def space(self, name: str, encoders: Encoders) -> Space:
        raise UnsupportedError("This task has no encoder.")

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        return total(_word_tally(place, suggested, true) for place in {answer[:2] for answer in true})

    def comparable(self, suggested: set[Answer], true: set[Answer], *, finished: bool) -> set[Answer]:
        return self._placed.comparable(suggested, true, finished=finished)

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        return self._placed.marks_of(decision, document)

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        return self._placed.records_of(texts, marks)

    def marks_by_item(self, document: Document, marks: Sequence[Mark]) -> Mapping[Span | None, Sequence[Mark]]:
        return self._placed.marks_by_item(document, marks)

    def item_places(self, document: Document, answered: Iterable[Span | None]) -> Iterable[Span | None]:
        return self._placed.item_places(document, answered)

    def adopt(self, document: Document, marks: Sequence[Mark], hosts: Sequence[Mark]) -> tuple[Document, list[Mark]]:
        return self._placed.adopt(document, marks, hosts)

    def written(self, entry: Entry | None) -> Iterator[tuple[Mark, str]]:
        """Yield the marks that hold a written answer, each with the text that it was written for."""
        for mark in self._own(entry.marks) if entry else ():
            if entry and (texts := tuple(filter(None, map(str.strip, mark.labels)))):
                yield replace(mark, labels=texts), " ".join(self.texts_at(entry.document, mark.span))

    def texts_at(self, document: Document, span: Span | None) -> list[str]:
        if span:
            return [document.texts.get(self.target.fields[0], "")[slice(*span)]]
        return [as_shown(document, field) for field in self.target.fields]

    def places(self, document: Document, marks: Sequence[Mark]) -> Sequence[Span | None]:
        if self.target.kind == "text":
            return [None]
        if self.target.kind == "sentence":
            return document.sentences
        if self.target.kind == "part":
            return [*self.item_places(document, ())]
        return sorted(
            {mark.span for mark in marks if mark.span and mark.target in (self.target.name, *self.target.hosts)}
        )


class FreeWriting(WritingTask):
    """People may write any text, so the learner ranks candidates in place of labels."""

    has_many_right_answers = True

    @property
    @abstractmethod
    def proposer(self) -> Proposer: ...

    def new_learner(self, spaces: Spaces, bases: Sequence[WrappedBase]) -> Learner:
        from recommender.learning.writing.text_learner import TextLearner

        return TextLearner(self.settings, self.proposer, bases)

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        return [
            example_of(entry, self._unit(entry.document, m.span), m.labels, m.order)
            for m, _ in self.written(entry)
            if entry
        ]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        return self._passages_at(document, self.places(document, marks))

    def _passages_at(self, document: Document, places: Iterable[Span | None]) -> list[Passage]:
        units = (self._unit(document, span) for span in places)
        return [Passage.of([unit]) for unit in units if any(unit.texts)]

    @abstractmethod
    def _unit(self, document: Document, span: Span | None) -> Unit: ...


class Descriptions(FreeWriting):
    # A column such as "description" is the answer only in a file that has no labels, so this shape ranks last.
    shapes: ClassVar[Sequence[Shape]] = (Shape(20, "text", (_OUTPUT,), itemgetter("output"), (_INPUT,), writing=True),)

    @cached_property
    def proposer(self) -> Describer:
        from recommender.learning.writing.descriptions import Describer

        return Describer(self.settings)

    def own_ranking(self, documents: Sequence[Document], learner: Learner) -> Ints | None:
        if self.settings.sampling != "dart" or not documents:
            return None
        from recommender.learning.writing.sampler import dart_order

        inputs = ["\n".join(one.texts.values()) for one in documents]
        labelled = [("\n".join(one.unit.texts), one.labels[0]) for one in learner.in_force()]
        types = self.proposer.types(Unit("", (text,)) for text in inputs)
        return dart_order(inputs, types, labelled, self.settings.tokens)

    def corpus_statistics(self, learner: Learner, documents: Callable[[], Iterable[Document]]) -> dict[str, float]:
        from recommender.learning.writing.statistics import corpus_statistics

        examples, types = learner.in_force(), self.proposer.types
        all_types = types(Unit("", tuple(one.texts.values())) for one in documents())
        return corpus_statistics([one.labels[0] for one in examples], types(one.unit for one in examples), all_types)

    def _unit(self, document: Document, span: Span | None) -> Unit:
        # A line break may be what parts two attributes.
        texts = self.texts_at(document, span)
        return replace(
            Unit.of(*texts, span=span, unread=unread_in(document)),
            texts=tuple(text.replace(PARAGRAPH_BREAK, "\n").strip() for text in texts),
        )


class Numbers(Descriptions):
    shapes, measure, prior_knowledge, has_many_right_answers = (), "accuracy", "the values in the text", False

    @cached_property
    def proposer(self) -> Any:
        from recommender.learning.writing.values import ValueFinder

        finder: Proposer = ValueFinder(self.target.rules, dates=isinstance(self, Dates))
        return finder

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        return self._placed.tally(suggested, true)

    def own_ranking(self, documents: Sequence[Document], learner: Learner) -> Ints | None:
        return None

    def corpus_statistics(self, learner: Learner, documents: Callable[[], Iterable[Document]]) -> dict[str, float]:
        return {}


class Dates(Numbers):
    """The same for dates and times."""


class Paraphrases(FreeWriting):
    """Suggests replacements for marked words, and for unmarked ones that are overused or fit badly."""

    prior_knowledge = "language resources"
    shapes = (
        Shape(
            2,
            "region",
            (_TARGET, _SUBSTITUTES),
            lambda row: [(*row["target"], row["substitutes"])],
            writing=True,
            ignores_label_option=True,
        ),
    )

    @cached_property
    def proposer(self) -> Paraphraser:
        from recommender.learning.writing.paraphrases import Paraphraser

        return Paraphraser(self.settings)

    def own_item(self, unit: Unit) -> Item:
        before, word, after = (text.replace(PARAGRAPH_BREAK, "\n") for text in unit.verbatim or unit.texts)
        return Item((before + word + after,), ((len(before), len(before) + len(word)),))

    def remarks(self, suggestion: Suggestion) -> Iterator[str]:
        if others := suggestion.ranked[1:6]:
            yield f"Or: {', '.join(shorten(text, 30) for text, _ in others)}."

    def places(self, document: Document, marks: Sequence[Mark]) -> Sequence[Span | None]:
        marked = super().places(document, marks)
        found = [] if None in marked else self.proposer.point_out(document.texts[self.target.fields[0]])
        return sorted({*marked, *found}, key=lambda span: span or (0, 0))

    def marked_passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        return self._passages_at(document, super().places(document, marks))

    def _unit(self, document: Document, span: Span | None) -> Unit:
        text = document.texts[self.target.fields[0]]
        start, end = span or (0, len(text))
        unit = Unit.of(
            text[max(start - _CONTEXT, 0) : start], text[start:end][:_CONTEXT], text[end : end + _CONTEXT], span=span
        )
        return replace(unit, form=unit.texts[1].lower())


def _word_tally(place: tuple[Span | None, Span | None], suggested: set[Answer], true: set[Answer]) -> Tally:
    """Count the words that match the closest true text at a place. For single words, that gives an accuracy."""
    text, tallies = next((label for *at, label in suggested if tuple(at) == place), ""), []
    for truth in (label for *at, label in true if tuple(at) == place):
        ours, theirs, word = text.split() or [""], truth.split(), "".join(filter(str.isalnum, truth))
        kept = sum(block.size for block in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks())
        marks = marks_in(truth, word) if len(theirs) == 1 else None
        gaps = (
            [a == b for a, b in zip(marks, marks_in(text, word) or [""] * len(marks), strict=True)][1:-1]
            if marks
            else []
        )
        tallies.append(Tally(1, kept, len(ours), len(theirs), max(len(ours), len(theirs)) - kept, len(gaps), sum(gaps)))
    return min(tallies, key=lambda one: one.corrections)
