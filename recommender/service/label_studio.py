"""Label Studio's routes. Only `predict` ever waits for a model."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from recommender.documents import FLAG_NOTICE, Advice, Document, Entry, Reply, Target
from recommender.errors import BadInputError, shorten
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.predictions import write_prediction, write_results
from recommender.platforms.label_studio.tasks import asks_for_expert, check_data, read_document, read_entry, read_marks
from recommender.service.advising import Manner, advise
from recommender.service.engine import Engine, noting_errors
from recommender.service.finding import Question
from recommender.service.queue import advise_all, notice_of, reason_for, with_hosts
from recommender.store.directory import versions_at
from recommender.store.log import Endpoint, Log
from recommender.store.notes import PLATFORM_COUNT, TITLE
from recommender.store.pool import MachineLabels, Standing

# Label Studio sorts by score only the predictions that are named like the backend.
TITLE_OF_BACKEND = "Araida"
MACHINE_NOTE = "Machine-labelled."
# Label Studio waits 100 s. The rest is for explaining and writing the reply to a large batch.
_FINDING_SECONDS = 60.0


def setup(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """Label Studio asks for a new prediction only if the version differs from that of the stored ones."""
    request = messages.read(messages.Setup, body)
    log, _, _ = open_project(engine, endpoint, request.project, request.label_config)
    return {"model_version": log.version()}


def predict(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    deadline = time.monotonic() + _FINDING_SECONDS
    request = messages.read(messages.Predict, body)
    log, config, targets = open_project(engine, endpoint, request.project, request.label_config)
    with noting_errors(log):
        # These may be older than a control, and must not be read again as saying that it has nothing to mark.
        learn(engine, log, config, annotations_in(request.tasks), only_newer=True)
        documents = [read_document(task, config) for task in request.tasks]
        standings = engine.pool_of(log).register([Entry(document.key, document, ()) for document in documents])
        if request.drawn and len(documents) == 1:
            if (standing := standings.get(documents[0].key)) and standing.audit:
                return {"results": [{"result": []}]}
            manner = Manner(deadline, share=0, by_document=True, record=False)
            regions = _complete(engine, log, config, targets, request, Question(documents[0]), manner)
            return {"results": [{"result": regions, "model_version": log.version()}]}
        results = predictions(engine, log, config, targets, documents, standings, deadline)
        if log.is_linked:
            # Label Studio stores this beside the earlier ones, which must then be tidied.
            engine.pool_of(log).set({key: {"shown_at": None} for key in standings})
            engine.tend(log, False)
    return {"results": results}


def predictions(
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    targets: Sequence[Target],
    documents: Sequence[Document],
    standings: Mapping[str, Standing],
    deadline: float,
) -> list[Any]:
    """In a linked project, the queue decides what is flagged. In any other, what is flagged here joins the queue."""
    settings, pool = engine.settings_of(log), engine.pool_of(log)
    share = settings.budget if isinstance(settings.budget, float) else settings.expert_share
    if log.is_linked or (isinstance(settings.budget, int) and pool.counts().used >= settings.budget):
        share = 0
    # A task is flagged if any of its controls is, and the share counts tasks.
    manner = Manner(deadline, 1 - (1 - share) ** (1 / len(targets)), by_document=True)
    version, known = TITLE_OF_BACKEND if log.is_linked else log.version(), [d for d in documents if d.key in standings]
    asked = [Question(d, closed=standings[d.key].labelled) for d in known if not standings[d.key].audit]
    found = dict(zip((one.document.key for one in asked), advise_all(engine, log, targets, asked, manner), strict=True))

    risks = {key: sum(reply.risk for reply in replies.values()) for key, replies in found.items()}
    raised = [key for key, replies in found.items() if any(reply.flagged for reply in replies.values())]
    fresh = {key: (risks[key], reason_for(risks[key])) for key in raised if not standings[key].labelled and share}
    if isinstance(settings.budget, int) and fresh:
        fresh = dict(sorted(fresh.items(), key=lambda item: -item[1][0])[: settings.budget - pool.counts().used])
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
        [reply] = advise(engine, log, target, [with_hosts(replace(question, marks=marks), target, replies)], manner)
        wanted = {mark.span for mark in drawn if mark.target == target.name} if target.kind == "span" else spans
        advice = (one for one in (reply.advice if reply else ()) if one.span in wanted or one.to in wanted)
        replies[target.name] = Reply(tuple(advice))
    return write_results(config, question.document, replies, {place: key for key, place in regions.items()})


def webhook(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    event = messages.read(messages.Webhook, body)
    project = event.project
    log = Log.open(engine.database, endpoint, project.key)
    with noting_errors(log):
        # A deletion must stick even while the config is one that cannot be served.
        if event.action == "TASKS_DELETED":
            log.delete_documents([str(task.id) for task in event.tasks])
            engine.learn_later(log)
        elif event.action == "ANNOTATIONS_DELETED":
            log.delete_entries([str(annotation.id) for annotation in event.annotations])
            engine.learn_later(log)
        elif event.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_CREATED"):
            if not event.annotation or len(event.annotation) != len(event.task):
                raise BadInputError(
                    f"{event.action} needs a task for each annotation. Tick the webhook's Send payload."
                )
            config, _ = _define(engine, log, project.label_config)
            learn(engine, log, config, zip(event.annotation, event.task, strict=True))
        elif event.action in ("PROJECT_UPDATED", "START_TRAINING"):
            _define(engine, log, project.label_config)
            engine.learn_later(log)
        note_project(log, project)
    engine.tend(log, event.action in ("START_TRAINING", "TASKS_CREATED", "PROJECT_UPDATED"))
    return {"status": "ok"}


def train(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    request = messages.read(messages.Train, body)
    log, config, _ = open_project(engine, endpoint, request.project, request.label_config)
    learn(engine, log, config, annotations_in(request.tasks), only_newer=True)
    engine.tend(log, True)
    return {"job": log.version()}


def versions(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """The request names no project, so it gets the current version of each one at this URL."""
    return {"versions": versions_at(engine.database, endpoint)}


def open_project(
    engine: Engine, endpoint: Endpoint, project: str, xml: str
) -> tuple[Log, LabellingConfig, list[Target]]:
    log = Log.open(engine.database, endpoint, project)
    with noting_errors(log):
        return log, *_define(engine, log, xml)


def _define(engine: Engine, log: Log, xml: str) -> tuple[LabellingConfig, list[Target]]:
    config = read_config(xml)
    return config, engine.define(log, config.targets)


def note_project(log: Log, project: messages.Project) -> None:
    TITLE.save(log, shorten(project.title or "", 100))
    if project.total_annotations_number is not None:
        PLATFORM_COUNT.save(log, project.total_annotations_number)


def annotations_in(tasks: Iterable[messages.Task]) -> list[tuple[messages.Annotation, messages.Task]]:
    return [(annotation, task) for task in tasks for annotation in task.annotations]


def learn(
    engine: Engine,
    log: Log,
    config: LabellingConfig,
    annotations: Iterable[tuple[messages.Annotation, messages.Task]],
    *,
    only_newer: bool = False,
) -> None:
    pool, read = engine.pool_of(log), []
    for annotation, task in annotations:
        check_data(task, config)
        read.append((annotation, read_entry(annotation, read_document(task, config), config)))
    # The editor always records the time taken, so without one an annotation may be what `finish` wrote.
    untimed = [entry.document.key for annotation, entry in read if annotation.lead_time is None]
    ours = {key: MachineLabels.of(one) for key, one in pool.standings(untimed).items()} if untimed else {}

    def is_ours(annotation: messages.Annotation, entry: Entry) -> bool:
        written = ours.get(entry.document.key)
        # The note tells where our own record is gone, as after a restore.
        is_noted = any(MACHINE_NOTE in str(result.meta) for result in annotation.result)
        return annotation.lead_time is None and (written.is_same(entry.marks) if written else is_noted)

    if log.record([replace(e, marks=()) if is_ours(a, e) else e for a, e in read], only_newer=only_newer):
        engine.learn_later(log)
    for entry in (entry for annotation, entry in read if asks_for_expert(annotation, config)):
        pool.register([Entry(entry.document.key, entry.document, ())])
        pool.flag_by_person(entry.document.key, entry.author, entry.stamp)
