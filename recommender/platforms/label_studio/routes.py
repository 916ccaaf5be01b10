"""Answers Label Studio's requests. Only `predict` ever waits for a model."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec import Raw

from recommender.domain.documents import Reply, Target, Triaged
from recommender.domain.limits import BATCH_BYTES, PART_BYTES
from recommender.errors import BadInputError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig
from recommender.platforms.label_studio.predictions import write_prediction, write_results
from recommender.platforms.label_studio.present_labels import with_present_label
from recommender.platforms.label_studio.recording import (
    ReadTask,
    items_of,
    read_tasks,
    record_config,
    record_details,
    record_tasks,
    task_name,
)
from recommender.platforms.label_studio.tasks import read_marks
from recommender.platforms.parsing import Body, in_chunks, parse_json, parse_request
from recommender.projects.engine import Engine
from recommender.projects.platform import Route
from recommender.projects.predicting import with_hosts
from recommender.projects.project import Project
from recommender.projects.skipping import Skipped
from recommender.store.directory import versions_at
from recommender.store.log import Endpoint
from recommender.store.notes import noting_errors
from recommender.store.pool import DocumentState
from recommender.suggesting.finding import Question
from recommender.suggesting.replies import SuggestOptions

# Label Studio waits 100 s. The rest is for explaining and writing the reply to a large batch.
_FINDING_SECONDS = 60.0


def setup(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    """Return the model's version. Label Studio asks for a prediction only if its stored one has another version."""
    request, _lists = parse_request(messages.Setup, body)
    with noting_errors((project := Project.open(engine, endpoint, request.project)).log):
        record_config(project, request.label_config)
    return {"model_version": project.log.version()}


def predict(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    deadline = time.monotonic() + _FINDING_SECONDS
    request, lists = parse_request(messages.PredictTasks, body, "tasks")
    project = Project.open(engine, endpoint, request.project)
    log, count, results, late = project.log, len(lists["tasks"]), list[Any](), list[str]()
    with noting_errors(log):
        config, targets = record_config(project, request.label_config)
        for tasks in _recorded(project, config, lists["tasks"]):
            documents = [task.document for task in tasks if task]
            states = project.register(*items_of(tasks))
            if request.drawn and count == 1 and tasks[0]:
                state = states.get(documents[0].key)
                results.append(_complete(project, config, targets, tasks[0], request.drawn, state, deadline))
                continue
            if results and time.monotonic() > deadline:
                late += states
                results += [[]] * len(tasks)
            else:
                found = iter(project.triage(targets, documents, states, deadline, len(tasks) / (count - len(results))))
                version = None if log.is_connected else log.version()
                results += [_prediction(project, config, one, next(found), version) if one else [] for one in tasks]
            if log.is_connected:
                # Label Studio stores this prediction beside the earlier ones, which must then be tidied.
                project.pool.set({key: {"shown_at": None} for key in states})
                project.sync_later()
        if late:
            project.prepare_later(late)
    return {"results": results}


def webhook(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    event, lists = parse_request(messages.Webhook, body, "annotation", "task", "annotations", "tasks")
    project = Project.open(engine, endpoint, event.project.key)
    with noting_errors(project.log):
        # A deletion must stick even while the config is one that cannot be served.
        if event.action == "TASKS_DELETED":
            project.delete(documents=(keys := _keys(lists["tasks"])))
            Skipped(project.log, handled=map(task_name, keys)).save()
        elif event.action == "ANNOTATIONS_DELETED":
            project.delete(entries=_keys(lists["annotations"]))
        elif event.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_CREATED"):
            if not lists["annotation"] or len(lists["annotation"]) != len(lists["task"]):
                raise BadInputError(
                    f"{event.action} needs a task for each annotation. Tick the webhook's Send payload."
                )
            config, _ = record_config(project, event.project.label_config)
            for tasks in _recorded(project, config, lists["task"], lists["annotation"]):
                project.pool.add(*items_of(tasks))
        elif event.action in ("PROJECT_UPDATED", "START_TRAINING"):
            record_config(project, event.project.label_config)
            project.fit_later()
        record_details(project, event.project)
    project.sync_later(in_full=event.action in ("START_TRAINING", "TASKS_CREATED", "PROJECT_UPDATED"))
    return {"status": "ok"}


def train(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    request, lists = parse_request(messages.TrainTasks, body, "annotations")
    with noting_errors((project := Project.open(engine, endpoint, request.project)).log):
        config, _ = record_config(project, request.label_config)
        for tasks in _recorded(project, config, lists["annotations"]):
            project.pool.add(*items_of(tasks))
    project.sync_later(in_full=True)
    return {"job": project.log.version()}


def versions(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    """Return the current version of every project at this URL, because the request names none."""
    return {"versions": versions_at(engine.database, endpoint)}


ROUTES = (
    Route("/setup", setup, "The current version", messages.Setup, PART_BYTES),
    Route("/predict", predict, "Predictions for tasks", messages.PredictTasks, BATCH_BYTES),
    Route("/webhook", webhook, "Take an event", messages.Webhook, BATCH_BYTES),
    Route("/train", train, "Take annotated tasks", messages.TrainTasks, BATCH_BYTES),
    Route("/versions", versions, "Each project's version"),
)


def _recorded(
    project: Project, config: LabellingConfig, raws: Sequence[Raw], annotations: Sequence[Raw] = ()
) -> Iterator[list[ReadTask | None]]:
    """Read and record a request's tasks a chunk at a time, and yield each chunk."""
    skipped, start = Skipped(project.log), 0
    for chunk in in_chunks(raws):
        tasks = read_tasks(chunk, config, skipped, annotations[start : (start := start + len(chunk))])
        # An annotation inside a task may be older than a control, so it must not say that there is nothing to mark.
        record_tasks(project, tasks, only_newer=not annotations)
        yield tasks
    skipped.save()
    skipped.raise_if_all()


def _prediction(
    project: Project, config: LabellingConfig, task: ReadTask, triaged: Triaged, version: str | None
) -> dict[str, Any] | list[Any]:
    """Return a task's prediction. `version` is None in a connected project."""
    prediction = write_prediction(config, task.document, triaged, version)
    if version is None and triaged.notice and isinstance(prediction, dict):
        return with_present_label(prediction, config, task, triaged, project.name_of)
    return prediction


def _complete(
    project: Project,
    config: LabellingConfig,
    targets: Sequence[Target],
    task: ReadTask,
    results: Sequence[messages.Result],
    state: DocumentState | None,
    deadline: float,
) -> dict[str, Any]:
    """Answer in interactive mode, with labels for the regions just drawn and their relations to those of the draft."""
    if state is None or state.audit:
        return {"result": []}
    options = SuggestOptions(deadline, share=0, by_document=True, record=False)
    drafts = [draft for draft in task.task.drafts if isinstance(draft, messages.Draft)]
    drawn, _ = read_marks(results, task.document, config)
    earlier, regions = read_marks(drafts[0].result if drafts else [], task.document, config)
    spans = {mark.span for mark in drawn if mark.span}
    others = [mark for mark in earlier if mark.span not in spans or mark.to]
    replies: dict[str, Reply] = {}
    for target in (target for target in project.targets(targets) if target.kind in ("span", "region", "relation")):
        marks = [replace(mark, labels=()) for mark in drawn] if target.kind == "span" else others
        question = with_hosts(Question(task.document, marks, state.labelled, only_marked=True), target, replies)
        [reply] = project.suggest(target, [question], options)
        wanted = {mark.span for mark in drawn if mark.target == target.name} if target.kind == "span" else spans
        advice = (one for one in (reply.advice if reply else ()) if one.span in wanted or one.to in wanted)
        replies[target.name] = Reply(tuple(advice))
    ids = {place: key for key, place in regions.items()}
    return {"result": write_results(config, task.document, replies, ids), "model_version": project.log.version()}


def _keys(raws: Sequence[Raw]) -> list[str]:
    return [str(parse_json(messages.Reference, raw).id) for raw in raws]
