"""INCEpTION's routes. A train request is committed before it is answered, and never refused for being busy."""

import time
from dataclasses import replace

from recommender.documents import FLAG, Advice, Entry, Option, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.inception import messages
from recommender.platforms.inception.features import Feature, find_feature, flag_feature, label_feature
from recommender.platforms.inception.xmi import read_entry, write_reply
from recommender.platforms.parsing import parse_json
from recommender.service.advising import Question, advise
from recommender.service.engine import Engine
from recommender.store.directory import features_of
from recommender.store.log import Endpoint, Log
from recommender.store.targets import targets_of

# INCEpTION waits 30 s. The rest is for looking up and writing the reply to a long document.
_ENCODING_SECONDS = 20.0


def train(engine: Engine, endpoint: Endpoint, body: bytes) -> None:
    """Every edit resends every document, so only those with a new fingerprint are parsed."""
    request = parse_json(messages.Train, body)
    feature = label_feature(request.type_system, request.metadata)
    for annotator, documents in request.by_annotator().items():
        log = Log.open(engine.database, endpoint, str(request.metadata.project_id), feature.key, annotator)
        held, sent = log.fingerprints(), {document.key: document.fingerprint for document in documents}
        parsed = [read_entry(one, [feature]) for one in documents if held.get(one.key) != sent[one.key]]
        if not targets_of(log):
            engine.define(log, [feature.target(None)])
        if log.synchronise(sent, parsed, sent):
            engine.learn_later(log)


def predict(engine: Engine, endpoint: Endpoint, body: bytes) -> dict[str, str]:
    deadline = time.monotonic() + _ENCODING_SECONDS
    request = parse_json(messages.Predict, body)
    feature = label_feature(request.type_system, request.metadata)
    entry = read_entry(request.document, [feature])
    log, target = _open(engine, endpoint, request, feature)
    # The document is learnt too: training is off by default, and no train request follows the deletion of a project's
    # last annotation. Only a later stamp shows that an empty document is that deletion and not an older state.
    if log.record([entry], only_newer=not entry.marks):
        engine.learn_later(log)
    question = _question(entry, feature)
    [advice] = advise(engine, log, target, [question], deadline=deadline, skip_decided=True)
    return write_reply(entry.document, feature, advice)


def expert_train(engine: Engine, endpoint: Endpoint, body: bytes, **_: str) -> None:
    """Flags are not labels, so there is nothing to learn."""
    request = parse_json(messages.Train, body)
    flag_feature(request.type_system, request.metadata)


def expert_predict(engine: Engine, endpoint: Endpoint, body: bytes, **suffix: str) -> dict[str, str]:
    """Suggests the flag, as the value of the request's own feature, for the labels that the URL's suffix names."""
    deadline = time.monotonic() + _ENCODING_SECONDS
    request = parse_json(messages.Predict, body)
    flag = flag_feature(request.type_system, request.metadata)
    feature = _reported_feature(engine, endpoint, request, "{layer}/{feature}".format(**suffix) if suffix else "")
    entry = read_entry(request.document, [flag, *([feature] if feature else [])])
    flags: list[Advice] = []
    if feature:
        if feature.key == flag.key:
            raise UnsupportedError("The flag would overwrite the labels. Give it a string feature or layer of its own.")
        log, target = _open(engine, endpoint, request, feature)
        # A sentence keeps its flag after it is labelled, because the two are accepted one after the other.
        [advice] = advise(engine, log, target, [_question(entry, feature)], deadline=deadline)
        accepted = {mark.span for mark in entry.marks if mark.target == flag.key and mark.labels}
        flags = [
            replace(one, options=(Option(FLAG, round(one.error, 4), one.options[0].explanation),))
            for one in advice
            if one.flagged and (one.span or entry.document.extent) not in accepted
        ]
    return write_reply(entry.document, flag, flags)


def _open(engine: Engine, endpoint: Endpoint, request: messages.Predict, feature: Feature) -> tuple[Log, Target]:
    log = Log.open(engine.database, endpoint, str(request.metadata.project_id), feature.key, request.document.user_id)
    [target] = engine.define(log, [feature.target(request.labels(feature.layer, feature.name))])
    return log, target


def _question(entry: Entry, feature: Feature) -> Question:
    marks = [mark for mark in entry.marks if mark.target == feature.key]
    return Question(entry.document, marks, {mark.span for mark in marks if mark.span and mark.labels})


def _reported_feature(engine: Engine, endpoint: Endpoint, request: messages.Predict, wanted: str) -> Feature | None:
    """None while the first recommender has not been called yet, so that there is nothing to report on."""
    known = features_of(engine.database, endpoint, str(request.metadata.project_id))
    if wanted:
        matches = [key for key in known if key == wanted or key.endswith(f".{wanted}")]
    else:
        matches = [key for key, learnt in known.items() if learnt] or list(known)
    if len(matches) == 1:
        layer, _, name = matches[0].rpartition("/")
        return find_feature(request.type_system, layer, name)
    if not known:
        return None
    choices = ", ".join(f"/expert/{shorten(key, 120)}" for key in list(known)[:10])
    raise UnsupportedError(f"The URL must name the labels to report on. End it with one of: {choices}")
