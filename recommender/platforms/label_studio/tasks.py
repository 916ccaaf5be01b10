"""Tasks and annotations become documents and entries."""

import json
import re
from typing import Any

from recommender.documents import Document, Entry, Mark
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio.config import VARIABLE, LabellingConfig
from recommender.platforms.label_studio.messages import Annotation, Task
from recommender.platforms.parsing import checked_length


def read_document(task: Task, config: LabellingConfig) -> Document:
    """A text that the task lacks is empty, as it is in the editor."""
    texts = {field: VARIABLE.sub(lambda match: _look_up(task.data, match[1]), field) for field in config.fields}
    checked_length("".join(texts.values()), f"Task {task.id}")
    return Document(str(task.id), texts)


def check_data(task: Task, config: LabellingConfig) -> None:
    """Refuse a task that has none of the config's keys: its annotation could teach nothing."""
    keys = {re.split(r"[.\[]", path)[0] for field in config.fields for path in VARIABLE.findall(field)}
    if not any(key.split(".")[0] in keys for key in task.data):
        wanted = shorten(", ".join(sorted(keys)))
        raise BadInputError(f"Task {task.id} has no text under the config's keys ({wanted}). Correct the Text's value.")


def read_entry(annotation: Annotation, document: Document, config: LabellingConfig) -> Entry:
    """Keeps the marks of the learnt controls, so never our own flag, and none at all that no person decided."""
    names = {control.name for control in config.controls if annotation.is_human}
    marks = tuple(
        Mark(result.from_name, tuple(map(str, result.value["choices"])))
        for result in annotation.result
        if result.from_name in names
        and isinstance(result.value, dict)
        and isinstance(result.value.get("choices"), list)
    )
    author = annotation.completed_by.get("id") if isinstance(annotation.completed_by, dict) else annotation.completed_by
    stamp = round(annotation.updated_at.timestamp() * 1e6) if annotation.updated_at else 0
    return Entry(str(annotation.id), document, marks, str(author or ""), stamp)


def _look_up(data: dict[str, Any], path: str) -> str:
    """`path` is a key, or keys and indexes such as `turns[0].text`."""
    value: Any = data
    for step in [path] if path in data else re.findall(r"\w+", path):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
