"""What both platforms' messages become: documents, people's marks on them, targets, and our advice.

Offsets count Unicode code points and the end is exclusive.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from recommender.domain import limits
from recommender.errors import LimitError

FLAG = "Send to expert"
FLAG_NOTICE = f"{FLAG}: among the least certain."

# Joins the parts of a text that a platform keeps apart, such as paragraphs. No token or span crosses it. The name of a
# field that holds several values of a task's data is their names, joined in the same way.
PARAGRAPH_BREAK = "\u2029"

Span = tuple[int, int]
# One label at one place: its span, where a relation leads, and the label. Corrections are counted in these.
Answer = tuple[Span | None, Span | None, str]
# A label for a whole text, for each sentence, for spans that are yet to be found, for each token, for spans that
# exist already, or for pairs of those. The span that answers a question. A label for each part of a list, a choice
# among a document's own options, or their order.
Kind = Literal["text", "sentence", "span", "token", "region", "relation", "answer", "part", "option", "ranking"]
Granularity = Literal["", "word", "sentence", "paragraph"]


@dataclass(frozen=True, slots=True)
class Label:
    """A label on offer. `value` is what the platform stores; `name` and `description` are what annotators read."""

    value: str
    name: str
    description: str = ""

    @property
    def in_words(self) -> str:
        """The label as a phrase. Both `card_lost` and `CardLost` become two words."""
        name = re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", self.name)
        return f"{name}: {self.description}" if self.description else name


@dataclass(frozen=True, slots=True)
class Rules:
    """What the platform demands of an answer.

    `most` limits the uses of single labels, and under "" of all together. Spans cover whole stretches of the
    `granularity`. A number or date lies between `lowest` and `highest`, and a date has the strftime `format`.
    """

    is_required: bool = False
    most: dict[str, int] = field(default_factory=dict)
    granularity: Granularity = ""
    lowest: str = ""
    highest: str = ""
    format: str = ""


@dataclass(frozen=True, slots=True)
class Target:
    """One thing to suggest: a Label Studio control, or a feature of an INCEpTION layer.

    `fields` names the texts that it reads. `labels` is None where the platform lists none; the labels are then those
    that people have used. `renames` maps each label that was renamed or merged to its successor.

    `several` allows more than one label in one place, and `crossing` lets a span or relation cross sentences. With
    `by_character`, spans ignore the platform's tokens. `hosts` names the targets whose spans a region's label sits on
    or a relation starts from, and `partners` those that a relation may lead to. `free_text` tells whether people type
    their answers; a feature without a tagset may hold either texts or labels. A text that is `optional`
    stands beside other controls, and may be there for comments only. `typed` says that the text is a number or a date.

    The `context` fields are on show and not read: they only tell documents apart. The `listed` fields hold a list,
    whose parts are joined by paragraph breaks. With `is_open`, people may use labels that are not listed. With
    `needs_example`, nothing is suggested before the first annotation.
    """

    name: str
    kind: Kind
    fields: tuple[str, ...]
    labels: tuple[Label, ...] | None
    renames: dict[str, str] = field(default_factory=dict)
    several: bool = False
    crossing: bool = True
    by_character: bool = False
    hosts: tuple[str, ...] = ()
    partners: tuple[str, ...] = ()
    free_text: Literal["", "maybe", "always"] = ""
    optional: Literal["", "always shown", "sometimes shown"] = ""
    typed: Literal["", "number", "date"] = ""
    context: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    is_open: bool = False
    needs_example: bool = False
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        if self.labels and len(self.labels) > limits.LABELS:
            raise LimitError(f"{len(self.labels):,} labels are past the limit of {limits.LABELS:,}. List fewer.")

    def current(self, label: str) -> str:
        """Return the label that this one has become after every rename."""
        for _ in self.renames:
            label = self.renames.get(label, label)
        return label


@dataclass(frozen=True, slots=True)
class Document:
    """A Label Studio task or an INCEpTION document.

    `sentences` and `tokens` are the platform's own, where it has them, and lie in the document's only text.

    By field, `speakers` says who speaks each paragraph, `ids` what the platform calls each part of a list, and `markup`
    has the HTML that a text was read from. A document `is_partly_read` if it shows more, such as an image.
    """

    key: str
    texts: dict[str, str]
    sentences: tuple[Span, ...] = ()
    tokens: tuple[Span, ...] = ()
    speakers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ids: dict[str, tuple[str, ...]] = field(default_factory=dict)
    markup: dict[str, str] = field(default_factory=dict)
    is_partly_read: bool = False

    @property
    def length(self) -> int:
        return sum(map(len, self.texts.values()))

    @property
    def extent(self) -> Span:
        """From the start of the first sentence to the end of the last."""
        return (self.sentences[0][0], self.sentences[-1][1]) if self.sentences else (0, 0)


def joined(parts: Iterable[str]) -> str:
    """Return a list's parts as one text."""
    return PARAGRAPH_BREAK.join(part.replace(PARAGRAPH_BREAK, "\n") for part in parts)


def spans_of_parts(text: str) -> list[Span]:
    parts = text.split(PARAGRAPH_BREAK) if text else []
    starts = accumulate((len(part) + 1 for part in parts), initial=0)
    return [(start, start + len(part)) for start, part in zip(starts, parts, strict=False)]


@dataclass(frozen=True, slots=True)
class Mark:
    """A person's answer for a target, on a span or on the whole document. `labels` is empty until one is chosen.

    A relation leads from `span` to `to`. A mark with neither a span nor a label says that the document is finished:
    whatever it lacks is not there. `order` is the stamp and log position at which the mark first appeared. The log
    fills it in.
    """

    target: str
    labels: tuple[str, ...]
    span: Span | None = None
    to: Span | None = None
    order: tuple[int, int] = field(default=(0, 0), compare=False)


@dataclass(frozen=True, slots=True)
class Entry:
    """One person's marks on one document. A later entry with the same key replaces it.

    `stamp` is the platform's time of the last change in microseconds, or 0 where it gives none. `asker` is whoever
    has asked for an expert in it, and `seconds` the time that it took. The log keeps those two beside the entry.
    """

    key: str
    document: Document
    marks: tuple[Mark, ...]
    author: str = ""
    stamp: int = field(default=0, compare=False)
    asker: str | None = field(default=None, compare=False)
    seconds: float | None = field(default=None, compare=False)

    def without(self, target: str) -> Entry:
        """Return the document as it was before anyone labelled it for a target. Other targets' marks stay."""
        return Entry(self.document.key, self.document, tuple(mark for mark in self.marks if mark.target != target))


@dataclass(frozen=True, slots=True)
class Option:
    """A label on offer, with its calibrated probability and the reason for it. An empty label leaves a span blank."""

    label: str
    score: float
    explanation: str


@dataclass(frozen=True, slots=True)
class Advice:
    """A suggestion as a platform shows it, for a span, a relation or the whole document.

    `options` come best first. The first `chosen` of them are the answer, and the others alternatives.
    """

    span: Span | None
    options: tuple[Option, ...]
    error: float
    flagged: bool
    chosen: int = 1
    to: Span | None = None

    @classmethod
    def stating(cls, labels: Sequence[str], span: Span | None = None, to: Span | None = None) -> Advice:
        """Return advice that is certain, so that known labels can be written in the format of suggestions."""
        return cls(span, tuple(Option(label, 1.0, "") for label in labels), 0.0, False, len(labels), to)

    @property
    def label(self) -> str:
        return self.options[0].label

    @property
    def score(self) -> float:
        return self.options[0].score

    @property
    def explanation(self) -> str:
        return self.options[0].explanation

    @property
    def labels(self) -> list[str]:
        return [option.label for option in self.options[: self.chosen]]


@dataclass(frozen=True, slots=True)
class Reply:
    """The advice on one document for one target. `risk` is the number of corrections that it is expected to need.

    A document may be flagged although it has no advice, where something has probably been missed.
    """

    advice: tuple[Advice, ...] = ()
    risk: float = 0.0
    flagged: bool = False

    @property
    def answers(self) -> set[Answer]:
        return {(one.span, one.to, label) for one in self.advice for label in one.labels}


@dataclass(frozen=True)
class Triaged:
    """A document's replies, by target.

    If it awaits an expert, `notice` says who sent it and what to do, and `priority` gives its place in the queue.
    """

    replies: Mapping[str, Reply]
    notice: str | None = None
    priority: float = 0
    is_audit: bool = False
