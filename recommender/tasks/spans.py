"""Spans and token tags. Each token is a unit, whose labels say which spans begin at it or go on through it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from recommender.config import Settings
from recommender.domain.documents import Answer, Document, Entry, Label, Mark, Span, Target
from recommender.domain.units import NOTHING, Example, Finding, Mention, Space, Suggestion, Unit, Window
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.loading import Encoders
from recommender.tasks.decoding import span_probabilities
from recommender.tasks.reading import Reading, SumByEntry, WarmUp
from recommender.tasks.shapes import SPANS, TOKENS, Shape
from recommender.tasks.task import Outcome, Passage, Place, Sample, Task, example_of
from recommender.tasks.usual_spans import samples_for
from recommender.tasks.windows import Windows
from recommender.tasks.word_spaces import TokenSpace

if TYPE_CHECKING:
    from recommender.learning.heads import Head

BEGIN, INSIDE = "B", "I"
# Under one half, because a wrong span is put right more quickly than a missed one is found and marked.
_LEAST_SPAN = 0.4
# People are taken to tag every word if a span begins at this share of them.
_TAGGED_SHARE = 0.75
_UNRANKED = 1e-4
_CONTINUING = 0.1

# A token range's probability by label.
Candidates = dict[tuple[int, int], dict[str, float]]


def tag(role: str, label: str, depth: int = 0) -> str:
    """Return a token's tag. `depth` tells apart spans of one label that lie inside each other."""
    return f"{role}{depth}:{label}"


def answers_in(tokens: Sequence[Span], tags: Sequence[Sequence[str]]) -> list[Answer]:
    """Return the spans that tokens' tags spell. A span that nothing has begun begins where it is first seen."""
    spans: list[tuple[int, int, str]] = []
    running: dict[str, int] = {}
    for (start, end), some in zip(tokens, tags, strict=True):
        before, running = running, {}
        for role, chain in ((one[0], one[1:]) for one in some if one != NOTHING):
            number = running[chain] = before.get(chain, len(spans)) if role == INSIDE else len(spans)
            first = spans[number][0] if number < len(spans) else start
            spans[number : number + 1] = [(first, end, chain.partition(":")[2])]
    return [((start, end), None, label) for start, end, label in spans]


class Spans(Task):
    is_exclusive, reads = True, "word"
    shapes = (Shape(4, "span", (SPANS, TOKENS), itemgetter("spans")),)

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self.job = "token" if target.kind == "token" else "span"
        self._warm_up, self.are_marks_rare = WarmUp(), target.kind != "token"
        # By how much the spans outnumber those that tagging takes.
        self._density = SumByEntry()
        self._labelled = SumByEntry()
        # Where people's marks begin or end inside a word, by word. No offsets stand for a word that was marked whole.
        self._cuts: defaultdict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
        self._cuts_by_entry: dict[str, dict[str, tuple[int, ...]]] = {}

    @property
    def labels(self) -> Sequence[Label]:
        roles = (BEGIN,) if self.target.kind == "token" else (BEGIN, INSIDE)
        tags = [tag(role, label.value) for label in super().labels for role in roles]
        return [Label(value, value) for value in (NOTHING, *tags)]

    @property
    def is_warming_up(self) -> bool:
        return bool(self._warm_up) and not (self.learns_samples and self._has_samples)

    @property
    def tags_every_word(self) -> bool:
        return self.target.kind == "token" or self._density.total > 0

    @cached_property
    def _has_samples(self) -> bool:
        return bool(self.samples([label.value for label in self.labels]))

    def plain(self, label: str) -> str | None:
        return None if label == NOTHING else label.partition(":")[2]

    def new_head(self) -> Head:
        from recommender.learning.heads import Committee

        return Committee()

    def space(self, name: str, encoders: Encoders) -> Space:
        return TokenSpace(name, encoders.words(name))

    def strong_space(self, checkpoint: Checkpoint, encoders: Encoders) -> Space:
        return TokenSpace("strong", encoders.words_of((checkpoint,)))

    def keywords_for(self, unit: Unit) -> Iterable[tuple[str, str]]:
        window = unit.mentions[0].window
        start, end = (edge - window.span[0] for edge in unit.mentions[0].span)
        return [
            (keyword, tag(BEGIN if start <= span[0] or self.job == "token" else INSIDE, label))
            for keyword, label, span in self.hints.keywords_in(window.text[slice(*window.span)])
            if span[0] < end and start < span[1]
        ]

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        self._warm_up.count(key, 0)
        self._density.count(key, 0)
        self._labelled.count(key, 0)
        for word, offsets in self._cuts_by_entry.pop(key, {}).items():
            self._cuts[word][offsets] -= 1
        if entry is None or not self._own(entry.marks):
            return []
        marks = list(self._decided(entry.marks).values())
        cuts = self._cuts_by_entry[key] = self._cuts_in(entry.document, marks)
        for word, offsets in cuts.items():
            self._cuts[word][offsets] += 1
        windows = Windows(entry.document, self.target, lambda word: cuts.get(word, ()))
        reading, tagged = Reading(self._own(entry.marks), windows), self._tags(marks, windows)

        pending = self._tags(self._pending(marks), windows)
        examples, contrasts = [], 0
        for window, first in zip(windows.windows, windows.firsts, strict=False):
            for token, span in enumerate(window.tokens):
                tags, order = tagged.get(first + token) or ([], reading.order_at(span))
                if order is not None and first + token not in pending:
                    unit = _unit(window, token)
                    examples.append(example_of(entry, unit, tags, order, reading.presumption(unit)))
                    contrasts += not tags or (first + token - 1 in tagged and tags[0].startswith(BEGIN))
        self._warm_up.count(key, contrasts)
        begun = sum(tags[0].startswith(BEGIN) for tags, _ in tagged.values())
        self._labelled.count(key, sum(bool(mark.labels) for mark in marks))
        self._density.count(key, begun - _TAGGED_SHARE * len(windows.tokens))
        return examples

    def samples(self, values: Sequence[str]) -> Sequence[Example]:
        if self.target.kind != "span" or self.settings.follows_paper or not self.learns_samples:
            return ()
        listed, offered, examples = {label.value: label for label in self.target.labels or ()}, set(values), []
        names = dict.fromkeys(filter(None, map(self.plain, values)))
        for text, spans in samples_for([listed.get(name) or Label(name, name) for name in names]):
            entry = Entry("", Document("", {self.target.fields[0]: text}, ((0, len(text)),)), ())
            windows = Windows(entry.document, self.target)
            tagged = self._tags([Mark("", (label or "",), span) for span, label in spans], windows)
            for token, unit in enumerate(units_of(windows.windows[0])):
                examples.append(example_of(entry, unit, tagged[token][0] if token in tagged else (), (0, 0)))
        return [one for one in examples if offered.issuperset(one.labels) and self.plain(one.labels[0]) != ""]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        own = list(self._decided(marks).values())
        cuts = self._cuts_in(document, own)
        windows = Windows(document, self.target, lambda word: cuts.get(word) or self._usual_cuts(word))
        blanks: defaultdict[int, list[Place]] = defaultdict(list)
        for mark in own:
            if mark.span and not mark.labels and (tokens := windows.covered(mark.span)):
                blanks[windows.window_at(tokens.start)].append((mark.span, None))
        return [
            Passage(
                f"{window.key}{hash(tuple(window.tokens))}",
                window.span[0],
                window.words,
                partial(units_of, window),
                tuple(blanks[number]),
            )
            for number, window in enumerate(windows.windows)
        ]

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        tokens = units[0].mentions[0].window.tokens
        tags = [
            dict(one.ranked) if one.is_grounded or not self.is_warming_up else {NOTHING: 1.0} for one in suggestions
        ]
        candidates = self._candidates(tags, several)
        findings, unmarked = [], set(range(len(units)))
        for (start, end), scores, chosen in _select(candidates, several):
            span = tokens[start][0], tokens[end - 1][1]
            runs_in = self.target.crossing and suggestions[start].label.startswith(INSIDE)
            if (span, None) not in passage.blanks:
                merged = self._merge(suggestions[start:end], scores, chosen)
                findings.append(Finding(units[start].key, merged, span, continues=start == 0 and runs_in))
            unmarked.difference_update(range(start, end))
        # With nothing to go by, the label for an annotation that awaits one would be the toss of a coin.
        has_ground = self._labelled.total or not self.learns_samples or self._has_samples
        for span in (span for span, _ in passage.blanks if span and has_ground):
            covered = [i for i, (start, end) in enumerate(tokens) if start < span[1] and end > span[0]]
            if scores := self._label_shares(suggestions[covered[0] : covered[-1] + 1]):
                merged = self._merge(suggestions[covered[0] : covered[-1] + 1], scores, 1)
                findings.append(Finding(units[covered[0]].key, replace(merged, error=1 - merged.score), span))
        risk = sum(one.suggestion.error for one in findings) + sum(suggestions[token].error for token in unmarked)
        by_base = answers_in(tokens, [one.base_labels for one in suggestions])
        return Outcome(tuple(sorted(findings, key=lambda one: one.span or ())), risk, tuple(by_base))

    def _tags(self, marks: Iterable[Mark], windows: Windows) -> dict[int, tuple[list[str], tuple[int, int]]]:
        """Return the tags of each marked token, and the order of the latest mark on it."""
        tagged: dict[int, tuple[list[str], tuple[int, int]]] = {}
        placed = [(tokens, mark) for mark in marks if mark.span and (tokens := windows.covered(mark.span))]
        busy_until: defaultdict[str, list[int]] = defaultdict(list)
        for tokens, mark in sorted(placed, key=lambda one: (one[0].start, -len(one[0]))):
            for label in mark.labels or ("",):
                depths = busy_until[label]
                depth = next((i for i, end in enumerate(depths) if end <= tokens.start), len(depths))
                depths[depth : depth + 1] = [tokens.stop]
                for token in tokens:
                    tags, order = tagged.get(token, ([], mark.order))
                    role = BEGIN if token == tokens.start or self.target.kind == "token" else INSIDE
                    tagged[token] = [*tags, tag(role, label, depth)], max(order, mark.order)
        return tagged

    def _cuts_in(self, document: Document, marks: Sequence[Mark]) -> dict[str, tuple[int, ...]]:
        edges = sorted({edge for mark in marks for edge in mark.span or ()})
        if document.tokens or not edges:
            return {}
        windows, text = Windows(document, self.target), document.texts.get(self.target.fields[0], "")
        cuts: dict[str, tuple[int, ...]] = {}
        for edge in edges:
            for start, end in (windows.tokens[token] for token in windows.covered((edge - 1, edge + 1))):
                inner = {edge - start} - {0, end - start}
                cuts[text[start:end]] = tuple(sorted(inner.union(cuts.get(text[start:end], ()))))
        return cuts

    def _usual_cuts(self, word: str) -> tuple[int, ...]:
        """Return where people usually split a word, so that one slip of the mouse does not split it for good."""
        counts = dict(self._cuts.get(word, ()))
        return max([(), *counts], key=lambda offsets: counts.get(offsets, 0))

    def _candidates(self, tags: Sequence[dict[str, float]], several: bool) -> Candidates:
        # A tag without its role names a chain of spans. Without nesting, all chains compete for the same tokens.
        chains = sorted({label[1:] for some in tags for label, score in some.items() if label and score > 0.02})
        begin, inside = (
            np.array([[some.get(role + chain, _UNRANKED) for chain in chains] for some in tags])
            for role in (BEGIN, INSIDE)
        )
        inside *= self.target.kind != "token"
        candidates: Candidates = defaultdict(dict)
        tracks = [[i] for i in range(len(chains))] if several else [list(range(len(chains)))]
        for columns in filter(None, tracks):
            track = begin[:, columns], inside[:, columns]
            outside = np.maximum(1 - track[0].sum(1) - track[1].sum(1), _UNRANKED)
            for start, end, scores in span_probabilities(
                outside, *track, continuing=_CONTINUING * self.target.crossing
            ):
                for column, score in zip(columns, scores.tolist(), strict=True):
                    label = chains[column].partition(":")[2]
                    candidates[start, end][label] = max(score, candidates[start, end].get(label, 0))
        return candidates

    def _label_shares(self, suggestions: Sequence[Suggestion]) -> dict[str, float]:
        """Return each label's probability, given that these tokens are a span and that it has one."""
        totals: defaultdict[str, float] = defaultdict(float)
        for suggestion in suggestions:
            for label, score in suggestion.ranked:
                if plain := self.plain(label):
                    totals[plain] += score
        return {label: total / (sum(totals.values()) + 0.01) for label, total in totals.items()}

    def _merge(self, suggestions: Sequence[Suggestion], scores: dict[str, float], chosen: int) -> Suggestion:
        """Return one suggestion for a span. It cites the neighbours of its first token."""
        ranked = tuple(sorted(scores.items(), key=lambda item: -item[1]))
        error = max(1 - ranked[0][1], *(one.error for one in suggestions))
        return replace(suggestions[0], ranked=ranked, chosen=chosen, error=error, base_labels=())


def _select(candidates: Candidates, several: bool) -> Iterator[tuple[tuple[int, int], dict[str, float], int]]:
    """Yield the ranges to suggest, each with its scores and the number of its labels to choose."""
    taken: set[tuple[int, str]] = set()
    for (start, end), scores in sorted(candidates.items(), key=lambda item: -sum(item[1].values())):
        if several:
            edges = {(edge, label) for label, score in scores.items() if score >= _LEAST_SPAN for edge in (start, -end)}
            chosen = len(edges) // 2
        else:
            edges, chosen = {(token, "") for token in range(start, end)}, int(sum(scores.values()) >= _LEAST_SPAN)
        if chosen and taken.isdisjoint(edges):
            taken |= edges
            yield (start, end), scores, chosen


def units_of(window: Window) -> list[Unit]:
    return [_unit(window, token) for token in range(len(window.tokens))]


def _unit(window: Window, token: int) -> Unit:
    mention = Mention(window, token, token + 1)
    return Unit(f"{window.key}.{token}", (), window.tokens[token], (mention,), window.words[token])
