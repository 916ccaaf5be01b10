"""Advice becomes XMI. cassis converts the offsets to UIMA's UTF-16 units."""

import re
from collections.abc import Sequence
from typing import Any

from cassis import Cas

from recommender.documents import Advice, Entry, Span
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
    python_name,
)

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def legal(text: str) -> str:
    """As INCEpTION does it: a space for each character that XML cannot hold, so that offsets stay."""
    return _ILLEGAL_IN_XML.sub(" ", text)


def write_reply(entry: Entry, feature: Feature, advice: Sequence[Advice]) -> dict[str, str]:
    """The text, the suggestions and their ends, which is all that INCEpTION reads. Older releases reject other keys."""
    layer = feature.types.get_type(feature.layer)
    if advice and not layer.get_feature(PREDICTED):
        raise BadInputError(f"The type system lacks {PREDICTED}, so it is not that of a predict request.")
    cas = Cas(feature.types, sofa_string=entry.document.texts[TEXT], sofa_mime="text")
    writer, known = Writer(cas, entry, feature), {one.name for one in layer.all_features}
    for one in advice:
        for option in one.options:
            extras = {
                PREDICTED: True,
                f"{feature.name}_score": option.score,
                f"{feature.name}_score_explanation": legal(option.explanation),
            }
            writer.add(one, [option.label], **{key: extras[key] for key in extras.keys() & known})
    return {"document": cas.to_xmi()}


class Writer:
    """Adds a feature's annotations to a CAS. `entry` tells the types of the spans that a relation or link joins."""

    def __init__(self, cas: Cas, entry: Entry, feature: Feature) -> None:
        self._cas, self._feature, self._extent = cas, feature, entry.document.extent
        self._end_types = {(m.target, m.span): m.labels[0] for m in entry.marks if m.target in feature.ends}
        held = (one for name in set(self._end_types.values()) for one in cas.select(name))
        self._ends = {(one.type.name, (one.begin, one.end)): one for one in held}

    def add(self, advice: Advice, labels: Sequence[str], **extras: Any) -> None:
        span, feature = advice.span or self._extent, self._feature
        if advice.to and feature.values != "link":
            span, extras = advice.to, extras | {GOVERNOR: self.end(HOST, span), DEPENDENT: self.end(HOST, advice.to)}
        values = {python_name(feature.name): self.value(labels, advice.to), **extras}
        self._cas.add(self._cas.typesystem.get_type(feature.layer)(begin=span[0], end=span[1], **values))

    def end(self, role: str, span: Span) -> Any:
        key = self._end_types[role, span], span
        if key not in self._ends:
            self._ends[key] = self._cas.typesystem.get_type(key[0])(begin=span[0], end=span[1])
            self._cas.add(self._ends[key])
        return self._ends[key]

    def value(self, labels: Sequence[str], to: Span | None) -> Any:
        feature, types, labels = self._feature, self._cas.typesystem, [legal(label) for label in labels]
        if to and feature.values == "link" and (make_link := link_type(types, feature.layer, feature.name)):
            links = [make_link(role=label or None, target=self.end(PARTNER, to)) for label in labels]
            return types.get_type("uima.cas.FSArray")(elements=links)
        if feature.values == "array":
            return types.get_type("uima.cas.StringArray")(elements=[label for label in labels if label])
        return labels[0] == "true" if feature.values == "boolean" else labels[0] or None
