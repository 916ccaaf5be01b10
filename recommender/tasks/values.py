"""Checks plain values from a file or a Python call, and turns them into texts, labels and spans."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from recommender.domain.documents import Document, Mark, Span, Target, joined
from recommender.domain.limits import checked_length
from recommender.errors import BadInputError, shorten

# The name of a file's target, and that of the spans which its regions or relations rest on.
ANSWER, HOST = "label", "spans"
SPAN_KEYS, RELATION_KEYS = ("start", "end", "label"), ("head", "tail", "label")


def field_names(count: int) -> tuple[str, ...]:
    """Return the names of an item's texts: `text`, `text2` and so on."""
    return "text", *(f"text{number}" for number in range(2, count + 1))


def document_of(key: str, text: Any, target: Target, tokens: Iterable[Any] = ()) -> Document:
    texts = list(text) if isinstance(text, list | tuple) or getattr(text, "ndim", 0) == 1 else [text]
    if target.listed and texts and isinstance(texts[0], list | tuple) and all(isinstance(one, str) for one in texts[0]):
        texts[0] = joined(texts[0])
    elif target.listed:
        raise BadInputError(f"{shorten(repr(text))} is not a list of options and the text that they are for")
    if len(texts) != len(target.fields) or not all(isinstance(one, str) for one in texts):
        wanted = "a text" if len(target.fields) == 1 else "the texts of one item"
        raise BadInputError(f"{shorten(repr(text))} is not {wanted}")
    checked_length("".join(texts), "A text")
    document = Document(key, dict(zip(target.fields, texts, strict=True)))
    return replace(document, tokens=tuple(sorted(span_of(token, document) for token in tokens)))


def host_marks(spans: Iterable[Any], document: Document) -> list[Mark]:
    return [Mark(HOST, (), span_of(span, document)) for span in spans]


def label_of(value: Any) -> str:
    """Return a value as a label, with its spacing tidied. JSON's 1, 1.0 and "1" become the same label."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, list | dict | tuple) or value != value or not str(value).strip():
        raise BadInputError(f"{shorten(repr(value))} is no label")
    return " ".join(str(value).split())


def readable(label: str) -> str:
    """Return a label as people read it. A path through a tree is stored as a JSON list."""
    with suppress(TypeError, ValueError):
        return " / ".join(json.loads(label)) if label.startswith('["') else label
    return label


def span_of(edges: Sequence[Any], document: Document) -> Span:
    try:
        start, end = map(int, edges)
    except OverflowError, TypeError, ValueError:
        raise BadInputError(f"{shorten(repr(edges))} is not a start and an end") from None
    if not 0 <= start < end <= len(next(iter(document.texts.values()))):
        raise BadInputError(f"the span from {start} to {end} lies outside the text")
    return start, end


def parts_of(decision: Any) -> list[Any]:
    """Return the labels, spans or relations of a decision as a list. A single label becomes a list of one."""
    return [decision] if isinstance(decision, str) or not isinstance(decision, Iterable) else list(decision)


def by_keys(parts: Iterable[Any], *keys: str) -> list[Any]:
    """Return the parts with each dict replaced by its values for these keys, in any letter case. None fills a gap."""
    named = ({str(k).lower(): v for k, v in part.items()} if isinstance(part, dict) else part for part in parts)
    return [[part.get(key) for key in keys] if isinstance(part, dict) else part for part in named]


def triples_of(decision: Any, *keys: str) -> Iterator[tuple[Any, Any, Any]]:
    """Yield the two ends and the label of each part of a decision. A dict without these keys is read in its order."""
    for part in parts_of(decision):
        match [part[key] for key in (keys if part.keys() >= set(keys) else part)] if isinstance(part, dict) else part:
            case (first, second, label):
                yield first, second, label
            case _:
                raise BadInputError(f"{shorten(repr(part))} does not give a place and a label")


def span_record(span: Span, label: str) -> dict[str, Any]:
    return {"start": span[0], "end": span[1], "label": label}
