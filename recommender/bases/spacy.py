"""`kind = "spacy"`: a pipeline's entities, tags or categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item
from recommender.bases.settings import BaseSettings
from recommender.domain.tables import ModelName
from recommender.errors import UnsupportedError

Output = Literal["ents", "spans", "pos", "tag", "dep", "cats"]

_USUAL: dict[str, Output] = {"text": "cats", "span": "ents", "region": "ents", "token": "pos", "relation": "dep"}


class SpacySettings(BaseSettings):
    """The settings of a spaCy pipeline.

    `model` is an installed pipeline or a folder. `output` names what to read, where the task does not tell.
    """

    model: ModelName
    output: Output | None = None

    batch = 64
    extra = "spacy"

    def load(self) -> Base:
        import spacy

        return Spacy(spacy.load(self.model), self.output)


@dataclass(frozen=True)
class Spacy:
    pipeline: Any
    output: Output | None

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        output = self.output or _USUAL[brief.job]
        if output == "cats":
            brief.require("text", "region", "relation")
        elif (output, brief.job) != ("dep", "relation"):
            brief.require("span", "token", "region")
        docs = list(self.pipeline.pipe(item.marked if output == "cats" else item.text for item in items))
        if output == "cats" and not docs[0].cats:
            raise UnsupportedError("has no text categoriser")
        if brief.job == "relation" and output == "dep":
            return [list(_dependencies(doc, item)) for doc, item in zip(docs, items, strict=True)]
        return [_read(doc, output) for doc in docs]


def _read(doc: Any, output: Output) -> list[Guess]:
    if output == "cats":
        return [Guess(label, score) for label, score in doc.cats.items()]
    if output in ("ents", "spans"):
        spans = doc.ents if output == "ents" else [span for group in doc.spans.values() for span in group]
        return [Guess(span.label_, span=(span.start_char, span.end_char)) for span in spans]
    words = (token for token in doc if not token.is_space)
    return [Guess(getattr(token, f"{output}_"), span=(token.idx, token.idx + len(token))) for token in words]


def _dependencies(doc: Any, item: Item) -> Iterator[Guess]:
    ends = [doc.char_span(*span, alignment_mode="expand") for span in item.spans]
    if all(ends):
        for source, (head, dependent) in zip(item.spans, (ends, ends[::-1]), strict=True):
            if head.start <= dependent.root.head.i < head.end:
                yield Guess(dependent.root.dep_, span=source)
