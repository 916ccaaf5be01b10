"""The one span of a text that answers a question. Each word is a unit, and the answer's first and last are tagged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from recommender.domain.documents import Answer, Document, Entry, Label, Mark
from recommender.domain.units import (
    NOTHING,
    Example,
    Finding,
    Mention,
    Space,
    Spaces,
    Suggestion,
    Unit,
    Window,
    WrappedBase,
    digest,
)
from recommender.encoders.loading import Encoders
from recommender.errors import BadInputError, shorten
from recommender.files.sheets import Column
from recommender.tasks.answer_space import FIRST, LAST, ONLY, AnswerSpace, ReaderBase
from recommender.tasks.fields import as_shown
from recommender.tasks.scoring import Tally
from recommender.tasks.shapes import Shape
from recommender.tasks.task import Outcome, Passage, Sample, Task, example_of
from recommender.tasks.values import span_of
from recommender.tasks.windows import Windows

if TYPE_CHECKING:
    from recommender.learning.learner import Learner

USUAL_LABEL = "Answer"
_MOST_WORDS, _LEAST_SCORE = 60, 0.002
_TEXTS = Column("text", ("text", "context", "passage", "paragraph"), "--text"), Column("text2", ("question", "text2"))


class Answers(Task):
    """The target's first field is the text, and its second the question."""

    job, family, measure, prior_knowledge = "span", "answer", "accuracy", "a pretrained reader"
    is_exclusive, needs_encoder, can_wrap_base = True, False, False
    shapes = (Shape(3, "answer", (Column("answer", ("answer", "answers")),), itemgetter("answer"), _TEXTS),)

    @property
    def labels(self) -> Sequence[Label]:
        tags = [
            role + label.value for label in super().labels or [Label(USUAL_LABEL, "")] for role in (FIRST, LAST, ONLY)
        ]
        return [Label(value, value) for value in (NOTHING, *tags)]

    def plain(self, label: str) -> str | None:
        return None if label == NOTHING else label[1:]

    def new_learner(self, spaces: Spaces, bases: Sequence[WrappedBase]) -> Learner:
        return super().new_learner(spaces, [ReaderBase(spaces)])

    def space(self, name: str, encoders: Encoders) -> Space:
        return AnswerSpace(encoders.reader())

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        if entry is None or not (own := self._own(entry.marks)):
            return []
        windows, tags = Windows(entry.document, self.target), dict[int, str]()
        for mark in self._decided(own).values():
            if mark.span and mark.labels and (words := windows.covered(mark.span)):
                roles = {words[0]: FIRST, words[-1]: LAST if len(words) > 1 else ONLY}
                tags |= {word: role + mark.labels[0] for word, role in roles.items()}
        order, units = max(mark.order for mark in own), self._units(entry.document, windows)
        return [example_of(entry, unit, filter(None, [tags.get(word)]), order) for word, unit in enumerate(units)]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        return [Passage.of(units)] if (units := self._units(document, Windows(document, self.target))) else []

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        """Return the span whose first and last word are likeliest together."""
        chances = defaultdict[str, Any](lambda: np.zeros((2, len(units))))
        for word, suggestion in enumerate(suggestions):
            for tag, score in (pair for pair in suggestion.ranked if pair[0] != NOTHING):
                chances[tag[1:]][:, word] += score * np.array([tag[0] != LAST, tag[0] != FIRST])
        found = [
            (
                float(first[start] * last[start:][:_MOST_WORDS].max()),
                start,
                start + int(last[start:][:_MOST_WORDS].argmax()),
                label,
            )
            for label, (first, last) in chances.items()
            for start in np.flatnonzero(first).tolist()
        ]
        score, start, end, label = max(found, default=(0.0, 0, 0, ""))
        if score < _LEAST_SCORE:
            return Outcome((), 0.5)
        # One question has one answer, so chances that add up to more than one are scaled down.
        score /= float(np.prod(np.maximum(chances[label].sum(1), 1)))
        tokens = units[0].mentions[0].window.tokens
        best = replace(suggestions[start], ranked=((label, score),), chosen=1, error=1 - score, base_labels=())
        return Outcome((Finding(units[start].key, best, (tokens[start][0], tokens[end][1])),), 1 - score)

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        return Tally(1, int(suggested == true), 1, 1, int(suggested != true))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        """The answer is given as its start and end, as its text, or as in SQuAD. Nothing says that there is none."""
        text, start = document.texts[self.target.fields[0]], 0
        if isinstance(decision, dict):
            texts, starts = (np.ravel(decision.get(key, [])).tolist() for key in ("text", "answer_start"))
            decision, start = next(iter(texts), None), next(iter(starts), 0)
        if decision and isinstance(decision, str):
            if (start := text.find(decision, start)) < 0:
                raise BadInputError(f"the answer {shorten(decision)!r} is not in the text")
            decision = start, start + len(decision)
        label = self.plain(self.labels[1].value) or USUAL_LABEL
        spans = [span_of(decision, document)] if decision is not None and len(decision) else []
        return [Mark(self.target.name, ()), *(Mark(self.target.name, (label,), span) for span in spans)]

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        if own := self._own(marks):
            answer = min((list(mark.span) for mark in own if mark.span), default=[])
            yield {"text": texts["text"], "question": texts["text2"], "answer": answer}

    def _units(self, document: Document, windows: Windows) -> list[Unit]:
        text, question = document.texts.get(self.target.fields[0], ""), as_shown(document, self.target.fields[1])
        words = [text[slice(*token)] for token in windows.tokens]
        whole = Window(digest(*(window.key for window in windows.windows)), text, windows.tokens, words)
        return [
            Unit(f"{whole.key}.{number}", (question,), span, (Mention(whole, number, number + 1),), words[number])
            for number, span in enumerate(windows.tokens)
        ]
