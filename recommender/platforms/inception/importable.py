"""Writes labels as one XMI document that INCEpTION imports, with a sentence for each item."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from cassis import Cas, TypeSystem, load_typesystem, merge_typesystems

from recommender.datasets.format import Export
from recommender.domain.documents import Entry, Span
from recommender.domain.segmentation import segment
from recommender.errors import BadInputError
from recommender.files.output import replacing
from recommender.platforms.inception.features import DEPENDENT, GOVERNOR, SENTENCE, TOKEN
from recommender.platforms.inception.writing import legal

TYPE_SYSTEM = "TypeSystem.xml"
# As in the project that `recommender manifest` writes.
_USUAL = {"text": "custom.Topic/label", "span": "custom.Entity/label", "relation": "custom.Relation/label"}


def write_xmi(path: Path, export: Export) -> int:
    """Labels from INCEpTION keep their layer and feature. The type system is written beside the file."""
    dataset = export.dataset()
    target, types = dataset.target, TypeSystem()
    if target.kind not in _USUAL or len(target.fields) > 1:
        raise BadInputError("INCEpTION has no layer for these labels. Choose another ending.")
    layer, _, feature = (export.name if export.platform == "inception" else _USUAL[target.kind]).rpartition("/")
    host = types.create_type(_USUAL["span"].partition("/")[0]) if target.hosts else None
    sentence, token, own = (types.create_type(name) for name in (SENTENCE, TOKEN, layer))
    types.create_feature(own, feature, "uima.cas.String")
    if host:
        types.create_feature(host, "label", "uima.cas.String")
        for end in (GOVERNOR, DEPENDENT):
            types.create_feature(own, end, host)
    cas = Cas(types)
    cas.sofa_string = "\n".join(legal(entry.document.texts["text"]) for entry in dataset.entries)

    def add(kind: Any, span: Span, **values: Any) -> Any:
        cas.add(annotation := kind(begin=start + span[0], end=start + span[1], **values))
        return annotation

    start = 0
    for entry in dataset.entries:
        tokens = _tokens(entry)
        whole, placed = (
            (tokens[0][0], tokens[-1][1]) if tokens else (0, 0),
            [mark for mark in entry.marks if mark.labels],
        )
        for kind, span in [(sentence, whole), *((token, one) for one in tokens)] if tokens else ():
            add(kind, span)
        ends = {
            m.span: add(host, m.span, label=m.labels[-1] if m.labels else None)
            for m in entry.marks[::-1]
            if m.span and m.target in target.hosts
        }
        for mark, label in ((one, label) for one in placed if one.target == target.name for label in one.labels):
            joined = {GOVERNOR: ends[mark.span], DEPENDENT: ends[mark.to]} if mark.span and mark.to else {}
            add(own, mark.to or mark.span or whole, **{feature: legal(label)}, **joined)
        start += len(entry.document.texts["text"]) + 1
    beside = path.with_name(TYPE_SYSTEM)
    for file, text in ((beside, _joined(types, beside).to_xml()), (path, cas.to_xmi())):
        with replacing(file) as draft:
            draft.write_text(text, encoding="utf-8")
    return len(dataset.entries)


def _joined(types: TypeSystem, path: Path) -> TypeSystem:
    """Add the types that a folder has already, since its other documents need them."""
    if not path.exists():
        return types
    try:
        return merge_typesystems(load_typesystem(path), types)
    except Exception as error:  # cassis raises whatever a malformed or clashing file happens to cause.
        raise BadInputError(f"{path} does not go with these labels. Export into another folder.") from error


def _tokens(entry: Entry) -> list[Span]:
    """INCEpTION needs each span to begin and end with a token."""
    text = entry.document.texts["text"]
    edges = sorted({0, len(text), *(edge for mark in entry.marks for edge in mark.span or ())})
    return [(start + a, start + b) for start, end in pairwise(edges) for a, b in segment(text[start:end])]
