"""Reads the few annotations of an XMI document that we need. cassis would take twenty times as long to load it all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cassis import TypeSystem
from cassis.typesystem import Feature as UimaFeature
from lxml import etree

from recommender.domain.documents import Document, Entry, Mark, Span, Target
from recommender.domain.limits import checked_length
from recommender.platforms.inception.features import (
    DEPENDENT,
    GOVERNOR,
    PREDICTED,
    SENTENCE,
    TEXT,
    TOKEN,
    Feature,
    layers_of,
)
from recommender.platforms.inception.messages import XmiDocument
from recommender.platforms.inception.xmi import View, viewing

# A longer value of a span's feature is a comment, which says nothing about the span's kind.
_LONGEST_KIND = 40
_NUMBERS = {f"uima.cas.{name}" for name in ("Boolean", "Byte", "Short", "Integer", "Long", "Float", "Double")}


def read_entry(source: XmiDocument, features: Sequence[Feature], *, with_tokens: bool = False) -> Entry:
    """Return a document with the annotator's marks for these features. A mark without a label is an empty feature.

    The spans that a relation or link may join are marks too. Their first label is their type.
    """
    what = f"Document {source.document_id}"
    with viewing(source.xmi, what) as view:
        sentences = sorted(set(view.spans(view.select([SENTENCE]))))
        tokens = sorted(view.spans(view.select([TOKEN]))) if with_tokens else []
        marks = {mark for feature in features for _, mark in _marks(view, feature)}
        marks.update(mark for feature in features for mark in _ends(view, feature))
        changed = view.root.find("{*}CASMetadata[@lastChangedOnDisk]")
        stamp = 0 if changed is None else 1000 * min(max(int(changed.get("lastChangedOnDisk", "")), 0), 10**15)
    for start, end in [*sentences, *(mark.span for mark in marks if mark.span)]:
        checked_length(view.text[start:end], f"A sentence in {what.lower()}")
    document = Document(str(source.document_id), {TEXT: view.text}, tuple(sentences), tuple(_apart(tokens)))
    ordered = sorted(marks, key=lambda mark: (mark.span, mark.to or (), mark.target, mark.labels))
    return Entry(source.key, document, tuple(ordered), source.user_id, stamp)


def read_suggestions(xmi: str, feature: Feature) -> list[tuple[Mark, float]]:
    """Return what another recommender's reply suggests, with the scores. An unset score is 0."""
    with viewing(xmi, "The reply") as view:
        suggested = ((element, mark) for element, mark in _marks(view, feature) if element.get(PREDICTED) == "true")
        return [(mark, float(element.get(f"{feature.name}_score", 0))) for element, mark in suggested]


def contents_of(xmi: str | bytes, types: TypeSystem) -> Counter[tuple[object, ...]]:
    """Return every annotation on people's layers, in a form that stays the same when UIMA saves it again."""
    contents = Counter[tuple[object, ...]]()
    with viewing(xmi, "The document") as view:
        for layer in layers_of(types):
            for element in view.select([layer.name]):
                values = (_value(view, element, one, types) for one in layer.all_features if one.name != "sofa")
                contents[layer.name, *values] += 1
    return contents


def _value(view: View, element: etree._Element, feature: UimaFeature, types: TypeSystem) -> object:
    """Return a feature's value in a stable form. Ids change with each saving, and UIMA may leave out a default."""
    name, kind = feature.name.removesuffix("_"), feature.rangeType.name
    value = element.get(name, "")
    if kind == "uima.cas.StringArray":
        shared = view.by_id[value] if value and feature.multipleReferencesAllowed else None
        return _labels(one.text for one in (element.iterchildren(name) if shared is None else shared))
    if kind == "uima.cas.FSArray":
        return len(value.split())
    if kind in _NUMBERS:
        return "" if value in ("0", "0.0", "false") else value
    return view.span_at(element, name) if types.is_instance_of(kind, "uima.tcas.Annotation") else value


def _marks(view: View, feature: Feature) -> Iterator[tuple[etree._Element, Mark]]:
    layer = feature.types.get_type(feature.layer)
    for element in view.select(one.name for one in layer.descendants):
        value = element.get(feature.name, "")
        array = view.by_id[value] if feature.is_shared and value and feature.values in ("array", "link") else None
        if feature.values == "link":
            keys = (value if array is None else array.get("elements", "")).split()
            for link in (view.by_id[key] for key in keys if key != "0"):
                if to := view.span_at(link, "target"):
                    yield element, Mark(feature.key, _labels([link.get("role")]), view.span(element), to)
            continue
        labels = _labels([value])
        if feature.values == "boolean":
            labels = ("true" if value == "true" else "false",)
        elif feature.values == "array":
            items = element.iterchildren(feature.name) if array is None else array.iterchildren("elements")
            labels = _labels(item.text for item in items)
        if not feature.ends:
            yield element, Mark(feature.key, labels, view.span(element))
        elif (span := view.span_at(element, GOVERNOR)) and (to := view.span_at(element, DEPENDENT)):
            yield element, Mark(feature.key, labels, span, to)


def _ends(view: View, feature: Feature) -> Iterator[Mark]:
    for role, types in feature.ends.items():
        for name in types:
            own = feature.types.get_type(name).all_features
            strings = sorted(one.name for one in own if one.rangeType.name == "uima.cas.String")
            for element in view.select([name]):
                values = (value for one in strings if 0 < len(value := element.get(one, "")) <= _LONGEST_KIND)
                yield Mark(role, (name, *values), view.span(element))


def _labels(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({value for value in values if value}))


def _apart(tokens: Iterable[Span]) -> Iterator[Span]:
    """Return tokens that do not overlap. The parts of a contraction may share offsets, and a token may be empty."""
    reached = 0
    for start, end in tokens:
        if reached <= start < end:
            yield start, end
            reached = end


def read_for(source: XmiDocument, target: Target, *features: Feature) -> Entry:
    """Read a document with as much of its structure as a target needs."""
    return read_entry(source, features, with_tokens=target.kind != "sentence" and not target.by_character)


def teaching(entry: Entry, target: Target) -> Entry:
    """Return the entry without any mark if it has none for the target. Spans alone say nothing of their relations."""
    return entry if any(mark.target == target.name for mark in entry.marks) else replace(entry, marks=())
