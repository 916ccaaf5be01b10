"""INCEpTION's export in UIMA CAS XMI."""

import io
import zipfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from recommender.datasets.dataset import Dataset, LabelledFile, choose_target
from recommender.domain import limits
from recommender.domain.documents import Document, Entry, Mark, Span
from recommender.errors import BadInputError, LimitError
from recommender.files.text import read_bytes, suffix_of
from recommender.platforms.inception.features import TEXT, Feature, find_feature, label_features
from recommender.platforms.inception.messages import Metadata, XmiDocument
from recommender.platforms.inception.reading import read_entry

_TYPE_SYSTEM = "TypeSystem.xml"


def read_export(file: LabelledFile) -> Dataset:
    """Read an XMI file beside its type system, or a ZIP of a document or a project. Each sentence becomes an item."""
    path, options = file.path, file.options
    files = dict(_unpack(read_bytes(path), path.name) if suffix_of(path) == ".zip" else _beside(path))
    types = next((data for name, data in files.items() if name.endswith(_TYPE_SYSTEM)), None)
    if types is None:
        raise BadInputError(f"{path.name} comes without {_TYPE_SYSTEM}. Export as UIMA CAS XMI, and pass the ZIP.")
    sources = _sources(files)
    labelled: dict[str, tuple[Feature, list[Entry]]] = {}
    for name, feature in _used_features(types.decode("utf-8-sig", errors="replace"), sources).items():
        read = [read_entry(source, [feature], with_tokens=True) for source in sources]
        if any(mark.labels and mark.target == feature.key for entry in read for mark in entry.marks):
            labelled[name] = feature, read
    feature, read = labelled[choose_target(list(labelled), options.label, path.name)]
    entries = [part for entry in read for part in _by_sentence(entry, feature.key)]
    metadata = Metadata(layer=feature.layer, feature=feature.name, project_id=0, anchoring_mode="tokens")
    target = feature.target(metadata, None)
    own = [(mark, one.document) for one in entries for mark in one.marks if mark.span and mark.target == target.name]
    if target.kind == "span" and all(mark.span == document.extent for mark, document in own):
        whole = ((one, [replace(mark, span=None) for mark in one.marks if mark.labels]) for one in entries)
        entries = [replace(one, marks=tuple(marks)) for one, marks in whole if marks]
        target = replace(target, kind="text")
    return Dataset(target, entries).with_labels()


def _sources(files: Mapping[str, bytes]) -> list[XmiDocument]:
    """Return each document's largest XMI, which has the most marks. A second copy would be scored as a repeat."""
    by_document = {}
    for name in sorted(files, key=lambda name: len(files[name])):
        if name.endswith(".xmi") and "INITIAL_CAS" not in name:
            by_document[name.split("/")[1] if name.startswith("annotation/") else name] = files[name]
    xmis = (by_document[name] for name in sorted(by_document))
    return [XmiDocument(xmi=xmi, document_id=number, user_id="file") for number, xmi in enumerate(xmis, 1)]


def _used_features(types: str, sources: list[XmiDocument]) -> dict[str, Feature]:
    """Return the features of the layers that occur, by LAYER/FEATURE."""
    features = {}
    for layer, name in label_features(types):
        short = layer.rpartition(".")[2]
        if any(f":{short} ".encode() in source.xmi for source in sources):
            features[f"{short}/{name}"] = find_feature(types, layer, name)
    return features


def _by_sentence(entry: Entry, target: str) -> Iterator[Entry]:
    """Yield the sentences from the first mark to the last: the rest of a document may be unread."""
    spans = [mark.span for mark in entry.marks if mark.target == target and mark.span]
    first, last = min((start for start, _ in spans), default=0), max((end for _, end in spans), default=0)
    for number, (start, end) in enumerate(entry.document.sentences):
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


def _beside(path: Path) -> Iterator[tuple[str, bytes]]:
    yield "document.xmi", read_bytes(path)
    if (types := path.with_name(_TYPE_SYSTEM)).exists():
        yield _TYPE_SYSTEM, read_bytes(types)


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
            for path, member in members.items():
                if path.parts[0] in ("source", "annotation" if path.parent.name in curated else "curation"):
                    continue
                if path.suffix == ".zip" and is_outer:
                    inner = _unpack(archive.read(member), name, is_outer=False)
                    yield from ((f"{path}/{one}", content) for one, content in inner)
                elif path.suffix == ".xmi" or path.name == _TYPE_SYSTEM:
                    yield str(path), archive.read(member)
    except (ValidationError, zipfile.BadZipFile) as error:
        raise BadInputError(f"{name} is no ZIP file that can be read.") from error
