"""The platforms' own exports: Label Studio's JSON, and INCEpTION's XMI."""

import io
import zipfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from lxml import etree
from lxml.builder import E
from pydantic import ValidationError

from recommender import limits
from recommender.documents import FLAG, Document, Entry, Mark, Span
from recommender.errors import BadInputError, LimitError, describe, shorten
from recommender.files.dataset import Dataset, Options
from recommender.files.text import read_bytes
from recommender.platforms.inception.features import TEXT, find_feature, label_features
from recommender.platforms.inception.messages import Metadata, XmiDocument
from recommender.platforms.inception.reading import read_entry as read_xmi
from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.messages import Task
from recommender.platforms.label_studio.tasks import read_document, read_entry

_TYPE_SYSTEM = "TypeSystem.xml"
_CONTROLS = {"choices": "Choices", "taxonomy": "Taxonomy", "rating": "Rating", "labels": "Labels"}


def is_label_studio(first: Any) -> bool:
    return isinstance(first, dict) and {"data", "annotations"} <= first.keys()


def read_label_studio(objects: Sequence[tuple[str, Any]], name: str, options: Options) -> Dataset:
    """An export has no labelling config, so one is made up from its results. Each task counts once."""
    tasks: list[Task] = []
    for place, one in objects:
        try:
            tasks.append(Task.model_validate({"id": len(tasks) + 1} | one))
        except (TypeError, ValidationError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else "it is no object"
            raise BadInputError(f"{place} is no task of Label Studio: {cause}.") from error
    config = read_config(_config(tasks, name, options))
    targets = {"relations" if target.kind == "relation" else target.name: target for target in config.targets}
    target, entries = targets[_choose(list(targets), options.label, name)], []
    for task in tasks:
        read = (read_entry(annotation, read_document(task, config), config) for annotation in task.annotations)
        decided = [one for one in read if any(mark.target == target.name for mark in one.marks)]
        entries += sorted(decided, key=lambda one: one.stamp)[-1:]
    return Dataset(target, [replace(one, stamp=0) for one in entries]).with_labels()


def _config(tasks: Sequence[Task], name: str, options: Options) -> str:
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
            control = E(
                _CONTROLS[one.type], E.Choice(value="?"), name=one.from_name, toName=keys[0], perRegion=on_region
            )
            control = controls.setdefault(one.from_name, control)
            if isinstance(chosen := value.get(one.type), list) and len(chosen) > 1:
                control.set("choice", "multiple")
    if not controls:
        raise BadInputError(f"{name} holds no choices, ratings or spans.")
    return etree.tostring(
        E.View(*(E.Text(name=key, value=f"${key}") for key in keys), *controls.values()), encoding=str
    )


def read_inception(path: Path, options: Options) -> Dataset:
    """An XMI file beside its type system, or a ZIP of a document or a project. Each sentence is an item."""
    files = dict(_unpack(read_bytes(path), path.name) if path.suffix.lower() == ".zip" else _beside(path))
    types = next((data.decode("utf-8-sig") for name, data in files.items() if name.endswith(_TYPE_SYSTEM)), None)
    if types is None:
        raise BadInputError(f"{path.name} comes without {_TYPE_SYSTEM}. Export as UIMA CAS XMI, and pass the ZIP.")
    # A second annotator's copy would be scored as a repeat. The largest has the most marks.
    named = sorted(
        ((n, d) for n, d in files.items() if n.endswith(".xmi") and "INITIAL_CAS" not in n), key=lambda one: len(one[1])
    )
    by_document = {name.split("/")[1] if name.startswith("annotation/") else name: data for name, data in named}
    xmis = [by_document[name] for name in sorted(by_document)]
    sources = [XmiDocument(xmi=xmi, document_id=number, user_id="file") for number, xmi in enumerate(xmis, 1)]
    used = {
        f"{layer.rpartition('.')[2]}/{name}": (layer, name)
        for layer, name in label_features(types)
        if any(f":{layer.rpartition('.')[2]} ".encode() in xmi for xmi in xmis)
    }
    features = {key: find_feature(types, *both) for key, both in used.items()}
    read = {key: [read_xmi(one, [feature], with_tokens=True) for one in sources] for key, feature in features.items()}
    labelled = [
        key
        for key, some in read.items()
        if any(m.labels for e in some for m in e.marks if m.target == features[key].key)
    ]
    key = _choose(labelled, options.label, path.name)
    entries = [part for entry in read[key] for part in _by_sentence(entry, features[key].key)]
    metadata = Metadata(layer=used[key][0], feature=used[key][1], project_id=0, anchoring_mode="tokens")
    target = features[key].target(metadata, None)
    own = [(mark, one.document) for one in entries for mark in one.marks if mark.span and mark.target == target.name]
    if target.kind == "span" and all(mark.span == document.extent for mark, document in own):
        whole = ((one, [replace(mark, span=None) for mark in one.marks if mark.labels]) for one in entries)
        entries = [replace(one, marks=tuple(marks)) for one, marks in whole if marks]
        target = replace(target, kind="text")
    return Dataset(target, entries).with_labels()


def _by_sentence(entry: Entry, target: str) -> Iterator[Entry]:
    """The sentences from the first mark to the last: the rest of a document may be unread."""
    spans = [mark.span for mark in entry.marks if mark.target == target and mark.span]
    first, last, document = min(spans, default=(0, 0))[0], max((end for _, end in spans), default=0), entry.document
    for number, (start, end) in enumerate(document.sentences):

        def inside(span: Span | None, start: int = start, end: int = end) -> Span | None:
            return (span[0] - start, span[1] - start) if span and start <= span[0] < span[1] <= end else None

        if end > first and start < last:
            tokens = tuple(
                filter(
                    None,
                    map(
                        inside,
                        document.tokens[
                            bisect_left(document.tokens, (start, 0)) : bisect_left(document.tokens, (end, 0))
                        ],
                    ),
                )
            )
            part = Document(
                f"{document.key}.{number}", {TEXT: document.texts[TEXT][start:end]}, ((0, end - start),), tokens
            )
            near = entry.marks[
                bisect_left(entry.marks, (start, 0), key=_span) : bisect_left(entry.marks, (end, 0), key=_span)
            ]
            marks = [
                replace(m, span=inside(m.span), to=inside(m.to))
                for m in near
                if inside(m.span) and inside(m.to or m.span)
            ]
            yield Entry(part.key, part, (*marks, Mark(target, ())))


def _span(mark: Mark) -> Span:
    return mark.span or (0, 0)


def _beside(path: Path) -> Iterator[tuple[str, bytes]]:
    yield "document.xmi", read_bytes(path)
    if (types := path.with_name(_TYPE_SYSTEM)).exists():
        yield _TYPE_SYSTEM, read_bytes(types)


def _unpack(data: bytes, name: str, *, is_outer: bool = True) -> Iterator[tuple[str, bytes]]:
    """A project's export holds a ZIP for each annotator's document. Where a document is curated, that alone counts."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {PurePosixPath(one.filename): one for one in archive.infolist()}
            if sum(one.file_size for one in members.values()) > limits.FILE_BYTES:
                raise LimitError(f"{name} unpacks to more than the limit of {limits.FILE_BYTES // 1024**2:,} MB.")
            curated = {path.parent.name for path in members if path.parts[0] == "curation"}
            for path, member in members.items():
                if path.parts[0] == "source" or (path.parts[0] == "annotation" and path.parent.name in curated):
                    continue
                if path.suffix == ".zip" and is_outer:
                    inner = _unpack(archive.read(member), name, is_outer=False)
                    yield from ((f"{path}/{one}", content) for one, content in inner)
                elif path.suffix == ".xmi" or path.name == _TYPE_SYSTEM:
                    yield str(path), archive.read(member)
    except zipfile.BadZipFile as error:
        raise BadInputError(f"{name} is no ZIP file that can be read.") from error


def _choose(choices: Sequence[str], wanted: str | None, name: str) -> str:
    matches = [
        one
        for one in choices
        if wanted is None or wanted.casefold() in (one.casefold(), one.partition("/")[0].casefold())
    ]
    if not choices:
        raise BadInputError(f"{name} holds no label.")
    if len(matches) != 1:
        raise BadInputError(
            f"Say what to read from {name} with --label. The choices are {shorten(', '.join(choices), 300)}."
        )
    return matches[0]
