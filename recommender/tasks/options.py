"""A choice among the options that each document brings, such as the better of two responses, and their ranking.

The options are the parts of the target's first field, and the other fields are their context. Each option is a unit,
so one that has never been seen is judged by its meaning.
"""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from recommender.config import Settings
from recommender.domain.documents import PARAGRAPH_BREAK, Answer, Document, Entry, Label, Mark, Target, spans_of_parts
from recommender.domain.units import NOTHING, Example, Finding, Space, Suggestion, Unit, digest
from recommender.encoders.catalogue import Checkpoint, checkpoints_of
from recommender.encoders.loading import Encoders
from recommender.errors import BadInputError, shorten
from recommender.files.sheets import Column
from recommender.tasks.fields import as_shown, unread_in
from recommender.tasks.option_space import OptionSpace
from recommender.tasks.scoring import Tally
from recommender.tasks.shapes import LABEL, Shape
from recommender.tasks.task import Outcome, Passage, Sample, Task, example_of
from recommender.tasks.values import parts_of

CHOSEN = "chosen"
_MOST_RIVALS = 7
# Of a long list, only this many of the options that were not chosen are learnt.
_MOST_REJECTED = 16

_CONTEXT = Column("text", ("prompt", "text", "question", "query", "context", "instruction"), "--text")
_OPTIONS, _RANKING = Column("options", ("options", "choices", "candidates")), Column("ranking", ("ranking", "ranked"))
_PREFERRED = Column("chosen", ("chosen",)), Column("rejected", ("rejected",))


class _Listed(Task):
    job, can_wrap_base, prior_knowledge = "text", False, "how close the options are to the text"

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        return [replace(Passage.of(units), names=self._names(document))] if (units := self._units(document)) else []

    def checkpoints(self, encoder: str) -> Sequence[Checkpoint]:
        return checkpoints_of(encoder)

    def space(self, name: str, encoders: Encoders) -> Space:
        return OptionSpace(name, encoders.get(name))

    @abstractmethod
    def _labels_of(self, entry: Entry, units: Sequence[Unit]) -> Iterator[tuple[Unit, Sequence[str], Mark]]:
        """Yield each unit that an entry decides, with its labels and the mark that gives them."""

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        if entry is None or not self._own(entry.marks):
            return []
        decided = self._labels_of(entry, self._units(entry.document))
        return [example_of(entry, unit, labels, mark.order) for unit, labels, mark in decided]

    def _units(self, document: Document) -> list[Unit]:
        field, *others = self.target.fields
        text, context = document.texts.get(field, ""), " ; ".join(as_shown(document, one) for one in others)
        spans, seen, units = spans_of_parts(text), Counter[str](), []
        options = [" ".join(text[slice(*span)].split()) for span in spans]
        whole = Unit.of(context, *sorted(options), unread=unread_in(document))
        for span, option in zip(spans, options, strict=True):
            rivals = whole.texts[1:] if len(options) <= _MOST_RIVALS + 1 else ()
            rivals = (
                (*rivals[: rivals.index(option)], *rivals[rivals.index(option) + 1 :]) if option in rivals else rivals
            )
            seen[option] += 1
            key = digest(whole.key, option, str(seen[option]))
            units.append(Unit(key, (option, whole.texts[0], *rivals), span, form=option, shared=whole.key))
        return units

    def _names(self, document: Document) -> Sequence[str]:
        field = self.target.fields[0]
        return document.ids.get(field) or document.texts.get(field, "").split(PARAGRAPH_BREAK)

    def _numbers_of(self, decision: Any, document: Document) -> list[int]:
        """Return the places of some options, each given as its text or as its place."""
        names, numbers = self._names(document), []
        for part in parts_of(decision):
            if part not in names and not (isinstance(part, int) and 0 <= part < len(names)):
                raise BadInputError(f"{shorten(repr(part))} is none of the options")
            numbers.append(names.index(part) if part in names else part)
        return numbers


class Options(_Listed):
    """The labels of a mark are the names of the chosen options."""

    family = "option"
    shapes = (
        Shape(
            0,
            "option",
            (_OPTIONS, LABEL),
            itemgetter("label"),
            (_CONTEXT,),
            has_sets=True,
            options=itemgetter("options"),
        ),
        Shape(
            1,
            "option",
            _PREFERRED,
            itemgetter("chosen"),
            (_CONTEXT,),
            options=lambda row: [row["chosen"], row["rejected"]],
        ),
    )

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self.measure = "F1" if target.several else "accuracy"

    @property
    def labels(self) -> Sequence[Label]:
        return Label(NOTHING, NOTHING), Label(CHOSEN, CHOSEN)

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        chances = [dict(one.ranked).get(CHOSEN, 0) for one in suggestions]
        if not self.target.several:
            chances = [(chance + 1e-4) / (sum(chances) + 1e-4 * len(chances)) for chance in chances]
        order = sorted(range(len(units)), key=lambda number: -round(chances[number], 4))
        best, ranked = order[0], tuple((passage.names[number], chances[number]) for number in order)
        chosen = (
            max(sum(chance >= 0.5 for chance in chances), self.target.rules.is_required) if self.target.several else 1
        )
        risk = sum(min(chance, 1 - chance) for chance in chances) if self.target.several else 1 - chances[best]
        merged = replace(
            suggestions[best], ranked=ranked[: chosen + 4], chosen=chosen, error=min(risk, 1), base_labels=()
        )
        by_base = [
            (None, None, name)
            for name, one in zip(passage.names, suggestions, strict=False)
            if CHOSEN in one.base_labels
        ]
        return Outcome((Finding(units[best].key, merged),) if chosen else (), risk, tuple(by_base))

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        tally = super().tally(suggested, true)
        return tally if self.target.several else replace(tally, suggested=max(len(suggested), len(true)))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        if len(numbers := self._numbers_of(decision, document)) != 1 and not self.target.several:
            raise BadInputError(f"{shorten(repr(decision))} is not one option")
        return [Mark(self.target.name, tuple(self._names(document)[number] for number in numbers))]

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        for mark in self._own(marks):
            label = list(mark.labels) if self.target.several else next(iter(mark.labels), None)
            yield from [_context_of(texts) | {"options": texts["text"].split(PARAGRAPH_BREAK), "label": label}] * (
                label is not None
            )

    def _labels_of(self, entry: Entry, units: Sequence[Unit]) -> Iterator[tuple[Unit, Sequence[str], Mark]]:
        for mark in self._decided(entry.marks).values():
            chosen = [
                unit for unit, name in zip(units, self._names(entry.document), strict=False) if name in mark.labels
            ]
            # A choice that is no longer on offer says nothing about the others.
            if len(chosen) >= len(mark.labels) and (chosen or self.target.several):
                rejected = sorted((unit for unit in units if unit not in chosen), key=lambda unit: unit.key)
                yield from ((unit, [CHOSEN], mark) for unit in chosen)
                yield from ((unit, [], mark) for unit in rejected[:_MOST_REJECTED])


class Ranking(_Listed):
    """Each option has a mark, whose label is its rank from 1. Where there are buckets, their name stands before it."""

    family, measure, prior_knowledge = "ranking", "accuracy", "the order of the options"
    shapes = (Shape(0, "ranking", (_RANKING,), itemgetter("ranking"), (_CONTEXT,), options=itemgetter("ranking")),)

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        """Put each option in its likeliest bucket, and order those of a bucket by the rank to expect."""
        buckets = defaultdict[str, list[tuple[float, int]]](list)
        for number, suggestion in enumerate(suggestions):
            ranks = [(*bucket_and_rank(label), score) for label, score in suggestion.ranked]
            bucket = max(ranks, key=lambda one: sum(score for name, _, score in ranks if name == one[0]))[0]
            own = [(rank, score + 1e-6) for name, rank, score in ranks if name == bucket]
            buckets[bucket].append((sum(rank * score for rank, score in own) / sum(score for _, score in own), number))
        findings = []
        for bucket, members in buckets.items():
            for rank, (_, number) in enumerate(sorted(members), 1):
                label, suggestion = rank_label(bucket, rank), suggestions[number]
                score = dict(suggestion.ranked).get(label, 0.001)
                placed = replace(suggestion, ranked=((label, score),), chosen=1, error=1 - score, base_labels=())
                findings.append(Finding(units[number].key, placed, units[number].span))
        findings.sort(key=lambda one: one.span or ())
        by_base = [
            (u.span, None, label) for u, one in zip(units, suggestions, strict=True) for label in one.base_labels
        ]
        return Outcome(tuple(findings), sum(one.suggestion.error for one in findings), tuple(by_base))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        numbers, spans = self._numbers_of(decision, document), spans_of_parts(document.texts[self.target.fields[0]])
        if sorted(numbers) != [*range(len(spans))]:
            raise BadInputError(f"{shorten(repr(decision))} does not list each option once")
        return [Mark(self.target.name, (rank_label("", rank),), spans[n]) for rank, n in enumerate(numbers, 1)]

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        if placed := sorted((bucket_and_rank(m.labels[0]), m.span) for m in self._own(marks) if m.span and m.labels):
            row = _context_of(texts) | {"ranking": [texts["text"][slice(*span)] for _, span in placed]}
            buckets = [bucket for (bucket, _), _ in placed]
            yield row | ({"buckets": buckets} if any(buckets) else {})

    def _labels_of(self, entry: Entry, units: Sequence[Unit]) -> Iterator[tuple[Unit, Sequence[str], Mark]]:
        decided = self._decided(entry.marks)
        return ((unit, mark.labels, mark) for unit in units if (mark := decided.get((unit.span, None))) and mark.labels)


def rank_label(bucket: str, rank: int) -> str:
    return f"{bucket} {rank}".lstrip()


def bucket_and_rank(label: str) -> tuple[str, int]:
    bucket, _, rank = label.rpartition(" ")
    return bucket, int(rank)


def _context_of(texts: dict[str, str]) -> dict[str, Any]:
    return {"text": "\n".join(list(texts.values())[1:])}
