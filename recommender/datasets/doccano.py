"""doccano's exports. They list every document, so one without a class is unlabelled, and is no empty set."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import dataset_of, parsed_cell
from recommender.datasets.tables import named_texts, namer_for
from recommender.errors import BadInputError
from recommender.files.objects import Placed
from recommender.files.sheets import heading, read_sheet
from recommender.tasks.shapes import LABEL, TEXT
from recommender.tasks.values import parts_of

_KEYS = ("cats", "entities", "relations", "label", "annotations")
# What joins the labels of a set. One may end in it, as C# does.
_JOINT = re.compile(r"(?<=\S)#(?=[^#\s])")


def _is_json(file: LabelledFile) -> bool:
    def is_ours(one: dict[str, Any]) -> bool:
        spans = entities if isinstance(entities := one.get("entities"), list) else []
        return (
            isinstance(one.get("cats"), list)
            or (isinstance(one.get("label"), list) and ("Comments" in one or one.keys() >= {"id", "data"}))
            or one.keys() >= {"annotations", "annotation_approver"}
            or any(isinstance(span, dict) and "start_offset" in span for span in spans)
        )

    return any(map(is_ours, file.first_objects)) and (file.options.label or "label").lower() in _KEYS


def _read_json(file: LabelledFile) -> Dataset:
    # By each key that is used, that of the record's value which it fills.
    used, named = dict[str, str](), namer_for(file)
    for _, one in file.objects():
        used |= {key: _role_of(one[key]) for key in _KEYS if one.get(key)}
    kinds = sorted(used.keys() - {"entities"} if "relations" in used and not file.options.label else used)
    kind, texts = choose_target(kinds, file.options.label, file.path.name), (*file.options.texts, "text", "data")

    def records() -> Iterator[Placed]:
        for place, one in file.objects():
            values = {"text": next((one[key] for key in texts if key in one), None)}
            if kind == "relations":
                values |= {"spans": one.get("entities") or [], "relations": _relations(one, place)}
            else:
                parts = _last_users(one.get(kind) or []) if kind == "annotations" else one.get(kind) or []
                values[used[kind]] = named(parts) if used[kind] == "labels" else parts
            yield place, values

    return dataset_of(lambda: _labelled(records(), file))


def _role_of(parts: Any) -> str:
    match parts:
        case [[*_] | {"start_offset": _} | {"start": _}, *_]:
            return "spans"
        case [{"text": _}, *_]:
            return "output"
    return "labels"


def _last_users(parts: Any) -> list[Any]:
    """Early versions list the `annotations` of all users together."""
    given = [part for part in parts_of(parts) if isinstance(part, dict)]
    own = (part for part in given if part.get("user") == given[-1].get("user"))
    return [part if "start_offset" in part else part.get("label", part.get("text")) for part in own]


def _labelled(records: Iterable[Placed], file: LabelledFile) -> Iterator[Placed]:
    for place, values in records:
        if [] in (values.get("labels"), values.get("output")):
            file.skipped["they have no label"] += 1
        else:
            yield place, values


def _relations(one: dict[str, Any], place: str) -> list[Any]:
    try:
        spans = {span["id"]: (span["start_offset"], span["end_offset"]) for span in one.get("entities") or ()}
        return [(spans[link["from_id"]], spans[link["to_id"]], link["type"]) for link in one.get("relations") or ()]
    except (KeyError, TypeError) as error:
        raise BadInputError(f"{place} has a relation or an entity that lacks {error}. Correct or remove it.") from error


def _is_table(file: LabelledFile) -> bool:
    """Columns that were imported with the texts stand between doccano's own."""
    headers = ([*filter(None, map(heading, re.split("[,;|\t]", line[:2000])))] for line in file.first_lines[:30])
    return any(
        one == ["id", "data", "label"] or (one[:2] == ["id", "text"] and {"label", "comments"} <= {*one})
        for one in headers
    )


def _read_table(file: LabelledFile) -> Dataset:
    columns = [*(named_texts(file.options) or [TEXT]), LABEL.called(file.options.label)]
    sheet, named = read_sheet(file.path, [columns], encoding=file.options.encoding), namer_for(file)

    def records() -> Iterator[Placed]:
        file.skipped.clear()
        for row in sheet:
            held = parsed_cell("label", row.cells.pop("label"), row.place)
            labels = [*filter(str.strip, _JOINT.split(held))] if isinstance(held, str) else held
            yield row.place, row.cells | {"labels": named(labels)}

    return dataset_of(lambda: _labelled(records(), file))


FORMATS = Format("doccano", _is_json, _read_json), Format("doccano CSV", _is_table, _read_table)
