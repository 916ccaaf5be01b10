"""Advice becomes XMI. cassis converts the offsets to UIMA's UTF-16 units."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from cassis import Cas

from recommender.documents import Advice, Entry, Span
from recommender.errors import BadInputError
from recommender.platforms.inception.features import (
    DEPENDENT,
    GOVERNOR,
    HOST,
    PARTNER,
    TEXT,
    Feature,
    link_type,
    python_name,
)

_PREDICTED = "inception_internal_predicted"
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_reply(entry: Entry, feature: Feature, advice: Sequence[Advice]) -> dict[str, str]:
    """The text, the suggestions and their ends, which is all that INCEpTION reads. Older releases reject other keys."""
    types, document = feature.types, entry.document
    layer, name = types.get_type(feature.layer), python_name(feature.name)
    if advice and not layer.get_feature(_PREDICTED):
        raise BadInputError(f"The type system lacks {_PREDICTED}, so it is not that of a predict request.")
    cas = Cas(types, sofa_string=document.texts[TEXT], sofa_mime="text")
    known = {one.name for one in layer.all_features}
    end_types = {(mark.target, mark.span): mark.labels[0] for mark in entry.marks if mark.target in feature.ends}

    @cache
    def end_at(role: str, span: Span) -> Any:
        annotation = types.get_type(end_types[role, span])(begin=span[0], end=span[1])
        cas.add(annotation)
        return annotation

    def value_of(label: str, to: Span | None) -> Any:
        if to and feature.values == "link" and (make_link := link_type(types, feature.layer, feature.name)):
            link = make_link(role=label or None, target=end_at(PARTNER, to))
            return types.get_type("uima.cas.FSArray")(elements=[link])
        if feature.values == "array":
            return types.get_type("uima.cas.StringArray")(elements=[label] if label else [])
        return label == "true" if feature.values == "boolean" else label or None

    for one in advice:
        span, ends = one.span or document.extent, {}
        if one.to and feature.values != "link":
            span, ends = one.to, {GOVERNOR: end_at(HOST, span), DEPENDENT: end_at(HOST, one.to)}
        for option in one.options:
            values = {
                _PREDICTED: True,
                name: value_of(_ILLEGAL_IN_XML.sub(" ", option.label), one.to),
                f"{feature.name}_score": option.score,
                f"{feature.name}_score_explanation": _ILLEGAL_IN_XML.sub(" ", option.explanation),
            }
            cas.add(layer(begin=span[0], end=span[1], **ends, **{key: values[key] for key in values.keys() & known}))
    return {"document": cas.to_xmi()}
