"""spaCy's DocBin, and its documents' `cats` in JSON."""

from collections.abc import Iterator
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import UNFINISHED, dataset_of
from recommender.datasets.tables import named_texts, records_in
from recommender.datasets.tagging import Tagged, dataset_of_tagged
from recommender.errors import BadInputError, ConfigError, shorten
from recommender.files.objects import Placed
from recommender.files.sheets import Column
from recommender.files.text import read_bytes
from recommender.tasks.shapes import TEXT


def _read(file: LabelledFile) -> Dataset:
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError as error:
        raise ConfigError("Reading a DocBin needs spaCy. Install araida-recommender[spacy].") from error
    data = read_bytes(file.path)
    try:
        held = DocBin().from_bytes(data)
    except Exception as error:  # spaCy raises whatever a damaged file happens to cause.
        raise BadInputError(f"{file.path.name} is no DocBin that can be read: {shorten(str(error), 100)}") from error

    def documents() -> Iterator[tuple[str, Any]]:
        return ((f"{file.path.name}, document {number},", one) for number, one in enumerate(held.get_docs(Vocab()), 1))

    used = dict.fromkeys(name for _, one in documents() for name in _annotations_in(one))
    kind = choose_target(list(used), file.options.label, file.path.name)

    def records() -> Iterator[Placed]:
        for place, one in documents():
            if kind == "cats":
                yield place, {"text": one.text, "labels": one.cats}
            else:
                spans = one.ents if kind == "ents" else one.spans.get(kind.removeprefix("spans/"), ())
                values = {
                    "text": one.text,
                    "spans": [(s.start_char, s.end_char, s.label_) for s in spans],
                    "tokens": _tokens(one),
                }
                is_partial = kind == "ents" and not one.has_annotation("ENT_IOB", require_complete=True)
                yield place, values | ({UNFINISHED: True} if is_partial else {})

    def tagged() -> Iterator[Tagged]:
        for place, one in documents():
            yield Tagged(place, one.text, _tokens(one), [getattr(t, f"{kind}_") or "_" for t in one if t.text.strip()])

    return dataset_of_tagged(tagged) if kind in ("tag", "pos") else dataset_of(records)


def _annotations_in(document: Any) -> Iterator[str]:
    yield from (name for name in ("ents", "cats") if getattr(document, name))
    yield from (f"spans/{name}" for name, spans in document.spans.items() if spans)
    yield from (name for name in ("tag", "pos") if len(document) and document.has_annotation(name.upper()))


def _tokens(document: Any) -> list[tuple[int, int]]:
    return [(token.idx, token.idx + len(token)) for token in document if token.text.strip()]


def _has_cats(file: LabelledFile) -> bool:
    return file.options.label in (None, "cats") and any(isinstance(one.get("cats"), dict) for one in file.first_objects)


def _read_cats(file: LabelledFile) -> Dataset:
    headers = [[*(named_texts(file.options) or [TEXT]), Column("labels", ("cats",), "--label")]]
    return dataset_of(lambda: records_in(file.objects(), headers))


FORMATS = (
    Format("spaCy DocBin", lambda file: file.ending == ".spacy", _read),
    Format("spaCy JSON", _has_cats, _read_cats),
)
