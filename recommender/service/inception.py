"""INCEpTION's routes. A train request is committed before it is answered, and never refused for being busy."""

import time
from collections.abc import Sequence
from dataclasses import replace

from recommender import limits
from recommender.documents import FLAG, Advice, Document, Entry, Option, Span, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.inception import messages
from recommender.platforms.inception.features import HOST, Feature, find_feature, flag_feature
from recommender.platforms.inception.reading import read_entry
from recommender.platforms.inception.writing import write_reply
from recommender.platforms.parsing import Body, decode, in_chunks, parse_request
from recommender.service.advising import Manner, advise
from recommender.service.auditing import has_audit, register
from recommender.service.engine import Engine, noting_errors
from recommender.service.finding import Question
from recommender.service.skipping import Skipped
from recommender.store.directory import features_of
from recommender.store.log import IMPORTED, Endpoint, Log
from recommender.store.targets import targets_of
from recommender.tasks.reading import hull

# INCEpTION waits 30 s. The rest is for explaining and writing the reply to a long document.
_FINDING_SECONDS = 22.0


def train(engine: Engine, endpoint: Endpoint, body: Body) -> None:
    """Every edit resends every document, so only those with a new fingerprint are parsed."""
    request, lists = parse_request(messages.Train, body, "documents")
    feature = find_feature(request.type_system, request.metadata.layer, request.metadata.feature)
    sent = [decode(one, messages.SentDocument) for one in lists["documents"]]
    for annotator, documents in messages.by_annotator(sent).items():
        log = _open(engine, endpoint, request.metadata, feature.key, annotator)
        # Only predict requests carry the tagset.
        target = feature.target(request.metadata, next((one.labels for one in targets_of(log)), None))
        with noting_errors(log):
            engine.define(log, [target])
            if annotator not in engine.machine_users(log):
                _learn(engine, log, annotator, documents, target, feature)


def _learn(
    engine: Engine,
    log: Log,
    annotator: str,
    documents: Sequence[messages.SentDocument],
    target: Target,
    feature: Feature,
) -> None:
    """A document that cannot be read keeps what was last learnt from it."""
    held, sent = log.fingerprints(annotator), {document.key: document.fingerprint for document in documents}
    changed, skipped, has_changed = (
        [one for one in documents if held.get(one.key) != sent[one.key]],
        Skipped(log),
        False,
    )
    for chunk in in_chunks(changed):
        parsed = []
        for document in chunk:
            with skipped.trying(document_name(document.document_id, annotator)):
                parsed.append(teaching(read(document.parse(), target, feature), target))
        has_changed |= log.synchronise(parsed, sent)
    if log.retire(annotator, sent, keep_finished=True) or has_changed:
        engine.learn_later(log)
    skipped.save()
    if len(changed) == len(documents):
        skipped.raise_if_all()


def document_name(document: int, annotator: str = "") -> str:
    return f"Document {document} of {annotator}" if annotator else f"Document {document}"


def predict(engine: Engine, endpoint: Endpoint, body: Body) -> dict[str, str]:
    manner = Manner(time.monotonic() + _FINDING_SECONDS)
    request, _ = parse_request(messages.Predict, body, most=limits.DOCUMENT_BYTES)
    feature = find_feature(request.type_system, request.metadata.layer, request.metadata.feature)
    target = feature.target(request.metadata, request.labels(feature.layer, feature.name))
    log = _open(engine, endpoint, request.metadata, feature.key, request.document.user_id)
    with noting_errors(log):
        entry = read(request.document, target, feature)
        [target] = engine.define(log, [target])
        # The document is learnt too: training is off by default, and no train request follows the deletion of a
        # project's last annotation. Only a later stamp shows that an empty document is that and not an older state.
        taught = teaching(entry, target)
        if entry.author not in engine.machine_users(log) and log.record([taught], only_newer=not taught.marks):
            engine.learn_later(log)
        return write_reply(entry, feature, _advice(engine, log, target, entry, manner))


def _advice(engine: Engine, log: Log, target: Target, entry: Entry, manner: Manner) -> Sequence[Advice]:
    """A document of the audit gets none."""
    key = entry.document.key
    if has_audit(engine, log):
        standings = engine.pool_of(log).standings([key]) or register(engine, log, [unlabelled(entry, target)])
        if key in standings and standings[key].audit:
            return ()
    if log.authors_on(key) - {entry.author, IMPORTED}:
        # A learner that knows another person's work on this very document would give it away.
        log = log.seen_by(entry.author, alone=True)
    [reply] = advise(engine, log, target, [Question(entry.document, entry.marks)], manner)
    return reply.advice if reply else ()


def expert_train(engine: Engine, endpoint: Endpoint, body: Body, **_: str) -> None:
    """Flags are not labels, so there is nothing to learn."""
    request, _lists = parse_request(messages.Train, body, "documents")
    flag_feature(request.type_system, request.metadata)


def expert_predict(engine: Engine, endpoint: Endpoint, body: Body, **suffix: str) -> dict[str, str]:
    """Suggests the flag, as the value of the request's own feature, for the labels that the URL's suffix names."""
    # A suggestion keeps its flag after it is accepted, because the two are accepted one after the other.
    manner = Manner(time.monotonic() + _FINDING_SECONDS, with_decided=True)
    request, _ = parse_request(messages.Predict, body, most=limits.DOCUMENT_BYTES)
    flag = flag_feature(request.type_system, request.metadata)
    key = _reported_feature(engine, endpoint, request, "{layer}/{feature}".format(**suffix) if suffix else "")
    if key == flag.key:
        raise UnsupportedError("The flag would overwrite the labels. Give it a string feature or layer of its own.")
    log = _open(engine, endpoint, request.metadata, key, request.document.user_id) if key else None
    if log is None or not (targets := targets_of(log)):
        return write_reply(read_entry(request.document, [flag]), flag, [])
    feature = find_feature(request.type_system, *targets[0].name.rsplit("/", 1))
    if flag.ends and flag.ends != feature.ends:
        raise UnsupportedError(
            "Only relations between the same spans can be flagged on a relation layer. Use a span layer."
        )
    entry = read(request.document, targets[0], feature, flag)
    advice = _advice(engine, log, targets[0], entry, manner)
    return write_reply(entry, flag, flags_for(entry, flag, request.metadata, advice))


def read(source: messages.XmiDocument, target: Target, *features: Feature) -> Entry:
    return read_entry(source, features, with_tokens=target.kind != "sentence" and not target.by_character)


def teaching(entry: Entry, target: Target) -> Entry:
    """Spans alone teach nothing about their relations."""
    return entry if any(mark.target == target.name for mark in entry.marks) else replace(entry, marks=())


def unlabelled(entry: Entry, target: Target) -> Entry:
    """The document with the spans that its relations would join."""
    return Entry(entry.document.key, entry.document, tuple(mark for mark in entry.marks if mark.target != target.name))


def _open(engine: Engine, endpoint: Endpoint, metadata: messages.Metadata, feature: str, annotator: str) -> Log:
    log = Log.open(engine.database, endpoint, str(metadata.project_id), feature)
    return log if engine.settings_of(log).share_memory else log.seen_by(annotator)


def flags_for(entry: Entry, flag: Feature, metadata: messages.Metadata, advice: Sequence[Advice]) -> list[Advice]:
    """The flags that have not been accepted yet, where the flag's own layer can hold them."""
    accepted = {(mark.span, mark.to) for mark in entry.marks if mark.target == flag.key and mark.labels}
    flags = {}
    for one in (one for one in advice if one.flagged):
        span, to = one.span or entry.document.extent, one.to
        if HOST not in flag.ends:
            span, to = _anchored(hull(span, to), entry.document, metadata), None
        if (span, to) not in accepted:
            options = (Option(FLAG, round(one.error, 4), one.explanation),)
            flags[span, to] = replace(one, span=span, to=to, options=options, chosen=1)
    return list(flags.values())


def _anchored(span: Span, document: Document, metadata: messages.Metadata) -> Span:
    """INCEpTION drops a suggestion that does not cover whole sentences, or one token, if its layer asks for that."""
    if metadata.anchoring_mode == "singleToken" and not document.tokens:
        raise UnsupportedError(
            "The flag covers more than a token. Use a span layer that is not limited to single tokens."
        )
    anchors = {"sentences": document.sentences, "singleToken": document.tokens}.get(metadata.anchoring_mode, ())
    touched = [(start, end) for start, end in anchors if start < span[1] and end > span[0]] or [span]
    return touched[0] if metadata.anchoring_mode == "singleToken" else (touched[0][0], touched[-1][1])


def _reported_feature(engine: Engine, endpoint: Endpoint, request: messages.Predict, wanted: str) -> str | None:
    """None while the first recommender has not been called yet, so that there is nothing to report on."""
    known = features_of(engine.database, endpoint, str(request.metadata.project_id))
    if wanted:
        matches = [key for key in known if key == wanted or key.endswith(f".{wanted}")]
    else:
        matches = [key for key, learnt in known.items() if learnt] or list(known)
    if len(matches) == 1 or not known:
        return next(iter(matches), None)
    choices = ", ".join(f"/expert/{shorten(key, 120)}" for key in list(known)[:10])
    raise UnsupportedError(f"The URL must name the labels to report on. End it with one of: {choices}")
