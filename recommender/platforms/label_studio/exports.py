"""Reads Label Studio's exports: the full JSON, and JSON-MIN, CSV and TSV, which have a column for each control.

An export has no labelling config, so one is made up from what it holds.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from lxml import etree
from lxml.builder import E
from pydantic import ValidationError

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import check_words, parsed_cell
from recommender.domain.documents import FLAG, Entry, Target
from recommender.errors import BadInputError, describe, shorten
from recommender.files.objects import Placed
from recommender.files.sheets import Column, from_text, heading, read_sheet
from recommender.platforms.label_studio.config import EXPLANATION, LabellingConfig, read_config
from recommender.platforms.label_studio.control import CONTROL_TAGS, SPAN_TAGS
from recommender.platforms.label_studio.importable import write_tasks
from recommender.platforms.label_studio.messages import Result, SentTask
from recommender.platforms.label_studio.tasks import read_document, read_entry
from recommender.tasks.shapes import LABEL, TEXT

_META = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_ASKED = "A person asked for an expert"
_SAMPLED = 200

Tasks = Callable[[], Iterator[tuple[str, SentTask]]]
_MEDIA_ADDRESS = re.compile(
    r"(?i)(?:\w+://|/)\S+\.(?:jpe?g|png|gif|bmp|webp|tiff?|svg|wav|mp[34]|m4a|ogg|flac|webm|mov|pdf)(?:\?\S*)?",
)


def _is_full(file: LabelledFile) -> bool:
    first = next(iter(file.first_objects), {})
    return isinstance(first.get("data"), dict) and not first.keys().isdisjoint(("annotations", "completions"))


def _read_full(file: LabelledFile) -> Dataset:
    def tasks() -> Iterator[tuple[str, SentTask]]:
        for number, (place, one) in enumerate(file.objects(), 1):
            given = one.get("annotations") or one.get("completions") or []
            numbered = (
                [{"id": 0} | some if isinstance(some, dict) else some for some in given]
                if isinstance(given, list)
                else given
            )
            try:
                yield place, SentTask.model_validate({"id": number} | one | {"annotations": numbered, "drafts": []})
            except ValidationError as error:
                raise BadInputError(f"{place} is no task of Label Studio: {describe(error)}.") from error

    return _dataset(tasks, file)


def _read_flat(file: LabelledFile) -> Dataset:
    """Rebuild the tasks. The rows of one task follow each other, each with one annotation."""
    structured, keys, data_keys = dict[str, str](), dict[str, None](), set[str]()
    for place, row in _rows(file):
        keys |= dict.fromkeys(key for key in row if key.casefold() not in _META)
        data_keys |= _data_keys(row)
        structured |= {
            key: kind for key in keys if key not in structured and (kind := _type_of(_cell(row.get(key), place)))
        }
    sample = [row for _, row in islice(_rows(file), _SAMPLED)]
    values = {key: [str(row[key]) for row in sample if row.get(key) not in (None, "")] for key in keys}
    texts = {*map(heading, file.options.texts)} or {heading(key) for key in keys if heading(key) in TEXT.names}
    others = [key for key in keys if heading(key) not in texts and key != EXPLANATION]
    # A single choice looks like any column of data. It may be one with a usual name, or one whose values recur.
    possible = [key for key in others if key not in data_keys]
    recurring = [key for key in possible if not structured and 1 < len(set(values[key])) <= len(values[key]) / 2]
    likely = [*structured, *(key for key in possible if heading(key) in LABEL.names)]
    choices = (
        others if file.options.label else [*dict.fromkeys([*likely, *recurring])] if likely else possible or others
    )
    control = choose_target(choices, file.options.label, file.path.name)
    is_written = len(set(values[control])) >= 0.9 * max(len(values[control]), 20)
    kind = structured.get(control, "textarea" if is_written else "choices")

    def tasks() -> Iterator[tuple[str, SentTask]]:
        for number, (place, row) in enumerate(_rows(file), 1):
            meta = {key.casefold(): value for key, value in row.items()}
            data = {key: _data_cell(row.get(key)) for key in keys if key != control and key not in structured}
            results = [
                Result(from_name=control, type=kind, value=one) for one in _values(_cell(row.get(control), place), kind)
            ]
            given = [{"id": number, "result": results, "lead_time": 0}] if meta.get("annotation_id") or results else []
            key = int(meta["id"]) if str(meta.get("id")).isdecimal() else -number
            yield place, SentTask.model_validate({"id": key, "data": data, "annotations": given})

    return _dataset(tasks, file)


def _data_keys(row: dict[str, Any]) -> set[str]:
    """Return the keys that a row shows to be data: those filled without an annotation, or before JSON-MIN's `id`."""
    keys = [*row]
    if row.get("annotation_id", True) in (None, ""):
        return {key for key in keys if row[key] not in (None, "")}
    is_ordered = "id" in row and "annotator" in keys[keys.index("id") :]
    return set(keys[: keys.index("id")]) if is_ordered else set()


def _rows(file: LabelledFile) -> Iterator[Placed]:
    if file.first_objects:
        return file.objects()
    file.skipped.clear()
    sheet = read_sheet(file.path, [[Column("annotation", ("annotation_id",))]], encoding=file.options.encoding)
    return (
        (row.place, dict(zip(map(str.strip, sheet.headings), map(from_text, row.whole), strict=True))) for row in sheet
    )


def _cell(value: Any, place: str) -> Any:
    return parsed_cell("output", value, place)


def _data_cell(value: Any) -> Any:
    """A table holds a dialogue as JSON."""
    return turns if _turn_keys(turns := _cell(value, "")) else value


def _type_of(cell: Any) -> str | None:
    """Return the type of the results that a cell holds, or None if it may just as well be data."""
    first = cell[0] if isinstance(cell, list) and cell else cell
    kinds = (*SPAN_TAGS, "choices", "taxonomy", "rating", "number", "datetime", "ranker")
    return next((kind for kind in kinds if isinstance(first, dict) and kind in first), None)


def _values(cell: Any, kind: str) -> list[dict[str, Any]]:
    """A single choice is exported as its bare text."""
    parts = cell if isinstance(cell, list) else [] if cell is None or not str(cell).strip() else [cell]
    return [one for one in parts if isinstance(one, dict)] or (
        [{"text" if kind == "textarea" else kind: [str(one).strip() for one in parts]}] if parts else []
    )


def _dataset(tasks: Tasks, file: LabelledFile) -> Dataset:
    """Read each task's latest annotation."""
    samples, several = _survey(tasks)
    name = choose_target(list(samples), file.options.label, file.path.name)
    # Regions and relations rest on spans.
    is_placed = name == "relations" or any(
        "start" in one.value for _, one in samples[name] if one.type not in SPAN_TAGS
    )
    used = [
        name,
        *(other for other, some in samples.items() if is_placed and other != name and some[0][1].type in SPAN_TAGS),
    ]
    keys = _text_keys(samples[used[-1]], file)
    config = read_config(_config({one: samples[one] for one in used}, several, keys))
    target = next(one for one in config.targets if one.name == name or (name, one.kind) == ("relations", "relation"))

    def entries() -> Iterator[Entry]:
        latest: Entry | None = None
        for place, task in tasks():
            if (entry := _entry(task, place, keys, config, target)) is None:
                file.skipped["no person has labelled them"] += 1
                continue
            if latest and latest.document.key != entry.document.key:
                yield latest
            latest = entry
        yield from filter(None, [latest])

    return Dataset.of(target, entries())


Samples = list[tuple[dict[str, Any], Result]]


def _survey(tasks: Tasks) -> tuple[dict[str, Samples], set[str]]:
    """Return some results of each control with their tasks' data, and the controls that ever hold several labels."""
    samples, several = dict[str, Samples](), set[str]()
    for _, task in tasks():
        for one in (result for annotation in task.annotations for result in annotation.result):
            chosen = one.value.get(one.type) if isinstance(one.value, dict) and one.type in CONTROL_TAGS else None
            if one.type == "relation" or (
                one.type in CONTROL_TAGS
                and isinstance(one.value, dict)
                and chosen not in ([FLAG], [_ASKED])
                and one.from_name != EXPLANATION
            ):
                some = samples.setdefault("relations" if one.type == "relation" else one.from_name, [])
                some += [(task.data, one)] * (len(some) < _SAMPLED)
                several |= {one.from_name} if isinstance(chosen, list) and len(chosen) > 1 else set()
    # A text field beside other controls is for comments, unless it is all that there is.
    answers = {
        name: some
        for name, some in samples.items()
        if some[0][1].type != "textarea" or len(some) >= max(map(len, samples.values()))
    }
    return answers, several


def _is_media(value: object) -> bool:
    """A task holds an image or a recording as its address, whose words say nothing about the label."""
    return isinstance(value, str) and bool(_MEDIA_ADDRESS.fullmatch(value))


def _text_keys(samples: Samples, file: LabelledFile) -> list[str]:
    """Return the keys of the data that a control is about. A span's own text tells best, and then the object's name."""
    data, first = samples[0]
    data = {key: value for key, value in data.items() if not _is_media(value)}
    shown = [key for key, value in data.items() if isinstance(value, str) or _turn_keys(value)]
    wanted = [heading(name) for name in file.options.texts or str(first.to_name or "").split(",")]
    named = [key for name in wanted for key in data if heading(key) == name]
    quoted = [(data, one.value) for data, one in samples if one.type == "labels" and one.value.get("text")]
    matches = {key: sum(_is_quoted(data.get(key), value) for data, value in quoted) for key in shown}
    best = [key for key in shown if matches[key] == max(matches.values()) > 0]
    usual = [key for key in shown if heading(key) in TEXT.names]
    if file.options.texts:
        candidates = [named] * (len(named) == len(wanted))
    else:
        is_whole = first.type not in SPAN_TAGS
        dialogues = [key for key in shown if _turn_keys(data[key]) and first.type in ("paragraphlabels", "choices")]
        found = [
            [key for key in best if key in named] or best,
            named,
            *([usual, dialogues] if len(shown) != 2 or not is_whole or not first.to_name else [dialogues]),
            shown,
        ]
        candidates = [some for some in found if some][:1]
        candidates = [some for some in candidates if len(some) <= 1 + is_whole]
    if not shown:
        raise BadInputError(f"{file.path.name} has no text in its tasks. Images, audio and video cannot be read.")
    if not candidates:
        raise BadInputError(
            f"Name the text of {file.path.name} with --text. The choices are {shorten(', '.join(shown), 200)}."
        )
    if first.type in ("pairwise", "ranker") and not file.options.texts:
        return [*candidates[0], *(key for key in shown if key not in candidates[0])]
    return candidates[0]


def _is_quoted(text: Any, value: dict[str, Any]) -> bool:
    try:
        check_words(text, value["start"], value["end"], value["text"])
    except BadInputError, LookupError, TypeError, AttributeError:
        return False
    return True


def _turn_keys(value: Any) -> dict[str, str]:
    """Return the attributes with which Paragraphs would show a value, or nothing if it is no dialogue."""
    turn = value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
    text = next(
        (key for key in ("text", "content", "message", "utterance") if key in turn and "start" not in turn), None
    ) or ("text" if {"text", "author"} <= turn.keys() else None)
    name = next((key for key in ("author", "role", "speaker", "name") if key in turn), "author")
    return {"textKey": text, "nameKey": name} if text else {}


def _config(used: dict[str, Samples], several: set[str], keys: Sequence[str]) -> str:
    """Return a config for some controls, in which the texts are called t0, t1 and so on."""
    data, last = [*used.values()][-1][0]
    objects = []
    for number, key in enumerate(keys):
        turns, is_page = _turn_keys(data.get(key)), str(last.value.get("start")).startswith("/")
        tag = (
            "Paragraphs"
            if turns
            else "List"
            if last.type == "ranker" and not number
            else "HyperText"
            if is_page
            else "Text"
        )
        objects.append(E(tag, turns, name=f"t{number}", value=f"$t{number}"))
    controls = []
    for name, [(_, first), *_] in used.items():
        attributes = {"name": name, "toName": "t0,t1" if first.type == "pairwise" else "t0", "required": "true"}
        attributes |= (
            {"choice": "multiple"} if name in several else {"maxUsages": "1"} if first.type == "taxonomy" else {}
        )
        attributes |= (
            {"perRegion": "true"} if first.type not in ("relation", *SPAN_TAGS) and "start" in first.value else {}
        )
        controls.append(E("Relations" if first.type == "relation" else first.type, E.Choice(value="?"), attributes))
    return etree.tostring(E.View(*objects, *controls), encoding=str)


def _entry(task: SentTask, place: str, keys: Sequence[str], config: LabellingConfig, target: Target) -> Entry | None:
    # That module takes a second to load, which files of other tools should not wait for.
    from recommender.platforms.label_studio.recording import is_machine_label

    # A plain text is imported under a key of its own, which later imports do not use.
    data = {f"t{number}": task.data.get(key, task.data.get("$undefined$")) for number, key in enumerate(keys)}
    document, names = (
        read_document(task.model_copy(update={"data": data}), config),
        {one.name for one in config.controls},
    )
    given = (one for one in task.annotations if not is_machine_label(one, (), None))
    read = [(one, read_entry(one, document, config)) for one in sorted(given, key=lambda one: one.stamp)]
    for annotation, entry in reversed(read):
        if any(mark.target == target.name for mark in entry.marks):
            for one in annotation.result:
                if one.from_name in names and one.type == "labels" and isinstance(one.value.get("start"), int):
                    _check_span(str(data["t0"]), one.value, place)
            return replace(entry, key=document.key, author="", stamp=0)
    return None


def _check_span(text: str, value: dict[str, Any], place: str) -> None:
    if not (
        isinstance(value.get("end"), int)
        and 0 <= value["start"] <= value["end"] <= len(text)
        and _is_quoted(text, {"text": None} | value)
    ):
        stored, found = shorten(str(value.get("text"))), text[value["start"] :][: len(str(value.get("text")))]
        raise BadInputError(
            f"{place} has the span {stored!r}, but its text has {shorten(found)!r} at that offset. "
            "Correct it, or name the right text with --text."
        )


def _has_header(file: LabelledFile) -> bool:
    return not file.first_objects and any("annotationid" in heading(line[:2000]) for line in file.first_lines[:30])


FORMATS = (
    Format("Label Studio JSON", _is_full, _read_full, ".json", write_tasks),
    Format("Label Studio JSON-MIN", lambda file: any("annotation_id" in one for one in file.first_objects), _read_flat),
    Format("Label Studio CSV", _has_header, _read_flat),
)
