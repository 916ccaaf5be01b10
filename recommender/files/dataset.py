"""What every format is read into, and how plain values become documents and marks."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from recommender.documents import Document, Entry, Kind, Label, Mark, Span, Target
from recommender.errors import BadInputError, shorten
from recommender.platforms.parsing import checked_length

# The names of a plain data set's target, and of the spans that its regions or relations rest on.
ANSWER, HOST = "label", "spans"


@dataclass(frozen=True)
class Options:
    """How to read a file. `texts` and `label` name columns or keys; `label` also a control or a feature."""

    texts: tuple[str, ...] = ()
    label: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Dataset:
    target: Target
    entries: list[Entry]

    def with_labels(self) -> Dataset:
        """Lists the labels that occur. Those that differ only as typing does become the commonest spelling."""
        if self.target.free_text:
            return self
        counts = Counter(label for one in self.entries for mark in self.own(one) for label in mark.labels)
        usual = {_folded(label): label for label, _ in reversed(counts.most_common())}

        def respelt(mark: Mark) -> Mark:
            if mark.target != self.target.name:
                return mark
            return replace(mark, labels=tuple(dict.fromkeys(usual[_folded(label)] for label in mark.labels)))

        entries = self.entries
        if len(usual) < len(counts):
            entries = [replace(one, marks=tuple(map(respelt, one.marks))) for one in entries]
        return Dataset(replace(self.target, labels=tuple(Label(v, v) for v in sorted(usual.values()))), entries)

    def own(self, entry: Entry) -> Iterator[Mark]:
        return (mark for mark in entry.marks if mark.target == self.target.name)


def field_names(count: int) -> tuple[str, ...]:
    """The names of an item's texts. There is always a first."""
    return "text", *(f"text{number}" for number in range(2, count + 1))


def target_of(
    kind: Kind, labels: tuple[Label, ...] | None = None, *, texts: int = 1, several: bool = False, writing: bool = False
) -> Target:
    hosts = (HOST,) if kind in ("region", "relation") else ()
    return Target(
        ANSWER,
        kind,
        field_names(texts),
        labels,
        several=several,
        hosts=hosts,
        partners=hosts if kind == "relation" else (),
        free_text="always" if writing else "",
    )


def document_of(key: str, text: Any, target: Target, tokens: Iterable[Any] = ()) -> Document:
    texts = list(text) if isinstance(text, list | tuple) or getattr(text, "ndim", 0) == 1 else [text]
    if len(texts) != len(target.fields) or not all(isinstance(one, str) for one in texts):
        wanted = "a text" if len(target.fields) == 1 else "the texts of one item"
        raise BadInputError(f"{shorten(repr(text))} is not {wanted}")
    checked_length("".join(texts), "A text")
    document = Document(key, dict(zip(target.fields, texts, strict=True)))
    return replace(document, tokens=tuple(sorted(_span(token, document) for token in tokens)))


def host_marks(spans: Iterable[Any], document: Document) -> list[Mark]:
    return [Mark(HOST, (), _span(span, document)) for span in spans]


def marks_of(decision: Any, document: Document, target: Target) -> list[Mark]:
    """A complete decision: a label, labels, spans as (start, end, label), or relations as (span, span, label)."""
    parts = [decision] if isinstance(decision, str) or not isinstance(decision, Iterable) else list(decision)
    if target.kind == "text":
        if len(parts) != 1 and not (target.several or target.free_text):
            raise BadInputError(f"{shorten(repr(decision))} is not one label")
        return [Mark(target.name, tuple(map(label_of, parts)))]
    marks = [Mark(target.name, ())]
    for part in parts:
        match _in_order(part) if isinstance(part, dict) else part:
            case (first, second, label) if target.kind == "relation":
                ends = host_marks([first, second], document)
                marks += [*ends, Mark(target.name, (label_of(label),), ends[0].span, ends[1].span)]
            case (start, end, label):
                labels = label if isinstance(label, list) and target.free_text else [label]
                marks.append(Mark(target.name, tuple(map(label_of, labels)), _span((start, end), document)))
                if target.kind == "region":
                    marks += host_marks([(start, end)], document)
            case _:
                raise BadInputError(f"{shorten(repr(part))} does not give a place and a label")
    return marks


def _in_order(part: dict[str, Any]) -> list[Any]:
    """A span's or relation's values by their keys' names if those are the usual ones, and else as they come."""
    named = (keys for keys in (("start", "end", "label"), ("head", "tail", "label")) if part.keys() >= set(keys))
    return [part[key] for key in next(named, part)]


def label_of(value: Any) -> str:
    """JSON's 1, 1.0 and "1" are one label."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, list | dict | tuple) or value != value or not str(value).strip():
        raise BadInputError(f"{shorten(repr(value))} is no label")
    return " ".join(str(value).split())


def choose_target(choices: Sequence[str], wanted: str | None, name: str) -> str:
    """The one control or LAYER/FEATURE of the file `name` that is wanted. A layer may stand for its only feature."""
    if not choices:
        raise BadInputError(f"{name} holds no label.")
    matches = choices
    if wanted is not None:
        matches = [one for one in choices if wanted.casefold() in (one.casefold(), one.partition("/")[0].casefold())]
    if len(matches) != 1:
        listed = shorten(", ".join(choices), 300)
        raise BadInputError(f"Say what to read from {name} with --label. The choices are {listed}.")
    return matches[0]


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _span(edges: Sequence[Any], document: Document) -> Span:
    try:
        start, end = map(int, edges)
    except OverflowError, TypeError, ValueError:
        raise BadInputError(f"{shorten(repr(edges))} is not a start and an end") from None
    if not 0 <= start < end <= len(next(iter(document.texts.values()))):
        raise BadInputError(f"the span from {start} to {end} lies outside the text")
    return start, end
