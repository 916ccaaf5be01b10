"""Label Studio's routes. Only `predict` ever waits for a model."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from msgspec import Raw

from recommender.documents import FLAG_NOTICE, Advice, Document, Entry, Reply, Target
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.predictions import write_prediction, write_results
from recommender.platforms.label_studio.tasks import read_marks
from recommender.platforms.parsing import Body, in_chunks, parse_json, parse_request
from recommender.service.advising import Manner, advise
from recommender.service.auditing import register
from recommender.service.engine import Engine, noting_errors
from recommender.service.finding import Question
from recommender.service.label_studio_reading import ReadTask, learn, read_tasks, task_name
from recommender.service.queue import advise_all, notice_of, questions_of, reason_for, with_hosts
from recommender.service.ranking import units_of
from recommender.service.skipping import Skipped
from recommender.store.directory import versions_at
from recommender.store.log import Endpoint, Log
from recommender.store.notes import LEFT_ALONE, PLATFORM_COUNT, TITLE
from recommender.store.pool import Standing
from recommender.units import Unit

# Label Studio sorts by score only the predictions that are named like the backend.
TITLE_OF_BACKEND = "Araida"
# Label Studio waits 100 s. The rest is for explaining and writing the reply to a large batch.
_FINDING_SECONDS = 60.0
_PREPARED_AT_ONCE = 32


def setup(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    """Label Studio asks for a new prediction only if the version differs from that of the stored ones."""
    request, _lists = parse_request(messages.Setup, body)
    log, _, _ = open_project(engine, endpoint, request.project, request.label_config)
    return {"model_version": log.version()}


def predict(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    deadline = time.monotonic() + _FINDING_SECONDS
    request, lists = parse_request(messages.Predict, body, "tasks")
    log, config, targets = open_project(engine, endpoint, request.project, request.label_config)
    count, results, late = len(lists["tasks"]), list[Any](), list[str]()
    with noting_errors(log):
        for tasks in _learning(engine, log, config, lists["tasks"]):
            documents = [task.document for task in tasks if task]
            standings = register(engine, log, [Entry(document.key, document, ()) for document in documents])
            if request.drawn and count == 1 and tasks[0]:
                standing = standings.get(documents[0].key)
                results.append(_complete(engine, log, config, targets, tasks[0], request.drawn, standing, deadline))
                continue
            found: Iterator[Any] = iter(())
            if results and time.monotonic() > deadline:
                late += standings
            else:
                part = len(tasks) / (count - len(results))
                found = iter(predictions(engine, log, config, targets, documents, standings, deadline, part))
            results += [next(found, []) if task else [] for task in tasks]
            if log.is_linked:
                # Label Studio stores this beside the earlier ones, which must then be tidied.
                engine.pool_of(log).set({key: {"shown_at": None} for key in standings})
                engine.tend(log, False)
        if late:
            _prepare_later(engine, log, late)
    return {"results": results}


def _learning(
    engine: Engine, log: Log, config: LabellingConfig, raws: Sequence[Raw], annotations: Sequence[Raw] = ()
) -> Iterator[list[ReadTask | None]]:
    """Reads and learns a request's tasks a chunk at a time, and yields each chunk."""
    skipped, start = Skipped(log), 0
    for chunk in in_chunks(raws):
        tasks = read_tasks(chunk, config, skipped, annotations[start : (start := start + len(chunk))])
        # Those inside a task may be older than a control, and must not be read as saying that it has nothing to mark.
        learn(engine, log, config, tasks, only_newer=not annotations)
        yield tasks
    skipped.save()
    skipped.raise_if_all()


def _prepare_later(engine: Engine, log: Log, keys: Sequence[str]) -> None:
    """Encode the tasks that a batch had no time for, so that the next request for them is answered."""

    def portions(target: Target) -> Iterator[list[Unit]]:
        for some in batched(keys, _PREPARED_AT_ONCE, strict=False):
            questions = questions_of(engine.pool_of(log).entries(some))
            if units := units_of(engine.learners.get(log, target), questions)[1]:
                yield units

    for target in engine.suggested_targets(log):
        rest = portions(target)
        if (first := next(rest, None)) and (space := engine.learners.get(log, target).learner.space_for(first)):
            engine.encode_later(log, space, first, rest)


def predictions(
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    targets: Sequence[Target],
    documents: Sequence[Document],
    standings: Mapping[str, Standing],
    deadline: float,
    part: float = 1,
) -> list[Any]:
    """In a linked project, the queue decides what is flagged. In any other, what is flagged here joins the queue.

    These documents may use a `part` of what is left of the budget.
    """
    settings, pool, targets = engine.settings_of(log), engine.pool_of(log), engine.suggested_targets(log, targets)
    share = settings.budget if isinstance(settings.budget, float) else settings.expert_share
    if log.is_linked or (isinstance(settings.budget, int) and pool.counts().used >= settings.budget):
        share = 0
    # A task is flagged if any of its controls is, and the share counts tasks.
    manner = Manner(deadline, 1 - (1 - share) ** (1 / max(len(targets), 1)), by_document=True)
    version, known = TITLE_OF_BACKEND if log.is_linked else log.version(), [d for d in documents if d.key in standings]
    asked = [Question(d, closed=standings[d.key].labelled) for d in known if not standings[d.key].audit]
    found = dict(zip((one.document.key for one in asked), advise_all(engine, log, targets, asked, manner), strict=True))

    risks = {key: sum(reply.risk for reply in replies.values()) for key, replies in found.items()}
    raised = [key for key, replies in found.items() if any(reply.flagged for reply in replies.values())]
    fresh = {key: (risks[key], reason_for(risks[key])) for key in raised if not standings[key].labelled and share}
    if isinstance(settings.budget, int) and fresh:
        fresh = dict(
            sorted(fresh.items(), key=lambda item: -item[1][0])[
                : math.ceil(part * max(settings.budget - pool.counts().used, 0))
            ]
        )
    pool.flag(fresh)
    standings = {**standings, **{k: replace(standings[k], flag="model", reason=why) for k, (_, why) in fresh.items()}}

    def prediction(document: Document) -> Any:
        standing, replies = standings.get(document.key), found.get(document.key, {})
        notice = notice_of(standing) if standing else None
        # Where no tab lists the queue, a second annotator gets the flag too, if the first one did.
        if standing and standing.labelled and document.key in raised and not log.is_linked:
            notice = notice or FLAG_NOTICE
        return write_prediction(config, document, replies if notice else _unflagged(replies), version, notice)

    return [prediction(document) for document in documents]


def _unflagged(replies: Mapping[str, Reply]) -> dict[str, Reply]:
    """What was served with the flag, for a task that no longer awaits an expert."""

    def plain(one: Advice) -> Advice:
        options = (replace(o, explanation=o.explanation.removeprefix(FLAG_NOTICE).lstrip()) for o in one.options)
        return replace(one, options=tuple(options), flagged=False) if one.flagged else one

    return {name: replace(reply, advice=tuple(map(plain, reply.advice))) for name, reply in replies.items()}


def _complete(
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    targets: Sequence[Target],
    task: ReadTask,
    results: Sequence[messages.Result],
    standing: Standing | None,
    deadline: float,
) -> dict[str, Any]:
    """Interactive mode: labels for the regions just drawn, and their relations to those of the annotator's draft."""
    if standing is None or standing.audit:
        return {"result": []}
    question = Question(task.document, closed=standing.labelled)
    manner = Manner(deadline, share=0, by_document=True, record=False)
    drafts = [draft for draft in task.task.drafts if isinstance(draft, messages.Draft)]
    drawn, _ = read_marks(results, task.document, config)
    earlier, regions = read_marks(drafts[0].result if drafts else [], task.document, config)
    spans = {mark.span for mark in drawn if mark.span}
    others = [mark for mark in earlier if mark.span not in spans or mark.to]
    replies: dict[str, Reply] = {}
    for target in (target for target in engine.suggested_targets(log, targets) if target.kind != "text"):
        marks = [replace(mark, labels=()) for mark in drawn] if target.kind == "span" else others
        [reply] = advise(engine, log, target, [with_hosts(replace(question, marks=marks), target, replies)], manner)
        wanted = {mark.span for mark in drawn if mark.target == target.name} if target.kind == "span" else spans
        advice = (one for one in (reply.advice if reply else ()) if one.span in wanted or one.to in wanted)
        replies[target.name] = Reply(tuple(advice))
    ids = {place: key for key, place in regions.items()}
    return {"result": write_results(config, task.document, replies, ids), "model_version": log.version()}


def webhook(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    event, lists = parse_request(messages.Webhook, body, "annotation", "task", "annotations", "tasks")
    project = event.project
    log = Log.open(engine.database, endpoint, project.key)
    with noting_errors(log):
        # A deletion must stick even while the config is one that cannot be served.
        if event.action == "TASKS_DELETED":
            log.delete_documents(keys := _keys(lists["tasks"]))
            Skipped(log, handled=map(task_name, keys)).save()
            engine.learn_later(log)
        elif event.action == "ANNOTATIONS_DELETED":
            log.delete_entries(_keys(lists["annotations"]))
            engine.learn_later(log)
        elif event.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_CREATED"):
            if not lists["annotation"] or len(lists["annotation"]) != len(lists["task"]):
                raise BadInputError(
                    f"{event.action} needs a task for each annotation. Tick the webhook's Send payload."
                )
            config, _ = _define(engine, log, project.label_config)
            deque(_learning(engine, log, config, lists["task"], lists["annotation"]), 0)
        elif event.action in ("PROJECT_UPDATED", "START_TRAINING"):
            _define(engine, log, project.label_config)
            engine.learn_later(log)
        note_project(log, project)
    engine.tend(log, event.action in ("START_TRAINING", "TASKS_CREATED", "PROJECT_UPDATED"))
    return {"status": "ok"}


def _keys(raws: Sequence[Raw]) -> list[str]:
    return [str(parse_json(messages.Reference, raw).id) for raw in raws]


def train(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    request, lists = parse_request(messages.Train, body, "annotations")
    log, config, _ = open_project(engine, endpoint, request.project, request.label_config)
    deque(_learning(engine, log, config, lists["annotations"]), 0)
    engine.tend(log, True)
    return {"job": log.version()}


def versions(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, Any]:
    """The request names no project, so it gets the current version of each one at this URL."""
    return {"versions": versions_at(engine.database, endpoint)}


def open_project(
    engine: Engine, endpoint: Endpoint, project: str, xml: str
) -> tuple[Log, LabellingConfig, list[Target]]:
    log = Log.open(engine.database, endpoint, project)
    with noting_errors(log):
        return log, *_define(engine, log, xml)


def _define(engine: Engine, log: Log, xml: str) -> tuple[LabellingConfig, list[Target]]:
    config, noted = read_config(xml), LEFT_ALONE.load(log)
    if config.refusals != (noted.value if noted else {}):
        LEFT_ALONE.save(log, config.refusals)
    return config, engine.define(log, config.targets)


def note_project(log: Log, project: messages.Project) -> None:
    TITLE.save(log, shorten(project.title or "", 100))
    if project.total_annotations_number is not None:
        PLATFORM_COUNT.save(log, project.total_annotations_number)
