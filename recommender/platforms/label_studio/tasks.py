"""Tasks and annotations become documents and entries."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Entry, Mark, Span
from recommender.domain.limits import checked_length
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio.config import VARIABLE, LabellingConfig, Source
from recommender.platforms.label_studio.messages import Annotation, Result, SentTask
from recommender.platforms.label_studio.values import places_in, read_labels

# By id, a region's object and span.
Regions = dict[str, tuple[str, Span]]


def read_document(task: SentTask, config: LabellingConfig) -> Document:
    """Return a task's texts. A text that the task lacks is empty, as it is in the editor."""
    texts = {source.field: _text_of(source, task.data) for source in config.sources.values()}
    checked_length("".join(texts.values()), f"Task {task.id}")
    return Document(str(task.id), texts)


def check_data(task: SentTask, config: LabellingConfig) -> None:
    """Refuse a task that has none of the config's keys: its annotation could teach nothing."""
    keys = {re.split(r"[.\[]", path)[0] for field in config.fields for path in VARIABLE.findall(field)}
    if not any(key.split(".")[0] in keys for key in task.data):
        wanted = shorten(", ".join(sorted(keys)))
        raise BadInputError(f"Task {task.id} has no text under the config's keys ({wanted}). Correct the Text's value.")


def read_entry(annotation: Annotation, document: Document, config: LabellingConfig) -> Entry:
    """Return an annotation's marks for the learnt controls. It has none if no person decided them."""
    marks = []
    if annotation.is_human:
        marks = read_marks(annotation.result, document, config)[0]
        # What a submitted annotation lacks is not there, unless its control may have been hidden.
        answered = {mark.target for mark in marks}
        for control in config.controls:
            if control.kind == "text":
                is_complete = control.several and control.name not in answered and not control.conditions
            else:
                is_complete = control.name in answered or not control.conditions
            if is_complete:
                marks.append(Mark(control.name, ()))
        # A remark beside empty choices is a way to pass, and no answer.
        remarks = {control.name for control in config.controls if config.may_be_comment(control)}
        if (
            any(control.type != "textarea" for control in config.controls)
            and {mark.target for mark in marks} <= remarks
        ):
            marks = []
    asker = annotation.creator if _asks_for_expert(annotation, config) else None
    # An edit adds its time to that of the annotation, which then tells nobody's pace.
    seconds = annotation.lead_time if annotation.is_human and not annotation.is_edited else None
    return Entry(str(annotation.id), document, tuple(marks), annotation.author, annotation.stamp, asker, seconds)


def _asks_for_expert(annotation: Annotation, config: LabellingConfig) -> bool:
    """Return whether a person ticked the flag, and did not merely leave ours ticked."""
    names = {control.name for control in config.flags}
    own = (one for one in annotation.result if one.from_name in names and one.origin != "prediction")
    return any(isinstance(one.value, dict) and one.value.get("choices") for one in own)


def read_marks(results: Sequence[Result], document: Document, config: LabellingConfig) -> tuple[list[Mark], Regions]:
    """Return the marks of the learnt controls. A result that lies outside its text is passed over."""
    controls = {control.name: control for control in config.controls}
    places = {name: places_in(source, document) for name, source in config.sources.items()}
    marks: list[Mark] = []
    regions: Regions = {}
    for result in results:
        if (control := controls.get(result.from_name)) is None or not isinstance(result.value, dict):
            continue
        labels = read_labels(control, result.value)
        if control.kind == "text":
            if labels:
                marks.append(Mark(control.name, labels))
        elif span := places[control.to_name].read(result.value):
            marks.append(Mark(control.name, labels, span))
            regions[str(result.id)] = control.to_name, span
    return [*marks, *_relations(results, regions, config)], regions


def _relations(results: Sequence[Result], regions: Regions, config: LabellingConfig) -> Iterator[Mark]:
    controls = {control.to_name: control for control in config.controls if control.kind == "relation"}
    for result in (one for one in results if one.type == "relation"):
        start, end = regions.get(str(result.from_id)), regions.get(str(result.to_id))
        if start and end and start[0] == end[0] and (control := controls.get(start[0])):
            labels = tuple(map(str, result.labels))
            if result.direction != "left":
                yield Mark(control.name, labels, start[1], end[1])
            if result.direction in ("left", "bi"):
                yield Mark(control.name, labels, end[1], start[1])


def _text_of(source: Source, data: dict[str, Any]) -> str:
    paths = VARIABLE.findall(source.value)
    if source.text_key is None:
        texts = [_as_text(_look_up(data, path)) for path in paths]
        if len(texts) == 1:
            return texts[0]
    else:
        turns = _look_up(data, paths[0])
        texts = [_as_text(_look_up(turn, source.text_key)) for turn in (turns if isinstance(turns, list) else ())]
    return PARAGRAPH_BREAK.join(text.replace(PARAGRAPH_BREAK, "\n") for text in texts)


def _look_up(data: Any, path: str) -> Any:
    """Return the value at `path`, which is a key, or keys and indexes such as `turns[0].text`."""
    for step in [path] if isinstance(data, dict) and path in data else re.findall(r"\w+", path):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
