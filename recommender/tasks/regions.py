"""Labels for spans that another target has marked, or suggests."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from recommender.domain.documents import Document, Entry, Mark, Span
from recommender.domain.units import Example, Mention, Space, Unit, digest
from recommender.encoders.loading import Encoders
from recommender.tasks.reading import Reading
from recommender.tasks.task import Passage, Sample, Task, example_of
from recommender.tasks.values import host_marks
from recommender.tasks.windows import Windows
from recommender.tasks.word_spaces import RegionSpace


class RegionClassification(Task):
    job, ends = "region", 1

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        if entry is None or not (own := self._own(entry.marks)):
            return []
        windows = Windows(entry.document, self.target)
        decided, reading, examples = self._decided(own), Reading(own, windows), []
        for span, mention in mentions_of(entry.marks, self.target.hosts, windows).items():
            mark = decided.get((span, None))
            if order := mark.order if mark else reading.order_at(span):
                examples.append(example_of(entry, _unit(span, mention), mark.labels if mark else (), order))
        return examples

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        mentions = mentions_of(marks, self.target.hosts, Windows(document, self.target))
        return by_window(_unit(span, mention) for span, mention in mentions.items())

    def space(self, name: str, encoders: Encoders) -> Space:
        return RegionSpace(name, encoders.words(name))

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        marks = super().marks_of(decision, document)
        return [*marks, *host_marks((mark.span for mark in marks if mark.span), document)]

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        if self.target.free_text != "always":
            return super().records_of(texts, marks)
        written = (mark for mark in self._own(marks) if mark.span and mark.labels)
        return (texts | {"target": mark.span, "substitutes": self._current(mark)} for mark in written)

    def adopt(self, document: Document, marks: Sequence[Mark], hosts: Sequence[Mark]) -> tuple[Document, list[Mark]]:
        # A file of labelled spans has no separate hosts, so each span is its own.
        return super().adopt(document, marks, hosts or [Mark("", (), mark.span) for mark in marks if mark.span])


def mentions_of(marks: Iterable[Mark], targets: Collection[str], windows: Windows) -> dict[Span, Mention]:
    """Return the spans that these targets mark, in reading order.

    A mention's kind lists the targets and their labels.
    """
    kinds: defaultdict[Span, set[str]] = defaultdict(set)
    for mark in marks:
        if mark.span and mark.target in targets:
            kinds[mark.span].update([mark.target, *mark.labels])
    mentions = {span: windows.mention(span, "\n".join(sorted(kinds[span]))) for span in sorted(kinds)}
    return {span: mention for span, mention in mentions.items() if mention}


def by_window(units: Iterable[Unit]) -> list[Passage]:
    return [Passage.of(list(some)) for _, some in groupby(units, lambda unit: unit.mentions[0].window.span)]


def key_of(*mentions: Mention) -> str:
    return digest(*(f"{one.window.key} {one.start} {one.end} {one.kind}" for one in mentions))


def _unit(span: Span, mention: Mention) -> Unit:
    return Unit(key_of(mention), (), span, (mention,), mention.text)
