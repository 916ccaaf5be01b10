"""Files with one item per row or line: CSV, TSV, workbooks, JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recommender.documents import Entry, Kind, Target
from recommender.errors import BadInputError, shorten
from recommender.files.dataset import Dataset, Options, document_of, field_names, host_marks, marks_of, target_of
from recommender.files.sheets import Column, find_columns, missing_columns, read_sheet
from recommender.files.text import read_text

# Where a record stands in its file, and its values by column.
Record = tuple[str, dict[str, Any]]

MACHINE = "machine"

_TEXT = Column(
    "text", ("text", "sentence", "content", "review", "message", "document", "question", "body", "tweet"), "--text"
)
_FIRST = Column("text", ("head", "premise", "sentence1", "question1", "text1", "text_a", "first", "word1", "text"))
_SECOND = Column("text2", ("tail", "hypothesis", "sentence2", "question2", "text2", "text_b", "second", "word2"))
_LABEL = Column(
    "label", ("label", "class", "category", "sentiment", "intent", "topic", "tag", "target", "answer"), "--label"
)
_LABELS = Column("labels", ("labels", "tags", "categories", "classes", "topics"))
_SPANS = Column("spans", ("spans", "entities"))
_INPUT = Column("text", ("input", "word", "data", "mr", "source", "text"))
_OUTPUT = Column("output", ("output", "outputs", "segmented", "description", "ref", "reference", "lemma"))
_TARGET, _SUBSTITUTES = (Column(name, (name,)) for name in ("target", "substitutes"))
_RELATIONS, _HEAD, _TAIL = (Column(name, (name,)) for name in ("relations", "head", "tail"))
_TOKENS, _PROVENANCE = (Column(name, (name,), is_optional=True) for name in ("tokens", "provenance"))


def read_rows(path: Path, options: Options) -> Dataset:
    records = []
    for row in read_sheet(path, _shapes(options), encoding=options.encoding):
        values: dict[str, Any] = dict(row.cells)
        for key in values.keys() & {"text", "label", "output"}:
            row.require(key)
        for key in values.keys() & {"spans", "relations", "tokens", "head", "tail", "target", "substitutes"}:
            values[key] = _parse(values[key] or "[]", row.place)
        for key, start in (("labels", "["), ("output", '["')):
            if (cell := values.get(key, "").strip()).startswith(start):
                values[key] = _parse(cell, row.place)
        records.append((row.place, values))
    return _dataset(records, path.name)


def read_json(path: Path, options: Options) -> list[tuple[str, Any]]:
    """The objects of a JSON array or of JSON Lines, each with its place."""
    text = read_text(path, options.encoding)
    if text.lstrip().startswith("["):
        return [(f"{path.name}, item {number},", one) for number, one in enumerate(_parse(text, path.name), 1)]
    lines = ((f"{path.name}, line {number},", line) for number, line in enumerate(re.split("\r\n?|\n", text), 1))
    return [(place, _parse(line, place)) for place, line in lines if line.strip()]


def read_objects(objects: Sequence[tuple[str, Any]], name: str, options: Options) -> Dataset:
    records, shapes, by_keys = [], _shapes(options), dict[tuple[str, ...], dict[str, int] | None]()
    for place, one in objects:
        if not isinstance(one, dict):
            raise BadInputError(f"{place} is not a JSON object.")
        if (keys := tuple(one)) not in by_keys:
            by_keys[keys] = find_columns(keys, shapes, place)
        if (columns := by_keys[keys]) is None:
            raise missing_columns(place, shapes[-1], keys)
        records.append((place, {key: one[keys[index]] for key, index in columns.items()}))
    return _dataset(records, name)


def _shapes(options: Options) -> list[list[Column]]:
    keys = field_names(len(options.texts))
    named = [Column(key, (name,), "--text") for key, name in zip(keys, options.texts, strict=False)]
    text, label = named or [_TEXT], _LABEL.called(options.label)
    shapes = [[*text, _HEAD, _TAIL, label], [*text, _TARGET, _SUBSTITUTES]]
    if not options.label:
        shapes += [[*text, _RELATIONS, _SPANS, _TOKENS], [*text, _SPANS, _TOKENS]]
    for texts in [text] if named else [[_FIRST, _SECOND], text]:
        if not options.label:
            shapes.append([*texts, _LABELS])
        shapes.append([*texts, label])
    if not options.label:
        # A column such as "description" is the answer only where none holds labels. The plainest shape stays last.
        shapes += [[*(named or [_INPUT]), _OUTPUT], shapes[-1]]
    return [[*shape, _PROVENANCE] for shape in shapes]


def _dataset(records: Sequence[Record], name: str) -> Dataset:
    # What a machine labelled is never learnt from.
    if not (records := [one for one in records if one[1].get("provenance") != MACHINE]):
        raise BadInputError(f"{name} holds no labelled item.")
    first, entries = records[0][1], []
    target = target_of(
        _kind(first),
        texts=sum(key.startswith("text") for key in first),
        writing=bool(first.keys() & {"output", "substitutes"}),
    )
    # A column of sets is cut at semicolons or bars, and at commas only if it has neither.
    sets = [values["labels"] for _, values in records if isinstance(values.get("labels"), str)]
    cut = re.compile("[;|]" if any(";" in one or "|" in one for one in sets) else ",")
    decisions = [_decision(values, cut) for _, values in records]
    if target.kind == "text" and not target.free_text:
        target = replace(target, several=any(isinstance(one, list) and len(one) != 1 for one in decisions))
    for number, ((place, values), decision) in enumerate(zip(records, decisions, strict=True), 1):
        try:
            entries.append(_entry(str(number), values, decision, target))
        except (BadInputError, TypeError) as error:
            raise BadInputError(f"{place} cannot be used: {error}. Correct or remove it.") from error
    return Dataset(target, entries).with_labels()


def _kind(values: dict[str, Any]) -> Kind:
    if "substitutes" in values:
        return "region"
    if values.keys() & {"head", "relations"}:
        return "relation"
    has_spans = "spans" in values or any(isinstance(one, list | dict) for one in _listed(values.get("label")))
    return "span" if has_spans else "text"


def _decision(values: dict[str, Any], cut: re.Pattern[str]) -> Any:
    if "substitutes" in values:
        return [(*_listed(values["target"]), values["substitutes"])]
    if "head" in values:
        return [(values["head"], values["tail"], values["label"])]
    if isinstance(labels := values.get("labels"), str):
        return [label for label in cut.split(labels) if label.strip()]
    return next(values[key] for key in ("relations", "spans", "labels", "label", "output") if key in values)


def _entry(key: str, values: dict[str, Any], decision: Any, target: Target) -> Entry:
    texts = [str(one) if isinstance(one := values.get(field), int) else one for field in target.fields]
    document = document_of(key, texts if len(texts) > 1 else texts[0], target, values.get("tokens") or ())
    if not "".join(document.texts.values()).strip():
        raise BadInputError("its text is empty")
    ends = host_marks((span[:2] for span in _triples(values["spans"])), document) if "relations" in values else []
    marks = marks_of(decision if target.kind == "text" else _triples(decision), document, target)
    return Entry(key, document, tuple(dict.fromkeys([*ends, *marks])))


def _triples(parts: Any) -> Iterator[Any]:
    for part in parts:
        named = {key.lower(): value for key, value in part.items()} if isinstance(part, dict) else None
        keys = ("head", "tail", "label") if named and "head" in named else ("start", "end", "label")
        yield [named.get(key) for key in keys] if named else part


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _parse(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        raise BadInputError(f"{place} is not valid JSON: {shorten(str(error), 100)}. Correct or remove it.") from error
