"""The requests that INCEpTION sends. Releases before 41 send no tagsets."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from xxhash import xxh3_128_hexdigest

from recommender.domain import limits
from recommender.domain.documents import FLAG, Label
from recommender.errors import LimitError
from recommender.platforms.parsing import decode

_NAME = r"^[^\x00\n]{1,255}$"
Name = Annotated[str, Field(pattern=_NAME)]
Anchoring = Literal["characters", "singleToken", "tokens", "sentences"]

# Before release 41, the owner of a document that the annotator has never opened.
_NOBODY = "INITIAL_CAS"


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Metadata(_Message):
    layer: Name
    feature: Name
    project_id: int
    anchoring_mode: Anchoring
    cross_sentence: bool = False


class XmiDocument(_Message):
    xmi: bytes
    document_id: int
    user_id: Name

    @property
    def key(self) -> str:
        return entry_key(self.user_id, self.document_id)


class SentDocument(Struct, rename="camel", frozen=True):
    """A document of a train request. Most are only hashed, so the XMI stays as it is in the request's JSON."""

    xmi: Raw
    document_id: int
    user_id: Annotated[str, Meta(pattern=_NAME)]

    def __len__(self) -> int:
        return len(self.xmi)

    @property
    def key(self) -> str:
        return entry_key(self.user_id, self.document_id)

    @property
    def fingerprint(self) -> str:
        return xxh3_128_hexdigest(self.xmi)

    def parse(self) -> XmiDocument:
        if len(self) > limits.DOCUMENT_BYTES:
            most = limits.DOCUMENT_BYTES // limits.MEGABYTE
            raise LimitError(f"Document {self.document_id} is larger than the limit of {most} MB. Split it.")
        return XmiDocument(xmi=decode(self.xmi, str).encode(), document_id=self.document_id, user_id=self.user_id)


class TrainDocuments(_Message):
    type_system: str
    metadata: Metadata
    documents: list[XmiDocument]


def entry_key(user: str, document: int) -> str:
    return f"{user}/{document}"


def document_name(document: int, annotator: str = "") -> str:
    return f"Document {document} of {annotator}" if annotator else f"Document {document}"


def by_annotator(documents: Sequence[SentDocument]) -> dict[str, list[SentDocument]]:
    """Group a request's documents by annotator. Those that nobody has opened yet count as the annotator's own."""
    annotators = {document.user_id for document in documents}
    return {
        annotator: [
            one if one.user_id == annotator else SentDocument(one.xmi, one.document_id, annotator)
            for one in documents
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


class PredictDocument(_Message):
    type_system: str
    metadata: Metadata
    document: XmiDocument
    tagsets: list[Tagset] | None = None

    def labels(self, layer: str, feature: str) -> tuple[Label, ...] | None:
        """Return a feature's tags, or None where it has none."""
        tags = {
            tag.tag: Label(tag.tag, tag.tag, tag.description or "")
            for tagset in self.tagsets or []
            if any((target.type, target.feature) == (layer, feature) for target in tagset.targets)
            for tag in tagset.tags
            if tag.tag not in ("", FLAG)
        }
        return tuple(tags.values()) or None
