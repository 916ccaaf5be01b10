"""Label Studio's JSON export."""

from collections.abc import Sequence
from dataclasses import replace

from lxml import etree
from lxml.builder import E
from pydantic import ValidationError

from recommender.datasets.dataset import Dataset, LabelledFile, Options, choose_target
from recommender.domain.documents import FLAG
from recommender.errors import BadInputError, describe, shorten
from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.messages import SentTask
from recommender.platforms.label_studio.tasks import read_document, read_entry

_CONTROLS = {"choices": "Choices", "taxonomy": "Taxonomy", "rating": "Rating", "labels": "Labels"}


def read_export(file: LabelledFile) -> Dataset | None:
    """Read each task's latest annotation, or return None if the file is no export of Label Studio.

    An export has no labelling config, so one is made up from its results.
    """
    objects, name, options = file.objects, file.path.name, file.options
    if not (objects and isinstance(objects[0][1], dict) and {"data", "annotations"} <= objects[0][1].keys()):
        return None
    tasks: list[SentTask] = []
    for place, one in objects:
        try:
            tasks.append(SentTask.model_validate({"id": len(tasks) + 1} | one))
        except (TypeError, ValidationError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else "it is no object"
            raise BadInputError(f"{place} is no task of Label Studio: {cause}.") from error
    config = read_config(_config(tasks, name, options))
    targets = {"relations" if target.kind == "relation" else target.name: target for target in config.targets}
    target, entries = targets[choose_target(list(targets), options.label, name)], []
    for task in tasks:
        read = (read_entry(annotation, read_document(task, config), config) for annotation in task.annotations)
        decided = [one for one in read if any(mark.target == target.name for mark in one.marks)]
        entries += sorted(decided, key=lambda one: one.stamp)[-1:]
    return Dataset(target, [replace(one, stamp=0) for one in entries]).with_labels()


def _config(tasks: Sequence[SentTask], name: str, options: Options) -> str:
    results = [result for task in tasks for annotation in task.annotations for result in annotation.result]
    data = tasks[0].data
    strings = [key for key, value in data.items() if isinstance(value, str)]
    keys = list(options.texts) or [key for key in strings if key in {one.to_name for one in results}] or strings
    if not keys or not set(keys) <= set(strings) or (len(keys) > 2 and not options.texts):
        raise BadInputError(f"Name the text of {name} with --text. The choices are {shorten(', '.join(strings), 200)}.")
    controls: dict[str, etree._Element] = {}
    for one in results:
        value = one.value if isinstance(one.value, dict) else {}
        if one.type == "relation":
            controls.setdefault("", E.Relations(E.Relation(value="?")))
        elif one.type in _CONTROLS and value.get(one.type) != [FLAG]:
            on_region = str(one.type != "labels" and "start" in value).lower()
            attributes = {"name": one.from_name, "toName": keys[0], "perRegion": on_region}
            control = E(_CONTROLS[one.type], E.Choice(value="?"), attributes)
            control = controls.setdefault(one.from_name, control)
            if isinstance(chosen := value.get(one.type), list) and len(chosen) > 1:
                control.set("choice", "multiple")
    if not controls:
        raise BadInputError(f"{name} holds no choices, ratings or spans.")
    texts = (E.Text(name=key, value=f"${key}") for key in keys)
    return etree.tostring(E.View(*texts, *controls.values()), encoding=str)
