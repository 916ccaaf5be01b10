"""doccano's exports, as far as they are no plain JSON: relations by the ids of their spans, and sets joined by #."""

from collections.abc import Iterator
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import dataset_of
from recommender.errors import BadInputError
from recommender.files.objects import Placed
from recommender.files.sheets import heading, read_sheet
from recommender.tasks.shapes import LABEL, TEXT


def _is_json(file: LabelledFile) -> bool:
    def is_ours(one: dict[str, Any]) -> bool:
        spans = entities if isinstance(entities := one.get("entities"), list) else []
        return isinstance(one.get("cats"), list) or any(
            isinstance(span, dict) and "start_offset" in span for span in spans
        )

    return any(map(is_ours, file.first_objects))


def _read_json(file: LabelledFile) -> Dataset:
    used = {key for _, one in file.objects() for key in ("cats", "entities", "relations") if one.get(key)}
    kinds = sorted(used - {"entities"} if "relations" in used and not file.options.label else used)
    kind, texts = choose_target(kinds, file.options.label, file.path.name), (*file.options.texts, "text", "data")

    def records() -> Iterator[Placed]:
        for place, one in file.objects():
            values = {"text": next((one[key] for key in texts if key in one), None)}
            values |= {"labels": one.get("cats") or []} if kind == "cats" else {"spans": one.get("entities") or []}
            yield place, values | ({"relations": _relations(one, place)} if kind == "relations" else {})

    return dataset_of(records)


def _relations(one: dict[str, Any], place: str) -> list[Any]:
    try:
        spans = {span["id"]: (span["start_offset"], span["end_offset"]) for span in one.get("entities") or ()}
        return [(spans[link["from_id"]], spans[link["to_id"]], link["type"]) for link in one.get("relations") or ()]
    except (KeyError, TypeError) as error:
        raise BadInputError(f"{place} has a relation or an entity that lacks {error}. Correct or remove it.") from error


def _is_table(file: LabelledFile) -> bool:
    return any(
        heading(line) in ("idtextlabelcomments", "idtextcommentslabel", "iddatalabel") for line in file.first_lines[:30]
    )


def _read_table(file: LabelledFile) -> Dataset:
    sheet = read_sheet(file.path, [[TEXT, LABEL.called(file.options.label)]], encoding=file.options.encoding)

    def records() -> Iterator[Placed]:
        file.skipped.clear()
        for row in sheet:
            if labels := [label for label in row.cells["label"].split("#") if label.strip()]:
                yield row.place, {"text": row.cells["text"], "labels": labels}
            else:
                file.skipped["they have no label"] += 1

    return dataset_of(records)


FORMATS = Format("doccano", _is_json, _read_json), Format("doccano CSV", _is_table, _read_table)
