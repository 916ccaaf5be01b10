"""The contract of a base: it must predict, may give probabilities, and may learn.

Offsets count code points in `Item.text`, and the end is exclusive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from recommender.domain.documents import Label, Span
from recommender.errors import BaseError, UnsupportedError, shorten

Job = Literal["text", "span", "token", "region", "relation", "writing"]

# Starts a label to say that a relation leads from the second span to the first.
REVERSED = "←"


@dataclass(frozen=True, slots=True)
class Brief:
    """What a base is asked to do.

    | `job` | An item is | A guess has |
    |---|---|---|
    | `text` | One text or several | A label |
    | `span`, `token` | A sentence or so, with its tokens | A label and a span |
    | `region` | The same, with one of `spans` | A label |
    | `relation` | The same, with two of `spans` | A label, and as its span the end that it leads from |
    | `writing` | Data to describe, or a text with the word to replace in `spans` | The text, as its label |

    `labels` are the project's, as far as they are known, and `several` allows more than one in one place. `key` tells
    apart the learners that share a base. `platform`, `project` and `annotator` say where the request came from.
    """

    job: Job
    labels: tuple[Label, ...]
    several: bool = False
    key: str = ""
    platform: str = ""
    project: str = ""
    annotator: str = ""

    @property
    def wants_spans(self) -> bool:
        """Whether the base is to find places in the text, and not only to label what it is given."""
        return self.job in ("span", "token")

    def require(self, *jobs: Job) -> None:
        """Refuse any other job. The memory then works alone, and explanations say why."""
        if self.job not in jobs:
            raise UnsupportedError(f"serves {' and '.join(jobs)} tasks, and this is a {self.job} task")


@dataclass(frozen=True, slots=True)
class Guess:
    """A label in the base's own terms. `score` is its probability, if the base has one."""

    label: str
    score: float | None = None
    span: Span | None = None


# A base's answer for one item. No guess means that there is nothing to mark, and None that it has no opinion.
Guesses = Sequence[Guess] | None


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that a base is asked about.

    `examples` holds the nearest human decisions, for a base whose settings ask for some.
    """

    texts: tuple[str, ...]
    spans: tuple[Span, ...] = ()
    tokens: tuple[Span, ...] = ()
    examples: tuple[Lesson, ...] = field(default=(), compare=False)

    @property
    def text(self) -> str:
        return " ; ".join(self.texts)

    @property
    def marked(self) -> str:
        """The text with its spans in brackets, so that a model of whole texts can tell them apart."""
        text, edges = self.text, [edge for start, end in self.spans for edge in ((start, "["), (end, "]"))]
        for offset, bracket in sorted(edges, reverse=True):
            text = text[:offset] + bracket + text[offset:]
        return text


@dataclass(frozen=True, slots=True)
class Lesson:
    """An item with all that people marked on it, under the project's labels."""

    item: Item
    answer: tuple[Guess, ...]

    @property
    def classes(self) -> list[str]:
        """The answer for a model of whole texts: "" for nothing, and `REVERSED` before a relation that leads back."""
        backward = self.item.spans[1:]
        return [REVERSED + guess.label if guess.span in backward else guess.label for guess in self.answer] or [""]


class Base(Protocol):
    def predict(self, items: Sequence[Item], brief: Brief) -> Sequence[Guesses]:
        """Return one answer per item, in order."""


@runtime_checkable
class LearningBase(Base, Protocol):
    def learn(self, lessons: Sequence[Lesson], brief: Brief) -> Base:
        """Return the base to ask for this `brief.key` from now on.

        It runs in the background, while `predict` may be called.

        `lessons` holds every decision in force, oldest first, so one that is gone has been withdrawn. Other projects
        share `self`, which must therefore stay as it is.
        """


def checked(answers: object, items: Sequence[Item]) -> list[tuple[Guess, ...] | None]:
    """Return a base's answers in plain types. Raise BaseError if they break the contract."""
    if not isinstance(answers, list | tuple) or len(answers) != len(items):
        raise BaseError(f"did not give one answer for each of {len(items)} items")
    try:
        return [
            None if answer is None else tuple(_plain(guess, item) for guess in answer)
            for answer, item in zip(answers, items, strict=True)
        ]
    except (AttributeError, TypeError, ValueError) as error:
        raise BaseError(f"gave an answer that is no list of guesses ({shorten(str(error))})") from error


def _plain(guess: Guess, item: Item) -> Guess:
    score, span = None if guess.score is None else float(guess.score), None
    if score is not None and not 0 <= score <= 1.001:
        raise BaseError(f"gave the score {score}, which is no probability")
    if guess.span is not None:
        start, end = span = int(guess.span[0]), int(guess.span[1])
        if not 0 <= start < end <= len(item.text):
            raise BaseError(f"gave a span from {start} to {end}, which is outside the text")
    return Guess(str(guess.label), score and min(score, 1.0), span)
