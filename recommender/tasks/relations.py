"""Relations between spans. Each pair in reading order is a unit, whose labels carry their direction."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from operator import methodcaller
from typing import Any

from recommender.config import Settings
from recommender.domain.documents import Answer, Document, Entry, Label, Mark, Span, Target
from recommender.domain.units import NOTHING, Example, Finding, Mention, Space, Suggestion, Unit
from recommender.encoders.loading import Encoders
from recommender.files.sheets import Column
from recommender.tasks.reading import Reading, WarmUp, hull
from recommender.tasks.regions import by_window, key_of, mentions_of
from recommender.tasks.shapes import LABEL, SPANS, TOKENS, Shape
from recommender.tasks.task import Outcome, Passage, Place, Sample, Task, example_of
from recommender.tasks.values import RELATION_KEYS, by_keys, host_marks, label_of, span_record, triples_of
from recommender.tasks.windows import Windows
from recommender.tasks.word_spaces import PairSpace

FORWARD, BACKWARD = "→", "←"
# A span is paired with this many of those that follow it, so that the work grows with the length of a document.
_PARTNERS, _MOST_SCANNED = 12, 64
_MOST_TOKENS_ACROSS_WINDOWS = 30


_HEAD, _TAIL, _RELATIONS = (Column(name, (name,)) for name in ("head", "tail", "relations"))


class Relations(Task):
    job, family, ends = "relation", "relation", 2
    shapes = (
        Shape(1, "relation", (_HEAD, _TAIL, LABEL), lambda row: [(row["head"], row["tail"], row["label"])]),
        Shape(
            3,
            "relation",
            (_RELATIONS, SPANS, TOKENS),
            lambda row: by_keys(row["relations"], *RELATION_KEYS),
        ),
    )

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._warm_up = WarmUp()

    @property
    def labels(self) -> Sequence[Label]:
        directed = [way + label.value for label in super().labels for way in (FORWARD, BACKWARD)]
        return [Label(value, value) for value in (NOTHING, *directed)]

    @property
    def is_warming_up(self) -> bool:
        return bool(self._warm_up)

    def plain(self, label: str) -> str | None:
        return None if label == NOTHING else label[1:]

    def space(self, name: str, encoders: Encoders) -> Space:
        return PairSpace(name, encoders.words(name))

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        examples = self._examples(entry) if entry and self._own(entry.marks) else []
        self._warm_up.count(key, len(examples))
        return examples

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        windows = Windows(document, self.target)
        mentions, blanks = self._mentions(marks, windows), [mark for mark in self._own(marks) if not mark.labels]
        pairs = {*self._candidates(mentions, windows), *_pairs(blanks, mentions)}
        passages = by_window(_unit(first, second, mentions) for first, second in sorted(pairs))
        drawn = {(mark.span, mark.to) for mark in blanks}
        within = (tuple(way for unit in one.units() for way in _ways(unit) if way in drawn) for one in passages)
        return [replace(one, blanks=some) for one, some in zip(passages, within, strict=True)]

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        findings, by_base = [], list[Answer]()
        for unit, suggestion in zip(units, suggestions, strict=True):
            ways = zip((FORWARD, BACKWARD), _ways(unit), (unit.mentions, unit.mentions[::-1]), strict=True)
            for way, (span, to), (host, partner) in ways:
                by_base += [(span, to, label[1:]) for label in suggestion.base_labels if label.startswith(way)]
                if (span, to) in passage.blanks:
                    plain = self._fill(suggestion, way)
                elif suggestion.label == NOTHING or (self._warm_up and not suggestion.is_grounded):
                    continue
                else:
                    plain = self._plain_suggestion(suggestion, methodcaller("startswith", way))
                if plain and self._may_join(host, partner):
                    findings.append(Finding(unit.key, plain, span, to))
        return Outcome(tuple(findings), sum(suggestion.error for suggestion in suggestions), tuple(by_base))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        marks = [Mark(self.target.name, ())]
        for head, tail, label in triples_of(decision, *RELATION_KEYS):
            ends = host_marks([head, tail], document)
            marks += [*ends, Mark(self.target.name, (label_of(label),), ends[0].span, ends[1].span)]
        return marks

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        if own := self._own(marks):
            ends = [span_record(m.span, "+".join(m.labels)) for m in marks if m.span and m.target in self.target.hosts]
            relations = [{"head": m.span, "tail": m.to, "label": label} for m in own for label in self._current(m)]
            yield texts | {"spans": ends, "relations": relations}

    def _fill(self, suggestion: Suggestion, way: str) -> Suggestion | None:
        """Return the labels' probabilities, given that a relation leads this way and has one."""
        ranked = [(label, score) for label, score in suggestion.ranked if label.startswith(way) and label != way]
        shares = tuple((label, score / (sum(score for _, score in ranked) + 0.01)) for label, score in ranked)
        return self._plain_suggestion(replace(suggestion, ranked=shares, chosen=1))

    def _examples(self, entry: Entry) -> list[Example]:
        windows = Windows(entry.document, self.target)
        mentions, decided = self._mentions(entry.marks, windows), self._decided(entry.marks)
        reading, examples = Reading(self._own(entry.marks), windows), []
        pairs = {*self._candidates(mentions, windows), *_pairs(decided.values(), mentions)}
        for first, second in pairs.difference(_pairs(self._pending(decided.values()), mentions)):
            ways = [(FORWARD, decided.get((first, second))), (BACKWARD, decided.get((second, first)))]
            labels = [way + label for way, mark in ways if mark for label in mark.labels or ("",)]
            orders = [mark.order for _, mark in ways if mark]
            if order := max(orders) if orders else reading.order_at(hull(first, second)):
                unit = _unit(first, second, mentions)
                examples.append(example_of(entry, unit, labels, order, reading.presumption(unit)))
        return examples

    def _mentions(self, marks: Iterable[Mark], windows: Windows) -> dict[Span, Mention]:
        return mentions_of(marks, {*self.target.hosts, *self.target.partners}, windows)

    def _may_join(self, host: Mention, partner: Mention) -> bool:
        ends = (host, self.target.hosts), (partner, self.target.partners)
        return all(any(kind in targets for kind in mention.kind.split("\n")) for mention, targets in ends)

    def _candidates(self, mentions: dict[Span, Mention], windows: Windows) -> Iterator[tuple[Span, Span]]:
        def is_near(first: Span, second: Span) -> bool:
            if mentions[first].window is mentions[second].window:
                return True
            return self.target.crossing and len(windows.covered((first[1], second[0]))) <= _MOST_TOKENS_ACROSS_WINDOWS

        spans = list(mentions)
        for number, first in enumerate(spans):
            one, following = mentions[first], spans[number + 1 : number + 1 + _MOST_SCANNED]
            near = takewhile(partial(is_near, first), following)
            fitting = (
                span for span in near if self._may_join(one, mentions[span]) or self._may_join(mentions[span], one)
            )
            yield from ((first, second) for second in islice(fitting, _PARTNERS))


def _pairs(marks: Iterable[Mark], mentions: dict[Span, Mention]) -> Iterator[tuple[Span, Span]]:
    for mark in marks:
        if mark.span and mark.to and mark.span != mark.to and mark.span in mentions and mark.to in mentions:
            yield min(mark.span, mark.to), max(mark.span, mark.to)


def _ways(unit: Unit) -> list[Place]:
    return [(unit.span, unit.to), (unit.to, unit.span)]


def _unit(first: Span, second: Span, mentions: dict[Span, Mention]) -> Unit:
    pair = mentions[first], mentions[second]
    return Unit(key_of(*pair), (), first, pair, f"{pair[0].kind}\n\n{pair[1].kind}", second)
