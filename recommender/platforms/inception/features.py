"""The feature of a layer that a request is about, checked against the request's type system."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from cassis import TypeSystem, load_typesystem
from cassis.typesystem import Type

from recommender.domain.documents import Kind, Label, Target
from recommender.errors import BadInputError, UnsupportedError, shorten
from recommender.platforms.inception.messages import Metadata
from recommender.platforms.parsing import parse_xml

TEXT = "text"
# The targets of the marks that stand for the spans between which relations and links may lead.
HOST, PARTNER = "host", "partner"
GOVERNOR, DEPENDENT = "Governor", "Dependent"
SENTENCE, TOKEN = (f"de.tudarmstadt.ukp.dkpro.core.api.segmentation.type.{name}" for name in ("Sentence", "Token"))
PREDICTED = "inception_internal_predicted"

_ANNOTATION = "uima.tcas.Annotation"
# Types in these packages are annotations, but not of a layer on which people work.
_STRUCTURE = ("uima.", ".api.segmentation.", ".api.metadata.", ".api.xml.", ".api.pdf.", ".webanno.api.type.")
_KINDS: dict[str, Kind] = {"characters": "span", "tokens": "span", "singleToken": "token", "sentences": "sentence"}
_SUPPORTED = "Use a string, string array, concept, Boolean or link feature; docs/tasks.md lists what is supported."

# Real type systems define some built-in types and features again, and cassis warns of each.
warnings.filterwarnings("ignore", module="cassis")

Values = Literal["string", "array", "boolean", "link"]


@dataclass(frozen=True)
class Feature:
    """A feature of a layer.

    `ends` lists the types of the spans that a relation or link joins, by the target of the marks they become.
    """

    types: TypeSystem
    layer: str
    name: str
    values: Values
    ends: dict[str, tuple[str, ...]]

    @property
    def key(self) -> str:
        return f"{self.layer}/{self.name}"

    @cached_property
    def is_shared(self) -> bool:
        """UIMA writes an array in place, unless several features may refer to it."""
        return bool(self.types.get_type(self.layer).get_feature(python_name(self.name)).multipleReferencesAllowed)

    def target(self, metadata: Metadata, labels: tuple[Label, ...] | None) -> Target:
        if self.values == "boolean":
            labels = Label("true", self.name), Label("false", f"not {self.name}")
        return Target(
            self.key,
            "relation" if self.ends else _KINDS[metadata.anchoring_mode],
            (TEXT,),
            labels,
            several=self.values == "array",
            # A link may leave its sentence even if its host may not.
            crossing=metadata.cross_sentence or self.values == "link",
            by_character=metadata.anchoring_mode == "characters" and not self.ends,
            hosts=tuple(self.ends)[:1],
            partners=tuple(self.ends)[-1:],
            free_text="maybe" if self.values == "string" and not (labels or self.ends) else "",
        )


def flag_feature(type_system: str, metadata: Metadata) -> Feature:
    feature = find_feature(type_system, metadata.layer, metadata.feature)
    if feature.values != "string":
        raise UnsupportedError("The flag needs a string feature of its own.")
    return feature


def find_feature(type_system: str, layer: str, name: str) -> Feature:
    types, shown = _read_types(type_system), shorten(f"{layer}/{name}", 140)
    found = types.get_type(layer) if types.contains_type(layer, True) else None
    if found is None or (feature := found.get_feature(python_name(name))) is None:
        raise BadInputError(f"The type system lacks {shown}. Check the recommender's layer and feature.")
    if not types.is_instance_of(layer, _ANNOTATION):
        raise UnsupportedError(f"{shown} is not on a span or relation layer. Use a span layer that covers the text.")
    held, governor, link = feature.rangeType.name, found.get_feature(GOVERNOR), link_type(types, layer, name)
    ends = {HOST: _span_types(types, governor.rangeType.name)} if governor and found.get_feature(DEPENDENT) else {}
    values: Values
    if types.is_instance_of(held, "uima.cas.String"):
        values = "string"
    elif held == "uima.cas.StringArray":
        values = "array"
    elif held == "uima.cas.Boolean" and not ends:
        values = "boolean"
    elif held == "uima.cas.FSArray" and not ends and link and link.get_feature("role") and link.get_feature("target"):
        partners = _span_types(types, link.get_feature("target").rangeType.name)
        values, ends = "link", {HOST: _span_types(types, layer), PARTNER: partners}
    else:
        raise UnsupportedError(f"{shown} is of the type {shorten(held)}, which is not supported here. {_SUPPORTED}")
    return Feature(types, layer, name, values, ends)


def layers_of(types: TypeSystem) -> list[Type]:
    """Return the layers that people work on."""
    return [one for one in types.get_type(_ANNOTATION).descendants if not any(part in one.name for part in _STRUCTURE)]


def label_features(type_system: str) -> Iterator[tuple[str, str]]:
    """Return the layers that people work on, each with every feature that holds strings."""
    for layer in layers_of(_read_types(type_system)):
        held = (one for one in layer.features if one.rangeType.name in ("uima.cas.String", "uima.cas.StringArray"))
        yield from ((layer.name, one.name.removesuffix("_")) for one in held)


def link_type(types: TypeSystem, layer: str, name: str) -> Type | None:
    """Return the type of an array's elements. cassis may leave a placeholder without features in its place."""
    element = types.get_type(layer).get_feature(python_name(name)).elementType
    return types.get_type(element.name) if element else None


def python_name(feature: str) -> str:
    """Return a feature's name in cassis, which renames the two whose names it needs itself."""
    return f"{feature}_" if feature in ("self", "type") else feature


def _span_types(types: TypeSystem, name: str) -> tuple[str, ...]:
    """Return a type with its subtypes. The type of all annotations stands for any span layer."""
    return tuple(
        one.name
        for one in types.get_type(name).descendants
        if name != _ANNOTATION or not (one.get_feature(GOVERNOR) or any(part in one.name for part in _STRUCTURE))
    )


@lru_cache(maxsize=16)
def _read_types(xml: str) -> TypeSystem:
    """Read a type system. The result is cached, because loading takes longer than the rest of a small request."""
    parse_xml(xml, "The type system")
    try:
        return load_typesystem(xml.strip())
    except Exception as error:  # cassis raises whatever a malformed description happens to cause.
        raise BadInputError(f"The type system is not valid UIMA: {shorten(repr(error), 120)}") from error
