"""Between a learner's units and labels, and the items and guesses of a wrapped base."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from recommender.bases.protocol import REVERSED, Guess, Guesses, Item, Lesson
from recommender.domain.documents import PARAGRAPH_BREAK, Span
from recommender.domain.units import NOTHING, Example, Opinion, Unit, digest
from recommender.tasks.relations import BACKWARD, FORWARD
from recommender.tasks.spans import BEGIN, INSIDE, answers_in, tag, units_of
from recommender.tasks.task import Task

# A short name, such as PER, may stand for a longer one from this length on.
_SHORTEST_PREFIX = 3


class Items:
    """Converts between units and a base's items.

    `renamed` is the operator's map from the base's labels to the project's.
    """

    def __init__(self, task: Task, renamed: Mapping[str, str]) -> None:
        self._task, self._renamed = task, {_plain(label): name for label, name in renamed.items()}
        self.job = task.job
        self._is_tagging = self.job in ("span", "token")
        self._names = {label.value: label.name for label in task.target.labels or ()}

    def key(self, unit: Unit) -> str:
        """Return the key of a unit's item.

        The tokens of a window share one item, and differently spaced texts do not.
        """
        if self._is_tagging:
            return unit.group
        return digest(*unit.verbatim) if unit.verbatim else unit.key

    def item(self, unit: Unit) -> Item:
        if item := self._task.own_item(unit):
            return item
        if not unit.mentions:
            return Item(tuple(map(_with_line_breaks, unit.verbatim or unit.texts)))
        first, last = unit.mentions[0].window, unit.mentions[-1].window
        start, tokens = first.span[0], [*first.tokens, *(last.tokens if last is not first else ())]
        spans = () if self._is_tagging else tuple(mention.span for mention in unit.mentions)
        moved = [tuple((a - start, b - start) for a, b in some) for some in (spans, tokens)]
        return Item((_with_line_breaks(first.text[start : last.span[1]]),), moved[0], moved[1])

    def opinions(self, guesses: Guesses, spans: Sequence[Span], tokens: Sequence[Span]) -> list[Opinion | None]:
        """Return an opinion for each unit of the item with these spans and tokens, or a single one for all."""
        if guesses is None:
            return [None]
        kept = [guess for guess in guesses if self._renamed.get(_plain(guess.label)) != ""]
        graded = any(guess.score is not None for guess in guesses)
        if self._is_tagging:
            return [self._opinion(weights, graded) for weights in self._tags(tokens, kept)]
        weights: defaultdict[str, float] = defaultdict(float)
        for guess in kept:
            if label := self._label(spans, guess):
                weights[label] = max(weights[label], 1 if guess.score is None else guess.score)
        if self.job == "text" and not self._task.target.several and not weights:
            return [None]
        return [self._opinion(weights, graded)]

    def lesson(self, unit: Unit, decision_on: Callable[[str], Example | None]) -> Lesson | None:
        """Return what people decided on a unit's item. Return None unless they decided all of it."""
        item = self.item(unit)
        found = map(
            decision_on, (one.key for one in (units_of(unit.mentions[0].window) if self._is_tagging else [unit]))
        )
        labels = [example.labels for example in found if example]
        if len(labels) < (len(item.tokens) if self._is_tagging else 1):
            return None
        if self._is_tagging:
            return Lesson(item, tuple(Guess(label, span=span) for span, _, label in answers_in(item.tokens, labels)))
        chosen = [label for label in labels[0] if label != NOTHING]
        if self.job == "relation":
            return Lesson(item, tuple(Guess(one[1:], span=item.spans[one[0] == BACKWARD]) for one in chosen))
        return Lesson(item, tuple(map(Guess, chosen)))

    def matching_labels(self, label: str, values: Sequence[str]) -> list[int]:
        """Return the learner's labels with the same role and name. Failing that, those whose name begins like it."""
        if (own := self._task.plain(label)) is None:
            return [i for i, value in enumerate(values) if value == NOTHING]
        role, wanted, spellings = label.removesuffix(own), _plain(self._renamed.get(_plain(own), own)), {}
        for i, value in enumerate(values):
            if (plain := self._task.plain(value)) is not None and value.removesuffix(plain) == role:
                name = self._names.get(plain, plain)
                spellings[i] = {_plain(plain), _plain(name), _plain(name.rpartition(" / ")[2])}
        return [i for i, some in spellings.items() if wanted in some] or [
            i
            for i, some in spellings.items()
            if any(_abbreviates(wanted, one) or _abbreviates(one, wanted) for one in some)
        ]

    def _label(self, spans: Sequence[Span], guess: Guess) -> str:
        """Return the learner's label for a guess. A span that a base finds counts only if it overlaps the region."""
        if self.job == "relation":
            is_backward = guess.span == spans[1] or guess.label.startswith(REVERSED)
            return (
                (BACKWARD if is_backward else FORWARD) + guess.label.removeprefix(REVERSED) if guess.label else NOTHING
            )
        return NOTHING if spans and guess.span and not _overlap(guess.span, spans[0]) else guess.label

    def _tags(self, tokens: Sequence[Span], guesses: Sequence[Guess]) -> list[dict[str, float]]:
        tags: list[dict[str, float]] = [{} for _ in tokens]
        for guess in guesses:
            covered = [i for i, token in enumerate(tokens) if guess.span and _overlap(guess.span, token)]
            for token in covered:
                role = BEGIN if token == covered[0] or self.job == "token" else INSIDE
                tags[token][tag(role, guess.label)] = 1 if guess.score is None else guess.score
        return tags

    def _opinion(self, weights: Mapping[str, float], graded: bool) -> Opinion:
        total = sum(weights.values())
        if total > 1 and not self._task.target.several:
            return Opinion({label: weight / total for label, weight in weights.items()}, graded)
        # What a classifier leaves over belongs to its other labels, and what a tagger leaves over to no label.
        is_open = total < 1 and (self.job != "text" or not weights)
        return Opinion({**weights, NOTHING: 1 - total} if is_open else weights, graded)


def _with_line_breaks(text: str) -> str:
    return text.replace(PARAGRAPH_BREAK, "\n")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _abbreviates(short: str, long: str) -> bool:
    return len(short) >= _SHORTEST_PREFIX and long.startswith(short) and not long[len(short) :].isdecimal()


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
