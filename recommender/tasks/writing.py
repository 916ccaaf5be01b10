"""Tasks whose answer is a text: for a whole document, a sentence, or a marked word."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

from recommender.config import Settings, Writing
from recommender.documents import PARAGRAPH_BREAK, Document, Entry, Mark, Span, Target
from recommender.encoders.loading import Encoders
from recommender.errors import UnsupportedError
from recommender.gaps import marks_in
from recommender.tasks.task import Passage, Sample, Task, example_of
from recommender.units import Example, Space, Unit

_CONTEXT = 200
# Labels soon repeat. So many answers that nearly all differ are no labels, and fewer if they are sentences.
_FEWEST_ANSWERS, _FEWEST_SENTENCES, _DISTINCT_SHARE = 20, 4, 0.85
_WORDS_OF_A_DESCRIPTION = 4
# People answer nearly every item, and comment on some.
_FEWEST_FILLED, _FILLED_SHARE = 3, 2 / 3


class WritingTask(Task):
    """Tells which places take a text, and what people wrote there."""

    def is_offered(self, label: str) -> bool:
        return True

    def space(self, name: str, encoders: Encoders) -> Space:
        raise UnsupportedError("This task has no encoder.")

    def written(self, entry: Entry | None) -> Iterator[tuple[Mark, str]]:
        """The marks that hold a text, each with the text that it is about."""
        for mark in self._own(entry.marks) if entry else ():
            if entry and (texts := tuple(filter(None, map(str.strip, mark.labels)))):
                yield replace(mark, labels=texts), " ".join(self.texts_at(entry.document, mark.span))

    def texts_at(self, document: Document, span: Span | None) -> list[str]:
        texts = [document.texts.get(field, "") for field in self.target.fields]
        return [texts[0][slice(*span)]] if span else texts

    def places(self, document: Document, marks: Sequence[Mark]) -> Sequence[Span | None]:
        if self.target.kind == "text":
            return [None]
        if self.target.kind == "sentence":
            return document.sentences
        return sorted(
            {mark.span for mark in marks if mark.span and mark.target in (self.target.name, *self.target.hosts)}
        )


class Descriptions(WritingTask):
    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        return [
            example_of(entry, self._unit(entry.document, m.span), m.labels, m.order)
            for m, _ in self.written(entry)
            if entry
        ]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        units = (self._unit(document, span) for span in self.places(document, marks))
        return [Passage.of([unit]) for unit in units if any(unit.texts)]

    def _unit(self, document: Document, span: Span | None) -> Unit:
        # A line break may be what parts two attributes.
        texts = self.texts_at(document, span)
        return replace(
            Unit.of(*texts, span=span), texts=tuple(text.replace(PARAGRAPH_BREAK, "\n").strip() for text in texts)
        )


class Paraphrases(Descriptions):
    """`point_out` finds words worth replacing that nobody has marked."""

    def __init__(self, target: Target, point_out: Callable[[str], list[Span]]) -> None:
        super().__init__(target)
        self._point_out = point_out

    def places(self, document: Document, marks: Sequence[Mark]) -> Sequence[Span | None]:
        marked = super().places(document, marks)
        found = [] if None in marked else self._point_out(document.texts[self.target.fields[0]])
        return sorted({*marked, *found}, key=lambda span: span or (0, 0))

    def _unit(self, document: Document, span: Span | None) -> Unit:
        text = document.texts[self.target.fields[0]]
        start, end = span or (0, len(text))
        unit = Unit.of(
            text[max(start - _CONTEXT, 0) : start], text[start:end][:_CONTEXT], text[end : end + _CONTEXT], span=span
        )
        return replace(unit, form=unit.texts[1].lower())


def is_answered(target: Target, targets: Sequence[Target], entries: Sequence[Entry]) -> bool:
    """Whether people type answers into an optional text field, and not occasional comments. `entries` are in order."""
    task = Descriptions(target)

    def choices(entry: Entry) -> frozenset[Mark]:
        return frozenset(replace(mark, span=None) for mark in entry.marks if mark.target != target.name)

    # A field on regions needs a region to be seen.
    rows = [(entry, any(task.written(entry))) for entry in entries]
    rows = [(entry, filled) for entry, filled in rows if filled or task.places(entry.document, entry.marks)]
    if rows and all(filled for _, filled in rows) and not any(len(one.labels or ()) > 1 for one in targets):
        # The project has no labels to choose among, so its texts are what it is for.
        return True
    # The field may have been added just before its first use.
    rows = list(dropwhile(lambda row: not row[1], rows))
    if target.optional == "sometimes shown":
        showing = {choices(entry) for entry, filled in rows if filled}
        rows = [(entry, filled) for entry, filled in rows if choices(entry) in showing]
    return sum(filled for _, filled in rows) >= max(_FEWEST_FILLED, _FILLED_SHARE * len(rows))


def infer_writing(target: Target, settings: Settings, entries: Sequence[Entry]) -> Writing:
    """What kind of text the answers are, or "none" where they are labels."""
    if not target.free_text or (settings.writing == "none" and target.free_text == "maybe"):
        return "none"
    if settings.writing not in ("auto", "none"):
        return settings.writing
    task = Descriptions(target)
    pairs = [(mark.labels[0], about) for entry in entries for mark, about in task.written(entry)]
    answers, is_on_words = [answer for answer, _ in pairs], target.kind not in ("text", "sentence")
    gaps = [
        marks
        for answer, about in pairs
        if len(about.split()) < _WORDS_OF_A_DESCRIPTION and (marks := marks_in(answer, about))
    ]
    if any(map(any, gaps)) and len(gaps) >= 0.7 * len(pairs):
        return "segmentation"
    are_long = sum(len(answer.split()) for answer in answers) >= _WORDS_OF_A_DESCRIPTION * len(answers)
    if target.free_text == "maybe":
        are_sentences = are_long and all(answer[-1] in ".!?。" for answer in answers)
        are_words = is_on_words and all(answer.replace(" ", "").isalpha() and answer.islower() for answer in answers)
        fewest = _FEWEST_SENTENCES if are_sentences else _FEWEST_ANSWERS
        if not (are_long or are_words) or len(set(answers)) < max(_DISTINCT_SHARE * len(answers), fewest):
            return "none"
    # A lemma or a normalised spelling begins like its word, and a paraphrase does not.
    is_derived = 2 * sum(answer[:3].lower() == about[:3].lower() for answer, about in pairs) > len(pairs)
    return "paraphrase" if is_on_words and not (are_long or is_derived) else "description"
