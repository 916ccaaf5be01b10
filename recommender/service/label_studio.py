"""Label Studio's routes. Only `predict` ever waits for a model."""

import time
from collections.abc import Iterable
from typing import Any

from recommender.documents import Advice, Target
from recommender.errors import BadInputError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.predictions import write_prediction
from recommender.platforms.label_studio.tasks import check_data, read_document, read_entry
from recommender.service.advising import Question, advise
from recommender.service.engine import Engine
from recommender.store.directory import versions_at
from recommender.store.log import Endpoint, Log

# Label Studio waits 100 s. The rest is for looking up and writing the reply to a large batch.
_ENCODING_SECONDS = 60.0


def setup(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """Label Studio asks for a new prediction only if the version differs from that of the stored ones."""
    request = messages.read(messages.Setup, body)
    log, _, _ = _open(engine, endpoint, request.project, request.label_config)
    return {"model_version": log.version()}


def predict(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    deadline = time.monotonic() + _ENCODING_SECONDS
    request = messages.read(messages.Predict, body)
    log, config, targets = _open(engine, endpoint, request.project, request.label_config)
    _learn(engine, log, config, _annotations_in(request.tasks))

    version, documents = log.version(), [read_document(task, config) for task in request.tasks]
    annotated = log.annotated_among([document.key for document in documents])
    questions = [Question(one, decided=[one.extent] if one.key in annotated else []) for one in documents]
    # A task is flagged if any of its controls is, and `expert_share` counts tasks.
    share = 1 - (1 - engine.recommenders[endpoint.recommender].expert_share) ** (1 / len(targets))
    by_task: list[dict[str, Advice]] = [{} for _ in questions]
    for target in targets:
        for found, advice in zip(
            by_task, advise(engine, log, target, questions, deadline=deadline, share=share), strict=True
        ):
            found.update((target.name, one) for one in advice)
    return {"results": [write_prediction(config, advice, version) for advice in by_task]}


def webhook(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    event = messages.read(messages.Webhook, body)
    project = event.project
    if event.action in ("ANNOTATIONS_DELETED", "TASKS_DELETED"):
        # A deletion must stick even while the config is one that cannot be served.
        log = Log.open(engine.database, endpoint, project.key)
        if event.action == "TASKS_DELETED":
            log.delete_documents([str(task.id) for task in event.tasks])
        else:
            log.delete_entries([str(annotation.id) for annotation in event.annotations])
        engine.learn_later(log)
    elif event.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_CREATED"):
        if not event.annotation or len(event.annotation) != len(event.task):
            raise BadInputError(f"{event.action} needs a task for each annotation. Tick the webhook's Send payload.")
        log, config, _ = _open(engine, endpoint, project.key, project.label_config)
        _learn(engine, log, config, zip(event.annotation, event.task, strict=True))
    elif event.action in ("PROJECT_UPDATED", "START_TRAINING"):
        engine.learn_later(_open(engine, endpoint, project.key, project.label_config)[0])
    return {"status": "ok"}


def train(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    request = messages.read(messages.Train, body)
    log, config, _ = _open(engine, endpoint, request.project, request.label_config)
    _learn(engine, log, config, _annotations_in(request.tasks))
    return {"job": log.version()}


def versions(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """The request names no project, so it gets the current version of each one at this URL."""
    return {"versions": versions_at(engine.database, endpoint)}


def _open(engine: Engine, endpoint: Endpoint, project: str, xml: str) -> tuple[Log, LabellingConfig, list[Target]]:
    config = read_config(xml)
    targets = config.targets
    log = Log.open(engine.database, endpoint, project)
    return log, config, engine.define(log, targets)


def _annotations_in(tasks: Iterable[messages.Task]) -> list[tuple[messages.Annotation, messages.Task]]:
    return [(annotation, task) for task in tasks for annotation in task.annotations]


def _learn(
    engine: Engine, log: Log, config: LabellingConfig, annotations: Iterable[tuple[messages.Annotation, messages.Task]]
) -> None:
    entries = []
    for annotation, task in annotations:
        check_data(task, config)
        entries.append(read_entry(annotation, read_document(task, config), config))
    if log.record(entries):
        engine.learn_later(log)
