"""Reads INCEpTION's exports: UIMA CAS as XMI or JSON, WebAnno TSV 3, and a project backup with any of those."""

import io
import re
import zipfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from cassis import load_cas_from_json, load_typesystem
from pydantic import BaseModel, ValidationError

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.domain import limits
from recommender.domain.documents import Document, Entry, Mark, Span, Target
from recommender.errors import BadInputError, LimitError, shorten
from recommender.files.objects import parse_json_at
from recommender.files.text import read_bytes, read_text
from recommender.platforms.inception.features import TEXT, find_feature, label_features
from recommender.platforms.inception.importable import TYPE_SYSTEM, write_xmi
from recommender.platforms.inception.messages import Metadata, XmiDocument
from recommender.platforms.inception.reading import read_entry
from recommender.platforms.inception.webanno_tsv import is_webanno, read_webanno

_ENDINGS, _STRUCTURES = (".xmi", ".json", ".tsv"), "%FEATURE_STRUCTURES"

# By LAYER/FEATURE, its target and the documents with its marks.
Labelled = dict[str, tuple[Target, list[Entry]]]


def _read(file: LabelledFile) -> Dataset:
    """Each sentence becomes an item."""
    path = file.path
    files = dict(_unpack(read_bytes(path), path.name) if file.ending == ".zip" else _alone(file))
    types = next(
        (data.decode("utf-8-sig", errors="replace") for name, data in files.items() if name.endswith(TYPE_SYSTEM)), None
    )
    labelled: Labelled = {}
    for number, (name, data) in enumerate(_documents(files), 1):
        for feature, (target, entry) in _features_in(name, data, types, number).items():
            labelled.setdefault(feature, (target, []))[1].append(entry)
    if not labelled and file.ending == ".zip" and not any(name.endswith(_ENDINGS) for name in files):
        raise BadInputError(
            f"{path.name} holds no document that can be read. Export it with UIMA CAS XMI as its secondary format."
        )
    used = [
        name
        for name, (target, read) in labelled.items()
        if any(m.labels and m.target == target.name for one in read for m in one.marks)
    ]
    if not used:
        raise BadInputError(f"{path.name} is an export of INCEpTION, but has no annotations with a label.")
    target, read = labelled[choose_target(used, file.options.label, path.name)]
    entries = [part for entry in read for part in _by_sentence(entry, target.name)]
    own = [(mark, one.document) for one in entries for mark in one.marks if mark.span and mark.target == target.name]
    if lost := sum(mark.target == target.name for one in read for mark in one.marks) - len(own):
        file.skipped["annotations that are empty or leave their sentence"] = lost
    if unread := sum(len(one.document.sentences) or 1 for one in read) - len(entries):
        file.skipped["sentences before a document's first annotation or after its last"] = unread
    if target.kind == "span" and all(mark.span == document.extent for mark, document in own):
        whole = ((one, tuple(dict.fromkeys(label for mark in one.marks for label in mark.labels))) for one in entries)
        entries = [replace(one, marks=(Mark(target.name, labels),)) for one, labels in whole if labels]
        target = replace(target, kind="text", several=any(len(one.marks[0].labels) > 1 for one in entries))
    return Dataset.of(replace(target, free_text=""), entries)


def _documents(files: Mapping[str, bytes]) -> list[tuple[str, bytes]]:
    """Return each document's largest file, which has the most marks. A second copy would be scored as a repeat."""
    by_document = {}
    for name in sorted(files, key=lambda name: len(files[name])):
        if name.endswith(_ENDINGS) and "INITIAL_CAS" not in name:
            by_document[name.split("/")[1] if name.startswith(("annotation/", "curation/")) else name] = name
    return [(name, files[name]) for _, name in sorted(by_document.items())]


def _features_in(name: str, data: bytes, types: str | None, number: int) -> dict[str, tuple[Target, Entry]]:
    """Return a document's marks for each LAYER/FEATURE of the layers that occur in it."""
    if name.endswith(".tsv"):
        return read_webanno(re.split("\r\n?|\n", data.decode("utf-8-sig", errors="replace")), name, str(number))
    if name.endswith(".json"):
        data, types = _as_xmi(data, name, types)
    if types is None:
        raise BadInputError(f"{name} comes without {TYPE_SYSTEM}. Export as UIMA CAS XMI, and pass the ZIP.")
    source, found = XmiDocument(xmi=data, document_id=number, user_id="file"), {}
    for layer, feature_name in label_features(types):
        if f":{(short := layer.rpartition('.')[2])} ".encode() in data:
            feature = find_feature(types, layer, feature_name)
            target = feature.target(
                Metadata(layer=layer, feature=feature_name, project_id=0, anchoring_mode="tokens"), None
            )
            entry = read_entry(source, [feature], with_tokens=True)
            # The first label of a relation's end is its layer.
            marks = (
                replace(mark, labels=mark.labels[1:]) if mark.target in feature.ends else mark for mark in entry.marks
            )
            found[f"{short}/{feature_name}"] = target, replace(entry, marks=tuple(marks))
    return found


def _as_xmi(data: bytes, name: str, types: str | None) -> tuple[bytes, str]:
    structures = parse_json_at(text := data.decode("utf-8-sig", errors="replace"), name)
    if not isinstance(structures, dict) or "_views" in structures:
        raise BadInputError(f"{name} is in the legacy form of UIMA CAS JSON. Export it as UIMA CAS JSON 0.4.0 or XMI.")
    if not any("begin" in one or "end" in one for one in structures.get(_STRUCTURES, ()) if isinstance(one, dict)):
        raise BadInputError(f"{name} is UIMA CAS JSON, but has no annotations.")
    try:
        cas = load_cas_from_json(text, load_typesystem(types) if types else None)
        return cas.to_xmi().encode(), cas.typesystem.to_xml()
    except Exception as error:  # cassis raises whatever a malformed document happens to cause.
        raise BadInputError(f"{name} is no UIMA CAS JSON that can be read: {shorten(repr(error), 120)}") from error


def _by_sentence(entry: Entry, target: str) -> Iterator[Entry]:
    """Yield the sentences from the first mark to the last: the rest of a document may be unread."""
    spans = [mark.span for mark in entry.marks if mark.target == target and mark.span]
    first, last = min((start for start, _ in spans), default=0), max((end for _, end in spans), default=0)
    for number, (start, end) in enumerate(entry.document.sentences or [(0, len(entry.document.texts[TEXT]))]):
        if end > first and start < last:
            document, marks = _excerpt(entry, f"{entry.document.key}.{number}", start, end)
            yield Entry(document.key, document, (*marks, Mark(target, ())))


def _excerpt(entry: Entry, key: str, start: int, end: int) -> tuple[Document, list[Mark]]:
    """Return a sentence as a document of its own, and the marks that lie wholly in it."""

    def inside(span: Span | None) -> Span | None:
        return (span[0] - start, span[1] - start) if span and start <= span[0] < span[1] <= end else None

    tokens, marks = entry.document.tokens, entry.marks
    tokens = tokens[bisect_left(tokens, (start, 0)) : bisect_left(tokens, (end, 0))]
    marks = marks[bisect_left(marks, start, key=_start) : bisect_left(marks, end, key=_start)]
    kept = (mark for mark in marks if inside(mark.span) and inside(mark.to or mark.span))
    text = entry.document.texts[TEXT][start:end]
    document = Document(key, {TEXT: text}, ((0, len(text)),), tuple(filter(None, map(inside, tokens))))
    return document, [replace(mark, span=inside(mark.span), to=inside(mark.to)) for mark in kept]


def _start(mark: Mark) -> int:
    return mark.span[0] if mark.span else 0


def _alone(file: LabelledFile) -> Iterator[tuple[str, bytes]]:
    """Yield a document under the ending of its format, and any type system that lies beside it."""
    ending = ".tsv" if _is_tsv(file) else ".json" if _is_json(file) else ".xmi"
    data = read_bytes(file.path) if ending == ".xmi" else read_text(file.path, file.options.encoding).encode()
    yield file.path.with_suffix(ending).name, data
    if (types := file.path.with_name(TYPE_SYSTEM)).exists():
        yield TYPE_SYSTEM, read_bytes(types)


def _is_tsv(file: LabelledFile) -> bool:
    return any(map(is_webanno, file.first_lines[:5]))


def _is_json(file: LabelledFile) -> bool:
    return file.ending == ".json" and any(
        re.search(r'"%(TYPES|HEADER|FEATURE_STRUCTURES)"|"_context"\s*:\s*\{', line) for line in file.first_lines
    )


class _SourceDocument(BaseModel):
    name: str
    state: str | None = None


class _Project(BaseModel):
    source_documents: list[_SourceDocument] = []


def _uncurated(archive: zipfile.ZipFile) -> set[str]:
    """Return the documents whose curation the project's description does not call finished."""
    descriptions = (name for name in archive.namelist() if name.startswith("exportedproject"))
    documents = (
        one for name in descriptions for one in _Project.model_validate_json(archive.read(name)).source_documents
    )
    return {one.name for one in documents if one.state not in (None, "CURATION_FINISHED")}


def _unpack(data: bytes, name: str, *, is_outer: bool = True) -> Iterator[tuple[str, bytes]]:
    """Yield the files of an export, which holds a ZIP for each annotator's document.

    Finished curation replaces those.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {PurePosixPath(one.filename): one for one in archive.infolist()}
            if sum(one.file_size for one in members.values()) > limits.FILE_BYTES:
                raise LimitError(f"{name} unpacks to more than the limit of {limits.FILE_BYTES // 1024**2:,} MB.")
            curated = {path.parent.name for path in members if path.parts[0] == "curation"} - _uncurated(archive)
            is_backup = any(path.name.startswith("exportedproject") for path in members)
            for path, member in members.items():
                if path.parts[0] in ("source", "annotation" if path.parent.name in curated else "curation"):
                    continue
                if path.suffix == ".zip" and is_outer:
                    inner = _unpack(archive.read(member), name, is_outer=False)
                    yield from ((f"{path}/{one}", content) for one, content in inner)
                elif path.name == TYPE_SYSTEM or (
                    path.suffix in _ENDINGS and (not is_backup or path.parts[0] in ("annotation", "curation"))
                ):
                    yield str(path), archive.read(member)
    except (ValidationError, zipfile.BadZipFile) as error:
        raise BadInputError(f"{name} is no ZIP file that can be read.") from error


FORMATS = (
    Format("INCEpTION export", lambda file: file.ending == ".zip", _read),
    Format("UIMA CAS XMI", lambda file: file.ending == ".xmi", _read, ".xmi", write_xmi),
    Format("UIMA CAS JSON", _is_json, _read),
    Format("WebAnno TSV 3", _is_tsv, _read),
)
