"""The feature of a layer that a request is about, checked against the request's type system."""

import warnings
from dataclasses import dataclass
from functools import lru_cache

from cassis import TypeSystem, load_typesystem

from recommender.documents import Label, Target
from recommender.errors import BadInputError, UnsupportedError, shorten
from recommender.platforms.inception.messages import Metadata
from recommender.platforms.parsing import parse_xml

TEXT = "text"

# Real type systems define some built-in types and features again, and cassis warns of each.
warnings.filterwarnings("ignore", module="cassis")


@dataclass(frozen=True)
class Feature:
    """A string feature of a span layer."""

    types: TypeSystem
    layer: str
    name: str

    @property
    def key(self) -> str:
        return f"{self.layer}/{self.name}"

    def target(self, labels: tuple[Label, ...] | None) -> Target:
        return Target(self.key, "sentence", (TEXT,), labels)


def label_feature(type_system: str, metadata: Metadata) -> Feature:
    feature = find_feature(type_system, metadata.layer, metadata.feature)
    if metadata.anchoring_mode != "sentences":
        raise UnsupportedError(
            f"The layer {shorten(feature.layer, 100)} is anchored to {metadata.anchoring_mode}, and only labels for "
            "sentences are supported. Use a span layer whose granularity is Sentence-level."
        )
    return feature


def flag_feature(type_system: str, metadata: Metadata) -> Feature:
    if metadata.anchoring_mode == "singleToken":
        raise UnsupportedError("The flag covers a sentence. Use a span layer that is not limited to single tokens.")
    return find_feature(type_system, metadata.layer, metadata.feature)


def find_feature(type_system: str, layer: str, name: str) -> Feature:
    types, shown = _read_types(type_system), shorten(f"{layer}/{name}", 140)
    found = types.get_type(layer) if types.contains_type(layer, True) else None
    if found is None or (feature := found.get_feature(python_name(name))) is None:
        raise BadInputError(f"The type system lacks {shown}. Check the recommender's layer and feature.")
    if not types.is_instance_of(layer, "uima.tcas.Annotation") or found.get_feature("Governor"):
        raise UnsupportedError(f"{shown} is not on a span layer. Use a span layer whose granularity is Sentence-level.")
    if not types.is_instance_of(feature.rangeType.name, "uima.cas.String"):
        kind = shorten(feature.rangeType.name)
        raise UnsupportedError(f"{shown} is of the type {kind}, which is not supported. Use a string feature.")
    return Feature(types, layer, name)


def python_name(feature: str) -> str:
    """cassis renames the two features whose names it needs itself."""
    return f"{feature}_" if feature in ("self", "type") else feature


@lru_cache(maxsize=16)
def _read_types(xml: str) -> TypeSystem:
    """Every request repeats the type system, and loading it takes longer than all the rest of a small request."""
    parse_xml(xml, "The type system")
    try:
        return load_typesystem(xml.strip())
    except Exception as error:  # cassis raises whatever a malformed description happens to cause.
        raise BadInputError(f"The type system is not valid UIMA: {shorten(repr(error), 120)}") from error
