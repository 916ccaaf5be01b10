"""Label Studio's routes. Only `predict` ever waits for a model."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from recommender.documents import Mark, Reply, Target
from recommender.errors import BadInputError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.predictions import write_prediction, write_results
from recommender.platforms.label_studio.tasks import check_data, read_document, read_entry, read_marks
from recommender.service.advising import Manner, advise
from recommender.service.engine import Engine
from recommender.service.finding import Question
from recommender.store.directory import versions_at
from recommender.store.log import Endpoint, Log

# Label Studio waits 100 s. The rest is for explaining and writing the reply to a large batch.
_FINDING_SECONDS = 60.0


def setup(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """Label Studio asks for a new prediction only if the version differs from that of the stored ones."""
    request = messages.read(messages.Setup, body)
    log, _, _ = _open(engine, endpoint, request.project, request.label_config)
    return {"model_version": log.version()}


def predict(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    deadline = time.monotonic() + _FINDING_SECONDS
    request = messages.read(messages.Predict, body)
    log, config, targets = _open(engine, endpoint, request.project, request.label_config)
    # These may be older than a control, and must not be read again as saying that it has nothing to mark.
    _learn(engine, log, config, _annotations_in(request.tasks), only_newer=True)

    version, documents = log.version(), [read_document(task, config) for task in request.tasks]
    annotated = log.annotated_among([document.key for document in documents])
    questions = [Question(document, closed=document.key in annotated) for document in documents]
    # A task is flagged if any of its controls is, and `expert_share` counts tasks.
    share = 1 - (1 - engine.recommenders[endpoint.recommender].expert_share) ** (1 / len(targets))
    manner = Manner(deadline, share, by_document=True)
    if request.drawn and len(questions) == 1:
        results = _complete(engine, log, config, targets, request, questions[0], replace(manner, record=False))
        return {"results": [{"result": results, "model_version": version}]}

    by_task: list[dict[str, Reply]] = [{} for _ in questions]
    for target in targets:
        asked = [_with_hosts(question, target, replies) for question, replies in zip(questions, by_task, strict=True)]
        for replies, reply in zip(by_task, advise(engine, log, target, asked, manner), strict=True):
            replies |= {target.name: reply} if reply else {}
    return {"results": [write_prediction(config, *both, version) for both in zip(documents, by_task, strict=True)]}


def _with_hosts(question: Question, target: Target, replies: Mapping[str, Reply]) -> Question:
    """Regions' labels and relations are suggested for the spans that we suggest."""
    found = ((name, one) for name in target.hosts if name in replies for one in replies[name].advice)
    spans = (Mark(name, tuple(filter(None, one.labels)), one.span) for name, one in found)
    return replace(question, marks=[*question.marks, *spans])


def _complete(
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    targets: Sequence[Target],
    request: messages.Predict,
    question: Question,
    manner: Manner,
) -> list[dict[str, Any]]:
    """Interactive mode: labels for the regions just drawn, and their relations to those of the annotator's draft."""
    drafts = [draft for draft in request.tasks[0].drafts if isinstance(draft, messages.Draft)]
    drawn, _ = read_marks(request.drawn, question.document, config)
    earlier, regions = read_marks(drafts[0].result if drafts else [], question.document, config)
    spans = {mark.span for mark in drawn if mark.span}
    others = [mark for mark in earlier if mark.span not in spans or mark.to]
    replies: dict[str, Reply] = {}
    for target in (target for target in targets if target.kind != "text"):
        marks = [replace(mark, labels=()) for mark in drawn] if target.kind == "span" else others
        [reply] = advise(engine, log, target, [_with_hosts(replace(question, marks=marks), target, replies)], manner)
        wanted = {mark.span for mark in drawn if mark.target == target.name} if target.kind == "span" else spans
        advice = (one for one in (reply.advice if reply else ()) if one.span in wanted or one.to in wanted)
        replies[target.name] = Reply(tuple(advice))
    return write_results(config, question.document, replies, {place: key for key, place in regions.items()})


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
    _learn(engine, log, config, _annotations_in(request.tasks), only_newer=True)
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
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    annotations: Iterable[tuple[messages.Annotation, messages.Task]],
    *,
    only_newer: bool = False,
) -> None:
    entries = []
    for annotation, task in annotations:
        check_data(task, config)
        entries.append(read_entry(annotation, read_document(task, config), config))
    if log.record(entries, only_newer=only_newer):
        engine.learn_later(log)
