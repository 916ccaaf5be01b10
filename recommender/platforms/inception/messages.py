"""The requests that INCEpTION sends. Releases before 41 send no tagsets."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from recommender.documents import FLAG, Label

Name = Annotated[str, Field(pattern=r"^[^\x00]{1,255}$")]

# Before release 41, the owner of a document that the annotator has never opened.
_NOBODY = "INITIAL_CAS"


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Metadata(_Message):
    layer: Name
    feature: Name
    project_id: int
    anchoring_mode: Literal["characters", "singleToken", "tokens", "sentences"]
    cross_sentence: bool = False


class XmiDocument(_Message):
    # Most documents of a train request are only hashed, so they are not decoded.
    xmi: bytes
    document_id: int
    user_id: Name

    @property
    def key(self) -> str:
        return f"{self.user_id}/{self.document_id}"

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.xmi).hexdigest()


class Train(_Message):
    type_system: str
    metadata: Metadata
    documents: list[XmiDocument]

    def by_annotator(self) -> dict[str, list[XmiDocument]]:
        """A request carries one annotator's documents, and perhaps some that they have not opened yet."""
        annotators = {document.user_id for document in self.documents}
        return {
            annotator: [
                one if one.user_id == annotator else one.model_copy(update={"user_id": annotator})
                for one in self.documents
                if one.user_id in (annotator, _NOBODY)
            ]
            for annotator in annotators - {_NOBODY} or annotators
        }


class Tag(_Message):
    tag: str
    description: str | None = None


class TagsetTarget(_Message):
    type: str
    feature: str


class Tagset(_Message):
    tags: list[Tag] = []
    targets: list[TagsetTarget] = []


class Predict(_Message):
    type_system: str
    metadata: Metadata
    document: XmiDocument
    tagsets: list[Tagset] | None = None

    def labels(self, layer: str, feature: str) -> tuple[Label, ...] | None:
        """A feature's tags, or None where it has none."""
        tags = {
            tag.tag: Label(tag.tag, tag.tag, tag.description or "")
            for tagset in self.tagsets or []
            if any((target.type, target.feature) == (layer, feature) for target in tagset.targets)
            for tag in tagset.tags
            if tag.tag not in ("", FLAG)
        }
        return tuple(tags.values()) or None
