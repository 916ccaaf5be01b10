"""Writes labels as tasks that Label Studio imports. The machine's labels become predictions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from lxml import etree
from lxml.builder import E

from recommender.datasets.dataset import Dataset
from recommender.datasets.format import Export
from recommender.domain.documents import Advice, Entry, Reply
from recommender.errors import BadInputError
from recommender.files.rows import write_rows
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.predictions import TITLE_OF_BACKEND, write_results
from recommender.platforms.label_studio.sources import VARIABLE
from recommender.tasks.fields import with_fields
from recommender.tasks.values import HOST


def write_tasks(path: Path, export: Export) -> int:
    """Use the project's own config if it has one. Otherwise the text is called `text`, and the control `label`."""
    if export.config:
        config = read_config(export.config)
        tasks = _tasks(export.entries(), config, export)
    else:
        config = read_config(_config_for(dataset := export.dataset()))
        tasks = _tasks(((_under(config, entry), False) for entry in dataset.entries), config, Export(export.dataset))
    write_rows(path, tasks, ())
    return len(tasks)


def _tasks(entries: Iterable[tuple[Entry, bool]], config: LabellingConfig, export: Export) -> list[dict[str, Any]]:
    tasks: dict[str, dict[str, Any]] = {}
    for some in batched(entries, 500, strict=False):
        known = export.data_of([entry.document.key for entry, _ in some])
        for entry, is_machines in some:
            entry = with_fields(entry, config.targets[0])
            data = known.get(entry.document.key) or {
                match[1]: text for field, text in entry.document.texts.items() if (match := VARIABLE.fullmatch(field))
            }
            task = tasks.setdefault(entry.document.key, {"data": data, "annotations": [], "predictions": []})
            result = {"result": [*_results(entry, config)]}
            task["predictions" if is_machines else "annotations"].append(
                result | ({"model_version": TITLE_OF_BACKEND} if is_machines else {})
            )
    return list(tasks.values())


def _results(entry: Entry, config: LabellingConfig) -> Iterator[dict[str, Any]]:
    replies = {
        name: Reply(
            tuple(
                Advice.stating(m.labels or [""], m.span, m.to)
                for m in entry.marks
                if m.target == name and (m.labels or m.span)
            )
        )
        for name in {mark.target for mark in entry.marks}
    }
    # A score and a reason belong to suggestions.
    for result in write_results(config, entry.document, replies, {}):
        yield {key: value for key, value in result.items() if key not in ("score", "meta")}


def _config_for(dataset: Dataset) -> str:
    target = dataset.target
    control = {"name": target.name, "toName": "text", "choice": "multiple" if target.several else "single"}
    controls = {
        "text": [E.TextArea(control) if target.free_text else E.Choices(E.Choice(value="?"), control)],
        "span": [E.Labels(E.Label(value="?"), control)],
        "relation": [E.Labels(E.Label(value="?"), control | {"name": HOST}), E.Relations(E.Relation(value="?"))],
    }
    if target.kind not in controls:
        raise BadInputError("These labels cannot be written for Label Studio. Choose another ending.")
    return etree.tostring(
        E.View(*(E.Text(name=one, value=f"${one}") for one in target.fields), *controls[target.kind]), encoding=str
    )


def _under(config: LabellingConfig, entry: Entry) -> Entry:
    texts = {f"${field}": text for field, text in entry.document.texts.items()}
    marks = (replace(mark, target=config.controls[-1].name) if mark.to else mark for mark in entry.marks)
    return replace(entry, document=replace(entry.document, texts=texts), marks=tuple(marks))
