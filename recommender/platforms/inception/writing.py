"""Advice becomes XMI. cassis would take ten times as long to write a long document's."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from lxml import etree

from recommender.domain.documents import Advice, Entry, Span
from recommender.errors import BadInputError
from recommender.platforms.inception.features import (
    DEPENDENT,
    GOVERNOR,
    HOST,
    PARTNER,
    PREDICTED,
    TEXT,
    Feature,
    link_type,
)
from recommender.platforms.inception.xmi import CAS, ID, XMI, View, tag_of

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def legal(text: str) -> str:
    """Replace each character that XML cannot hold with a space, as INCEpTION does, so that offsets stay the same."""
    return text if text.isprintable() else _ILLEGAL_IN_XML.sub(" ", text)


def write_reply(entry: Entry, feature: Feature, advice: Sequence[Advice]) -> dict[str, str]:
    """Return the text, the suggestions and their ends, which is all that INCEpTION reads.

    Older releases reject other keys.
    """
    known = {one.name for one in feature.types.get_type(feature.layer).all_features}
    if advice and PREDICTED not in known:
        raise BadInputError(f"The type system lacks {PREDICTED}, so it is not that of a predict request.")
    writer, score = XmiWriter(blank_view(entry.document.texts[TEXT], feature), entry, feature), f"{feature.name}_score"
    for one in advice:
        for option in one.options:
            extras = {PREDICTED: "true", score: str(option.score), f"{score}_explanation": legal(option.explanation)}
            writer.add(one, [option.label], {key: value for key, value in extras.items() if key in known})
    return {"document": writer.to_xmi()}


def blank_view(text: str, feature: Feature) -> View:
    tags = {"xmi": XMI, "cas": CAS, "layer": tag_of(feature.layer)}
    namespaces = {prefix: tag[1 : tag.index("}")] for prefix, tag in tags.items()}
    root = etree.Element(f"{XMI}XMI", {f"{XMI}version": "2.0"}, namespaces)
    etree.SubElement(root, f"{CAS}NULL", {ID: "0"})
    sofa = {ID: "1", "sofaNum": "1", "sofaID": "_InitialView", "mimeType": "text", "sofaString": legal(text)}
    etree.SubElement(root, f"{CAS}Sofa", sofa)
    etree.SubElement(root, f"{CAS}View", sofa="1")
    return View(root, "The document")


class XmiWriter:
    """Adds a feature's annotations to a document. `entry` tells the types of the spans that relations join."""

    def __init__(self, view: View, entry: Entry, feature: Feature) -> None:
        self._view, self._feature, self._extent = view, feature, entry.document.extent
        self._end_types = {(m.target, m.span): m.labels[0] for m in entry.marks if m.target in feature.ends}
        self._ids = map(str, count(max(int(element.get(ID, 0)) for element in view.root) + 1))
        self._added: list[str] = []
        self._cleared: dict[Span, etree._Element] = {}

    def clear(self) -> None:
        """Take out the feature's values that the document came with. An annotation stays if anything else needs it."""
        view, feature = self._view, self._feature
        layers = feature.types.get_type(feature.layer).descendants
        pointers = {GOVERNOR, DEPENDENT, "target"}
        needed = {value for element in view.root for name, value in element.items() if name in pointers}
        for element in view.select(one.name for one in layers):
            element.attrib.pop(feature.name, "")
            for item in element.findall(feature.name):
                element.remove(item)
            values = (value for name, value in element.items() if name not in (ID, "sofa", "begin", "end"))
            if len(element) or element.get(ID) in needed or any(value not in ("", "0", "false") for value in values):
                self._cleared[view.span(element)] = element
            else:
                view.remove(element)

    def add(self, advice: Advice, labels: Sequence[str], extras: dict[str, str] | None = None) -> None:
        span, extras = advice.span or self._extent, extras or {}
        if advice.to and self._feature.values != "link":
            span, extras = advice.to, extras | {GOVERNOR: self.end(HOST, span), DEPENDENT: self.end(HOST, advice.to)}
        cleared = self._cleared.pop(span, None)
        self.fill(self.annotate(self._feature.layer, span, extras) if cleared is None else cleared, labels, advice.to)

    def add_answer(self, advice: Advice) -> None:
        """Add the chosen labels, either together in an array or each as an annotation of its own."""
        for labels in [advice.labels] if self._feature.values == "array" else [[label] for label in advice.labels]:
            self.add(advice, labels)

    def annotate(self, type_name: str, span: Span, features: dict[str, str] | None = None) -> etree._Element:
        begin, end = (str(self._view.offsets.to_units(edge)) for edge in span)
        place = {"sofa": self._view.sofa, "begin": begin, "end": end}
        element = self._new(tag_of(type_name), place | (features or {}))
        self._added.append(element.get(ID, ""))
        return element

    def end(self, role: str, span: Span) -> str:
        """Return the id of the span that a relation or link joins. One that the document lacks is added."""
        key = self._end_types[role, span], span
        if key not in self._ends:
            self._ends[key] = self.annotate(*key).get(ID, "")
        return self._ends[key]

    def fill(self, element: etree._Element, labels: Sequence[str], to: Span | None = None) -> None:
        """Set the feature of an annotation. Links are added to those that it has."""
        feature, labels = self._feature, [legal(label) for label in labels]
        if to and feature.values == "link" and (link := link_type(feature.types, feature.layer, feature.name)):
            target = {"target": self.end(PARTNER, to)}
            keys = [self._new(tag_of(link.name), target | ({"role": one} if one else {})).get(ID, "") for one in labels]
            holder, name = self._holder(element, "FSArray")
            holder.set(name, " ".join([*holder.get(name, "").split(), *keys]))
        elif feature.values == "array":
            holder, name = self._holder(element, "StringArray")
            if any(labels):
                holder.attrib.pop(name, "")
            else:
                # An empty attribute is an empty array, and none at all is no array.
                holder.set(name, "")
            for label in filter(None, labels):
                etree.SubElement(holder, name).text = label
        elif labels[0]:
            element.set(feature.name, labels[0])

    def to_xmi(self) -> str:
        root, index = self._view.root, self._view.index
        index.set("members", " ".join([*filter(self._view.is_member, index.get("members", "").split()), *self._added]))
        root.append(index)
        return '<?xml version="1.0" encoding="UTF-8"?>' + etree.tostring(root, encoding=str)

    @cached_property
    def _ends(self) -> dict[tuple[str, Span], str]:
        names = set(self._end_types.values())
        return {(name, self._view.span(one)): one.get(ID, "") for name in names for one in self._view.select([name])}

    def _holder(self, element: etree._Element, array: str) -> tuple[etree._Element, str]:
        """Return where an array's elements go, and under which name."""
        name = self._feature.name
        if not self._feature.is_shared:
            return element, name
        held = self._view.by_id.get(element.get(name) or "0")
        holder = self._new(CAS + array, {}) if held is None or held.tag != CAS + array else held
        element.set(name, holder.get(ID, ""))
        return holder, "elements"

    def _new(self, tag: str, attributes: dict[str, str]) -> etree._Element:
        return etree.SubElement(self._view.root, tag, {ID: next(self._ids), **attributes})
