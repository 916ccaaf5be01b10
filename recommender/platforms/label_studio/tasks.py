"""Tasks and annotations become documents and entries."""

import re
from collections.abc import Iterator, Sequence

from recommender.domain.documents import Document, Entry, Mark, Span, joined, spans_of_parts
from recommender.domain.limits import checked_length
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio.config import LabellingConfig
from recommender.platforms.label_studio.control import SIDES, Control
from recommender.platforms.label_studio.messages import Annotation, Result, SentTask
from recommender.platforms.label_studio.places import Places
from recommender.platforms.label_studio.sources import VARIABLE, Shown
from recommender.platforms.label_studio.values import read_labels, read_ranking

# By id, a region's object and span.
Regions = dict[str, tuple[str, Span]]


def read_document(task: SentTask, config: LabellingConfig) -> Document:
    """Return all that a task shows."""
    shown = {source.field: source.read(task.data) for source in config.sources.values()}
    for control in (one for one in config.controls if one.type == "pairwise"):
        sides = (shown[config.sources[name].field].text or " " for name in control.objects)
        shown[config.field_of(control)] = Shown(joined(sides), ids=SIDES)
    checked_length("".join(shown[field].text for field in config.fields), f"Task {task.id}")
    return Document(
        str(task.id),
        {field: one.text for field, one in shown.items()},
        speakers={field: one.speakers for field, one in shown.items() if any(one.speakers)},
        ids={field: one.ids for field, one in shown.items() if one.ids},
        markup={field: one.markup for field, one in shown.items() if one.markup},
        is_partly_read=bool(config.media) or any(one.has_media for one in shown.values()),
    )


def items_in(document: Document, field: str) -> dict[str, Span]:
    """Return the place of each item of a list, by its id."""
    return dict(zip(document.ids.get(field, ()), spans_of_parts(document.texts[field]), strict=False))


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
        marks += _completions(marks, document, config)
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


def _completions(marks: Sequence[Mark], document: Document, config: LabellingConfig) -> Iterator[Mark]:
    """Yield the marks which say that what an annotation lacks is not there, unless its control may have been hidden."""
    answered, placed = {mark.target for mark in marks}, {(mark.target, mark.span) for mark in marks}
    for control in config.controls:
        is_empty_set = control.several and not (
            control.conditions or control.region_conditions or control.needs_example
        )
        if control.kind == "part":
            parts = spans_of_parts(document.texts[config.field_of(control)]) if is_empty_set else ()
            yield from (Mark(control.name, (), span) for span in parts if (control.name, span) not in placed)
        elif control.kind in ("text", "option"):
            yield from [Mark(control.name, ())] if is_empty_set and control.name not in answered else []
        elif control.kind != "ranking" and (control.name in answered or not control.conditions):
            yield Mark(control.name, ())


def read_marks(results: Sequence[Result], document: Document, config: LabellingConfig) -> tuple[list[Mark], Regions]:
    """Return the marks of the learnt controls. A result that lies outside its text is passed over."""
    places = {name: Places(source, document) for name, source in config.sources.items()}
    marks: list[Mark] = []
    regions: Regions = {}
    for result, control, number in _of_controls(results, config):
        labels = read_labels(control, result.value)
        if control.kind in ("text", "option"):
            # A result on one message of a Chat is no answer for the whole.
            marks += [Mark(control.name, labels)] if labels and "chatmessage" not in result.value else []
        elif control.kind == "ranking":
            marks += read_ranking(control, result.value, items_in(document, config.field_of(control)))
        elif control.kind == "part":
            parts = places[control.item or control.to_name].parts[number : number + 1]
            marks += [Mark(control.name, labels, span) for span in parts if labels]
        elif span := places[control.to_name].read(result.value, number):
            marks.append(Mark(control.name, labels, span))
            regions[str(result.id)] = control.to_name, span
    return [*marks, *_relations(results, regions, config)], regions


def _of_controls(results: Sequence[Result], config: LabellingConfig) -> Iterator[tuple[Result, Control, int]]:
    """Yield the results of the learnt controls, each with its control and with its item's number in a Repeater."""
    single = {control.name: control for control in config.controls if not control.index_flag}
    for result in (one for one in results if isinstance(one.value, dict)):
        if result.from_name in single:
            yield result, single[result.from_name], 0
        for control in (one for one in config.controls if one.index_flag):
            if (number := control.number_in(result.from_name)) is not None:
                yield result, control, number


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
