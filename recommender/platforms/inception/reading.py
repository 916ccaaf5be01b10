"""Reads the few annotations of an XMI document that we need. cassis would take twenty times as long to load it all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from lxml import etree

from recommender.documents import Document, Entry, Mark, Span
from recommender.errors import BadInputError, shorten
from recommender.platforms.inception.features import (
    DEPENDENT,
    GOVERNOR,
    PREDICTED,
    SENTENCE,
    TEXT,
    TOKEN,
    Feature,
    python_name,
)
from recommender.platforms.inception.messages import XmiDocument
from recommender.platforms.offsets import Utf16
from recommender.platforms.parsing import checked_length, parse_xml

_ID = "{http://www.omg.org/XMI}id"
_CAS = "{http:///uima/cas.ecore}"
# A longer value of a span's feature is a comment, which says nothing about the span's kind.
_LONGEST_KIND = 40


def read_entry(source: XmiDocument, features: Sequence[Feature], *, with_tokens: bool = False) -> Entry:
    """A document with the annotator's marks for these features. A mark without a label is an empty feature.

    The spans that a relation or link may join are marks too. Their first label is their type.
    """
    what = f"Document {source.document_id}"
    with _viewing(source.xmi.decode(), what) as view:
        sentences = sorted(set(map(view.span, view.select([SENTENCE]))))
        tokens = sorted(map(view.span, view.select([TOKEN]))) if with_tokens else []
        marks = {mark for feature in features for _, mark in _marks(view, feature)}
        marks.update(mark for feature in features for mark in _ends(view, feature))
        changed = view.root.find("{*}CASMetadata[@lastChangedOnDisk]")
        stamp = 0 if changed is None else 1000 * min(max(int(changed.get("lastChangedOnDisk", "")), 0), 10**15)
    for start, end in [*sentences, *(mark.span for mark in marks if mark.span)]:
        checked_length(view.text[start:end], f"A sentence in {what.lower()}")
    document = Document(source.key, {TEXT: view.text}, tuple(sentences), tuple(_apart(tokens)))
    ordered = sorted(marks, key=lambda mark: (mark.span, mark.to or (), mark.target, mark.labels))
    return Entry(source.key, document, tuple(ordered), source.user_id, stamp)


def read_suggestions(xmi: str, feature: Feature) -> list[tuple[Mark, float]]:
    """What another recommender's reply suggests, with the scores. An unset score is 0."""
    with _viewing(xmi, "The reply") as view:
        suggested = ((element, mark) for element, mark in _marks(view, feature) if element.get(PREDICTED) == "true")
        return [(mark, float(element.get(f"{feature.name}_score", 0))) for element, mark in suggested]


@contextmanager
def _viewing(xmi: str, what: str) -> Iterator["_View"]:
    try:
        yield _View(parse_xml(xmi, what), what)
    except (KeyError, ValueError) as error:
        raise BadInputError(f"{what} is not valid XMI for its type system: {shorten(repr(error), 120)}") from error


class _View:
    """The annotations that are indexed for a document's text. Deleted ones may still be in the XMI."""

    def __init__(self, root: etree._Element, what: str) -> None:
        sofa = next((one for one in root.iterchildren(f"{_CAS}Sofa") if one.get("sofaID") == "_InitialView"), None)
        if sofa is None:
            raise ValueError("it has no text")
        views = (view for view in root.iterchildren(f"{_CAS}View") if view.get("sofa") == sofa.get(_ID))
        self.text, self.root, self._what = sofa.get("sofaString", ""), root, what
        self._members = {member for view in views for member in view.get("members", "").split()}
        self._offsets = Utf16(self.text)

    @cached_property
    def by_id(self) -> dict[str | None, etree._Element]:
        return {element.get(_ID): element for element in self.root}

    def select(self, types: Iterable[str]) -> list[etree._Element]:
        tags = [_tag(name) for name in types]
        return [one for one in self.root.iterchildren(*tags) if one.get(_ID) in self._members] if tags else []

    def span(self, element: etree._Element) -> Span:
        start = self._offsets.to_code_points(int(element.get("begin", 0)))
        end = self._offsets.to_code_points(int(element.get("end", 0)))
        if not 0 <= start <= end <= len(self.text):
            raise BadInputError(f"{self._what} has an annotation from {start} to {end}, which is outside its text.")
        return start, end

    def span_at(self, element: etree._Element, reference: str) -> Span | None:
        """The span of the annotation that a feature refers to, if it is still there."""
        return self.span(self.by_id[key]) if (key := element.get(reference)) in self._members else None


def _marks(view: _View, feature: Feature) -> Iterator[tuple[etree._Element, Mark]]:
    layer = feature.types.get_type(feature.layer)
    # UIMA writes an array in place, unless several features may refer to it.
    is_shared = layer.get_feature(python_name(feature.name)).multipleReferencesAllowed
    for element in view.select(one.name for one in layer.descendants):
        value = element.get(feature.name, "")
        array = view.by_id[value] if is_shared and value and feature.values in ("array", "link") else None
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


def _ends(view: _View, feature: Feature) -> Iterator[Mark]:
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
    """The parts of a contraction may share their offsets, and a token may be empty."""
    reached = 0
    for start, end in tokens:
        if reached <= start < end:
            yield start, (reached := end)


def _tag(type_name: str) -> str:
    package, _, name = type_name.rpartition(".")
    return f"{{http:///{(package or 'uima.noNamespace').replace('.', '/')}.ecore}}{name}"
