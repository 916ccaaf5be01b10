"""Answers INCEpTION's requests. A train request is committed before it is answered."""

import time
from collections.abc import Sequence

from recommender.domain import limits
from recommender.domain.documents import Entry, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.inception import messages
from recommender.platforms.inception.features import Feature, find_feature, flag_feature
from recommender.platforms.inception.flags import flags_for
from recommender.platforms.inception.reading import read_entry, read_for, teaching
from recommender.platforms.inception.writing import write_reply
from recommender.platforms.parsing import Body, in_chunks, parse_request, parse_request_of
from recommender.projects.engine import Engine
from recommender.projects.platform import Route
from recommender.projects.preparing import MOST_CHARACTERS
from recommender.projects.project import Project
from recommender.projects.skipping import Skipped
from recommender.store.directory import features_of
from recommender.store.log import Endpoint
from recommender.store.notes import noting_errors
from recommender.store.targets import targets_of
from recommender.suggesting.replies import SuggestOptions

# INCEpTION waits 30 s. The rest is for explaining and writing the reply to a long document.
_FINDING_SECONDS = 22.0


def train(engine: Engine, endpoint: Endpoint, body: Body) -> None:
    """Record an annotator's documents. Every edit resends all of them, so only the changed ones are parsed."""
    request, sent = parse_request_of(messages.TrainDocuments, body, "documents", messages.SentDocument)
    feature = find_feature(request.type_system, request.metadata.layer, request.metadata.feature)
    for annotator, documents in messages.by_annotator(sent).items():
        project = Project.open(engine, endpoint, str(request.metadata.project_id), feature.key).seen_by(annotator)
        # Only predict requests carry the tagset.
        target = feature.target(request.metadata, next((one.labels for one in targets_of(project.log)), None))
        with noting_errors(project.log):
            project.define([target])
            if annotator not in project.machine_users():
                _record(project, annotator, documents, target, feature)


def _record(
    project: Project, annotator: str, documents: Sequence[messages.SentDocument], target: Target, feature: Feature
) -> None:
    """Record the changed documents. A document that cannot be read keeps what was last learnt from it."""
    held, sent = project.log.fingerprints(annotator), {one.key: one.fingerprint for one in documents}
    changed, skipped = [one for one in documents if held.get(one.key) != sent[one.key]], Skipped(project.log)
    unopened, room = list[Entry](), MOST_CHARACTERS

    def parsed(chunk: Sequence[messages.SentDocument]) -> list[Entry]:
        nonlocal room
        entries = []
        for document in chunk:
            with skipped.trying(messages.document_name(document.document_id, annotator)):
                entries.append(teaching(entry := read_for(document.parse(), target, feature), target))
                if room > 0 and not entries[-1].marks and entry.key not in held:
                    unopened.append(entry)
                    room -= entry.document.length
        return entries

    project.record_all_of(annotator, map(parsed, in_chunks(changed)), sent)
    skipped.save()
    if unopened:
        # One that is deleted or forgotten in the meantime loses its fingerprint.
        kept = (one for one in unopened if project.log.fingerprints(annotator).get(one.key))
        project.prepare_when_idle(target, kept, unopened[0].key)
    if len(changed) == len(documents):
        skipped.raise_if_all()


def predict(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, str]:
    options = SuggestOptions(time.monotonic() + _FINDING_SECONDS)
    request, _ = parse_request(messages.PredictDocument, body, most=limits.DOCUMENT_BYTES)
    feature = find_feature(request.type_system, request.metadata.layer, request.metadata.feature)
    target = feature.target(request.metadata, request.labels(feature.layer, feature.name))
    project = _open(engine, endpoint, request, feature.key)
    with noting_errors(project.log):
        entry = read_for(request.document, target, feature)
        [target] = project.define([target])
        # The document is learnt too: training is off by default, and no train request follows the deletion of a
        # project's last annotation. Only a later stamp shows that an empty document is that and not an older state.
        taught = teaching(entry, target)
        if entry.author not in project.machine_users():
            project.record([taught], only_newer=not taught.marks)
        return write_reply(entry, feature, project.suggest_to_author(target, entry, options))


def expert_train(engine: Engine, endpoint: Endpoint, body: Body, **_: str) -> None:
    """Check the request and learn nothing, because flags are not labels."""
    request, _lists = parse_request(messages.TrainDocuments, body, "documents")
    flag_feature(request.type_system, request.metadata)


def expert_predict(engine: Engine, endpoint: Endpoint, body: Body, **suffix: str) -> dict[str, str]:
    """Suggest the flag, as the value of the request's own feature, for the labels that the URL's suffix names."""
    # A suggestion keeps its flag after it is accepted, because the two are accepted one after the other.
    options = SuggestOptions(time.monotonic() + _FINDING_SECONDS, with_decided=True)
    request, _ = parse_request(messages.PredictDocument, body, most=limits.DOCUMENT_BYTES)
    flag = flag_feature(request.type_system, request.metadata)
    key = _reported_feature(engine, endpoint, request, "{layer}/{feature}".format(**suffix) if suffix else "")
    if key == flag.key:
        raise UnsupportedError("The flag would overwrite the labels. Give it a string feature or layer of its own.")
    project = _open(engine, endpoint, request, key) if key else None
    if project is None or not (targets := targets_of(project.log)):
        return write_reply(read_entry(request.document, [flag]), flag, [])
    feature = find_feature(request.type_system, *targets[0].name.rsplit("/", 1))
    if flag.ends and flag.ends != feature.ends:
        raise UnsupportedError(
            "Only relations between the same spans can be flagged on a relation layer. Use a span layer."
        )
    entry = read_for(request.document, targets[0], feature, flag)
    advice = project.suggest_to_author(targets[0], entry, options)
    return write_reply(entry, flag, flags_for(entry, flag, request.metadata, advice))


EXPERT_ENDINGS = ("/expert", "/expert/<layer>/<feature>")
_TRAIN, _PREDICT = (messages.TrainDocuments, limits.CORPUS_BYTES), (messages.PredictDocument, limits.DOCUMENT_BYTES)
ROUTES = (
    Route("/train", train, "Take an annotator's documents", *_TRAIN),
    Route("/predict", predict, "Suggestions for a document", *_PREDICT),
    *(Route(f"{ending}/train", expert_train, "Learns nothing", *_TRAIN) for ending in EXPERT_ENDINGS),
    *(Route(f"{ending}/predict", expert_predict, "Flags for a document", *_PREDICT) for ending in EXPERT_ENDINGS),
)


def _open(engine: Engine, endpoint: Endpoint, request: messages.PredictDocument, feature: str) -> Project:
    return Project.open(engine, endpoint, str(request.metadata.project_id), feature).seen_by(request.document.user_id)


def _reported_feature(engine: Engine, endpoint: Endpoint, request: messages.PredictDocument, wanted: str) -> str | None:
    """Return the feature whose flags to suggest, or None if INCEpTION has not asked about any yet."""
    known = features_of(engine.database, endpoint, str(request.metadata.project_id))
    if wanted:
        matches = [key for key in known if key == wanted or key.endswith(f".{wanted}")]
    else:
        # A flag on a layer that has labels is about those, even before INCEpTION has asked for them.
        layer = request.metadata.layer
        known = {key: learnt for key, learnt in known.items() if key.startswith(f"{layer}/")} or known
        matches = [key for key, learnt in known.items() if learnt] or list(known)
    if len(matches) == 1 or not known:
        return next(iter(matches), None)
    choices = ", ".join(f"/expert/{shorten(key, 120)}" for key in list(known)[:10])
    raise UnsupportedError(f"The URL must name the labels to report on. End it with one of: {choices}")
