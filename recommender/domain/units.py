"""What the learner works on, whatever the kind of task: units with a vector and a label."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, Self

from recommender.domain.arrays import Floats, Layout
from recommender.domain.documents import Answer, Label, Span

# The label of a unit that a person has read and left unmarked.
NOTHING = ""

Presumed = Literal["", "beside", "between"]


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True, slots=True)
class Window:
    """Tokens that a model reads together, such as a sentence. `tokens` lie in the document, whose text is `text`."""

    key: str
    text: str
    tokens: Sequence[Span]
    words: Sequence[str]

    @property
    def span(self) -> Span:
        return self.tokens[0][0], self.tokens[-1][1]


@dataclass(frozen=True, slots=True)
class Mention:
    """The tokens of a window from `start` to just before `end`. `kind` is what the span is already known to be."""

    window: Window
    start: int
    end: int
    kind: str = ""

    @property
    def span(self) -> Span:
        return self.window.tokens[self.start][0], self.window.tokens[self.end - 1][1]

    @property
    def text(self) -> str:
        return self.window.text[slice(*self.span)]


@dataclass(frozen=True, slots=True)
class Unit:
    """Something that takes a label. Units with the same `key` are exact repeats, wherever they stand.

    It is either whole `texts`, or one or two `mentions` in their context. Units with the same `form` differ in their
    context alone. A pair stands at `span` and `to`. `verbatim` holds the texts as the item has them, where `texts`
    differs from that in its spacing.
    """

    key: str
    texts: tuple[str, ...] = ()
    span: Span | None = None
    mentions: tuple[Mention, ...] = field(default=(), compare=False)
    form: str = ""
    to: Span | None = None
    verbatim: tuple[str, ...] = field(default=(), compare=False)
    # What the options of one document have in common.
    shared: str = ""

    @classmethod
    def of(cls, *texts: str, span: Span | None = None, unread: str = "") -> Self:
        """Return a unit whose identity ignores spacing and Unicode composition, which annotators cannot see.

        `unread` stands for whatever else is on show.
        """
        clean = tuple(" ".join(unicodedata.normalize("NFC", text).split()) for text in texts)
        key = digest(*clean, *filter(None, [unread]))
        return cls(key, clean, span, form=key, verbatim=() if texts == clean else texts)

    @property
    def group(self) -> str:
        """Units of one group are decided together, so none may vouch for another."""
        return self.mentions[0].window.key if self.mentions else self.shared or self.key

    @property
    def context(self) -> str:
        """The text that an encoder reads for this unit."""
        return " ".join(self.mentions[0].window.words if self.mentions else self.texts)


def portions(units: Iterable[Unit], *, most: int = 64) -> Iterator[list[Unit]]:
    """Yield the units in lists that are each quick to encode, so that a deadline can be checked in between.

    Each holds up to `most` short texts, or work of about that size. No run of one group's units is split.
    """
    portion: list[Unit] = []
    work = 0.0
    for unit in units:
        if not portion or unit.group != portion[-1].group:
            if work >= most:
                yield portion
                portion, work = [], 0
            work += max(1, len(unit.context) / (50 if unit.mentions else 250))
        portion.append(unit)
    if portion:
        yield portion


@dataclass(frozen=True, slots=True)
class Example:
    """A human decision on a unit. Of two on one unit, the higher `authority` is in force, and then the higher `order`.

    `labels` is sorted, and never empty. An expert has an authority of 1, and half-done curation one of -1.
    `author` is empty unless the decision is an annotator's whose reliability may be judged. Unmarked text in an
    unfinished document is only `presumed` to have been read, because it lies beside a mark or between two.
    """

    unit: Unit
    labels: tuple[str, ...]
    entry: str
    document: str
    order: tuple[int, int]
    authority: int = 0
    author: str = ""
    presumed: Presumed = ""


@dataclass(frozen=True, slots=True)
class Opinion:
    """What a wrapped base says of a unit, under labels of its own. `graded` is false where it gave no score."""

    weights: Mapping[str, float]
    graded: bool = True


class WrappedBase(Protocol):
    """A wrapped base, as a learner sees it. Nothing here waits for the base."""

    def opinions(self, units: Sequence[Unit]) -> list[Opinion | None]:
        """Return what the base has said of each unit. For a decided one, that is its answer from before."""

    def matching_labels(self, label: str, values: tuple[str, ...]) -> list[int]:
        """Return which of the learner's labels one of the base's stands for, going by names and the operator's map."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Units with their vectors, one row each."""

    units: Sequence[Unit]
    vectors: Floats

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: slice) -> Batch:
        return Batch(self.units[rows], self.vectors[rows])


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels on offer, in the order of every label axis.

    `vectors` holds those of their names, or no row where units are nothing like names. With `several`, a unit may have
    any number of labels, and each has a probability of its own.
    """

    values: tuple[str, ...]
    vectors: Floats
    several: bool = False

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """The learner's answer for a unit.

    `ranked` holds the likeliest labels with their probabilities, best first, and the first `chosen` of them are the
    answer. `neighbours` holds the unit key and labels of the decisions to cite, nearest first. `base_weight` is the
    gate's λ. `familiar` tells whether a near decision is on a unit of the same form, and `unanswered` whether a wrapped
    base failed to give its opinion. `fault` says what a suggested text is known to get wrong. `sentence` is
    the one that decides a long text, and `keyword` one of the team's that speaks for the answer.
    """

    ranked: tuple[tuple[str, float], ...]
    chosen: int
    error: float
    neighbours: tuple[tuple[str, tuple[str, ...]], ...]
    base_labels: tuple[str, ...]
    base_weight: float
    familiar: bool = False
    unanswered: bool = False
    fault: str = ""
    sentence: str = ""
    keyword: str = ""

    @property
    def is_grounded(self) -> bool:
        """Whether it rests on a decision on the same form, on a keyword, or on the base alone."""
        return self.familiar or bool(self.keyword) or self.base_weight == 1

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(label for label, _ in self.ranked[: self.chosen])

    @property
    def label(self) -> str:
        return self.ranked[0][0]

    @property
    def score(self) -> float:
        return self.ranked[0][1]


@dataclass(frozen=True, slots=True)
class Finding:
    """A suggestion under the target's own labels, at its place in a document.

    `unit` is the key of the unit whose neighbours it cites. A span that `continues` is the rest of one in the window
    before.
    """

    unit: str
    suggestion: Suggestion
    span: Span | None = None
    to: Span | None = None
    flagged: bool = False
    continues: bool = False

    @property
    def answers(self) -> list[Answer]:
        return [(self.span, self.to, label) for label in self.suggestion.labels]


class Space(Protocol):
    """Turns one kind of unit into vectors with one encoder."""

    @property
    def name(self) -> str:
        """Identifies the encoder. What was fitted in one space is useless in another."""

    @property
    def layout(self) -> Layout: ...

    def vectors(self, units: Sequence[Unit]) -> Floats: ...

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        """Return one row per label, or none if a name tells nothing about a unit."""


@dataclass(frozen=True)
class StrongEncoder:
    """The encoder of a strong model. `space` loads it, and first fetches it if need be.

    A request goes on without it unless it `is_ready`, and a fit unless it `is_prepared`. Its top `adapted_layers` are
    fine-tuned.
    """

    name: str
    title: str
    adapted_layers: int
    space: Callable[[], Space]
    is_ready: Callable[[], bool]
    is_prepared: Callable[[], bool]


@dataclass(frozen=True)
class Gain:
    """What a strong model earns on `judged` units that it had not learnt: the errors without it and with it.

    `version` changes with the model. It `answers` beside the light model unless that has proved just as good alone.
    """

    encoder: str
    version: str
    learnt: int
    judged: int
    errors_without: int
    errors_with: int
    answers: bool


class Spaces(Protocol):
    """The spaces that a learner may use."""

    def suited_to(self, units: Sequence[Unit]) -> Space: ...

    def named(self, name: str) -> Space | None:
        """Return the space with a name, or None if this release or these settings do not offer it."""

    def strong_for(self, space: Space) -> StrongEncoder | None:
        """Return the encoder of the strong model that goes with a space, if there is one."""
