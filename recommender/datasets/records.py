"""Turns records into a data set. A record holds an item's values under the keys of a task's shape."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from recommender.datasets.dataset import Dataset
from recommender.domain.documents import Document, Entry, Mark, Target
from recommender.domain.units import digest
from recommender.errors import BadInputError, shorten
from recommender.files.objects import Placed, parse_json_at
from recommender.tasks.kinds import SHAPES, target_of, task_for
from recommender.tasks.shapes import Shape
from recommender.tasks.task import Task
from recommender.tasks.values import HOST, document_of, field_names, label_of, parts_of, span_of

# Starts a reading of the records. A file may be read twice, so that it need not be held.
Records = Callable[[], Iterable[Placed]]
# A record with this key says nothing about the text that it leaves unmarked.
UNFINISHED = "unfinished"

# In a table, these columns always hold JSON. The others hold it only where a cell looks like it and can be read so.
_ALWAYS_JSON = ("spans", "tokens", "relations", "head", "tail", "target", "substitutes", "options", "ranking")
_SOMETIMES_JSON = ("label", "labels", "output", "answer")
_LOOKS_LIKE_JSON = re.compile(r"""\s*(\[\s*(["'\[{(\]]|\d+\s*,)|\{\s*["'])""")


def dataset_of(records: Records) -> Dataset:
    """The first record that has an answer settles the kind of task."""
    tidy = ((place, _tidied(place, values)) for place, values in records())
    first = next(tidy, None)
    if first is None:
        return Dataset(target_of("text"), ())
    answered = (
        values
        for _, values in chain([first], tidy)
        if any(values[key] not in ([], "") for key in values if not key.startswith(("text", "tokens")))
    )
    usual = _shape_of(next(answered, first[1]))
    count = sum(key.startswith("text") for key in first[1]) + bool(usual.options)
    task = task_for(target_of(usual.kind, texts=count, several=usual.has_sets, writing=usual.writing))
    cut, sizes = _separator_of(records) if "labels" in first[1] else None, set[int]()

    def entries() -> Iterator[Entry]:
        for number, (place, raw) in enumerate(records(), 1):
            values = _tidied(place, raw)
            if cut and isinstance(values.get("labels"), str):
                values["labels"] = [label for label in cut.split(values["labels"]) if label.strip()]
            try:
                entry = _entry(str(number), values, usual, task)
            except (BadInputError, LookupError, TypeError) as error:
                raise BadInputError(f"{place} cannot be used: {error}. Correct or remove it.") from error
            sizes.add(len(entry.marks[-1].labels))
            yield entry

    dataset = Dataset.of(task.target, entries())
    return replace(dataset, target=replace(dataset.target, several=usual.has_sets and sizes != {1}))


def parsed_cell(key: str, value: Any, place: str) -> Any:
    """Return a table's cell as the list or object that it spells, in JSON or as pandas writes it."""
    if not isinstance(value, str) or not (
        key in _ALWAYS_JSON or (key in _SOMETIMES_JSON and _LOOKS_LIKE_JSON.match(value))
    ):
        return value
    with suppress(RecursionError, ValueError):
        return json.loads(value.strip() or "[]")
    with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        return json.loads(json.dumps(ast.literal_eval(value.strip())))
    return value if key in ("output", "answer") else parse_json_at(value, place)


def check_words(text: str, start: int, end: int, stored: Any) -> None:
    """Refuse a span whose stored text is not what its offsets cut out. Tools differ in how they store spacing."""
    if (
        isinstance(stored, str)
        and stored.split() != (words := text[start:end]).split()
        and stored.replace("\\n", "\n").split() != words.split()
    ):
        raise BadInputError(f"its span {shorten(stored)!r} has the offsets of {shorten(words)!r}")


def _tidied(place: str, record: dict[str, Any]) -> dict[str, Any]:
    """Return a record with its cells parsed, and with spans under `spans` even if the file calls them labels."""
    values = {key: parsed_cell(key, value, place) for key, value in record.items()}
    for key in ("label", "labels"):
        if isinstance(held := values.get(key), dict):
            values[key] = _chosen_in(held, place)
        elif isinstance(held, list) and any(isinstance(one, list | dict) for one in held):
            values["spans"] = values.pop(key)
    return values


def _chosen_in(held: dict[str, Any], place: str) -> Any:
    """Return the labels in an object: Label Studio's choices, or those that have a share of a half or more."""
    if isinstance(held.get("choices"), list):
        return held["choices"]
    if not all(isinstance(share, int | float) for share in held.values()):
        raise BadInputError(f"{place} has {shorten(repr(held))} as its label. Give a name, or a list of names.")
    return [label for label, share in held.items() if share >= 0.5]


def _shape_of(values: dict[str, Any]) -> Shape:
    return next(shape for shape in SHAPES if shape.fits(values))


def _separator_of(records: Records) -> re.Pattern[str]:
    """A column of sets is cut at semicolons or bars. Commas part the labels only if the column has neither."""
    cells = (cell for _, values in records() if isinstance(cell := values.get("labels"), str))
    return re.compile("[;|]" if any(";" in cell or "|" in cell for cell in cells) else ",")


def _entry(key: str, values: dict[str, Any], usual: Shape, task: Task) -> Entry:
    if usual.kind == "span" and "spans" not in values and not (values.get("label") or values.get("labels")):
        values["spans"] = []
    if (shape := usual if usual.fits(values) else _shape_of(values)).kind != usual.kind:
        raise BadInputError("it has another kind of answer than the rows before")
    if shape.options:
        options, chosen = shape.options(values), parts_of(shape.decision(values))
        named = [options[one] if isinstance(one, int) and 0 <= one < len(options) else one for one in chosen]
        # A file may list the best option first, and that must not be what decides a tie.
        document = document_of(key, [sorted(options, key=digest), values["text"]], task.target)
        return Entry(key, document, tuple(task.marks_of(named, document)))
    document = document_in(key, values, task.target)
    if not any(text.strip() for text in document.texts.values()):
        raise BadInputError("its text is empty")
    hosts = hosts_in(values, document) if task.target.hosts else []
    if "spans" in values:
        values["spans"] = [*_spans_in(values["spans"], document)]
    marks = [*hosts, *task.marks_of(shape.decision(values), document)]
    return Entry(key, document, tuple(dict.fromkeys(one for one in marks if one.span or not values.get(UNFINISHED))))


def document_in(key: str, values: dict[str, Any], target: Target) -> Document:
    """Return a record's texts, with its tokens if it gives their places."""
    texts = [str(one) if isinstance(one := values.get(name), int) else one for name in field_names(len(target.fields))]
    given = (one for one in values.get("tokens") or () if not isinstance(one, str))
    tokens = ((one["start"], one["end"]) if isinstance(one, dict) else one for one in given)
    return document_of(key, texts if len(texts) > 1 else texts[0], target, tokens)


def hosts_in(values: dict[str, Any], document: Document) -> list[Mark]:
    """Return the spans that a record's relations were chosen among. They need no label."""
    spans = _spans_in(values.get("spans", ()), document)
    return [Mark(HOST, tuple(map(label_of, filter(None, one[2:]))), span_of(one[:2], document)) for one in spans]


def _spans_in(parts: Iterable[Any], document: Document) -> Iterator[Sequence[Any]]:
    """Yield the start, the end and the label of each span. One with several labels is yielded for each."""
    for part in parts:
        if not isinstance(part, dict):
            yield part
            continue
        named = {str(key).lower().removesuffix("_offset").removesuffix("_char"): value for key, value in part.items()}
        span = span_of([named.get("start", named.get("begin")), named.get("end")], document)
        check_words(next(iter(document.texts.values())), *span, named.get("text"))
        labels = next((named[key] for key in ("label", "labels", "type", "tag", "entity") if key in named), None)
        yield from ((*span, label) for label in (labels or [None] if isinstance(labels, list) else [labels]))
