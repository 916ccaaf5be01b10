"""Speaks to an external recommender as INCEpTION does. Each item is a sentence of a document made for the purpose."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any

from cassis import TypeSystem

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item, Lesson
from recommender.domain.documents import Document, Entry, Mark, Span
from recommender.domain.segmentation import segment
from recommender.domain.units import digest
from recommender.errors import BadInputError, BaseError
from recommender.platforms.inception.features import (
    DEPENDENT,
    GOVERNOR,
    HOST,
    PREDICTED,
    SENTENCE,
    TOKEN,
    Feature,
    find_feature,
)
from recommender.platforms.inception.reading import read_suggestions
from recommender.platforms.inception.writing import XmiWriter, blank_view
from recommender.platforms.remote_settings import RemoteSettings
from recommender.platforms.stating import stated
from recommender.remote import Remote

_END = "webanno.custom.End"
_SENTENCES = 200
_ANCHORING = {"text": "sentences", "token": "singleToken"}


@dataclass(frozen=True)
class ExternalRecommender:
    remote: Remote
    layer: str
    feature: str

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        body, feature = self._request(brief, predicting=True)
        tags = [{"tag": label.value, "description": label.description or None} for label in brief.labels]
        targets = [{"type": self.layer, "feature": self.feature}]
        body["tagsets"] = [{"description": None, "tags": tags, "targets": targets}]
        # Far from the numbers of the documents that it is trained on.
        body["document"] = self._document(2**31 - 1, [Lesson(item, ()) for item in items], feature, brief)
        try:
            suggestions = read_suggestions(self.remote.call("POST", "predict", json=body)["document"], feature)
        except (AttributeError, BadInputError, LookupError, TypeError) as error:
            raise BaseError("gave a reply that INCEpTION would refuse") from error

        starts, answers = _starts(items), [list[Guess]() for _ in items]
        for mark, score in suggestions:
            start, end = mark.span or (0, 0)
            number = min(bisect_right(starts, start), len(items)) - 1
            span = start - starts[number], min(end - starts[number], len(items[number].text))
            if span[0] < span[1]:
                place, probability = None if brief.job == "text" else span, score if 0 < score <= 1 else None
                answers[number] += [Guess(label, probability, place) for label in mark.labels or ("",)]
        return [*answers]

    def _identity(self, brief: Brief) -> tuple[int, str]:
        """A recommender that INCEpTION trains directly knows the project and the annotator by their own names."""
        if brief.platform == "inception" and brief.project.isdecimal():
            return int(brief.project), brief.annotator
        return _own_identity(brief)

    def _request(self, brief: Brief, *, predicting: bool) -> tuple[dict[str, Any], Feature]:
        types = _type_system(self.layer, self.feature, brief.job == "relation", brief.several, predicting)
        metadata = {
            "layer": self.layer,
            "feature": self.feature,
            "projectId": self._identity(brief)[0],
            "anchoringMode": _ANCHORING.get(brief.job, "tokens"),
            "crossSentence": False,
        }
        return {"typeSystem": types, "metadata": metadata}, find_feature(types, self.layer, self.feature)

    def _document(self, number: int, lessons: Sequence[Lesson], feature: Feature, brief: Brief) -> dict[str, Any]:
        items = [lesson.item for lesson in lessons]
        view = blank_view("\n".join(item.text for item in items), feature)
        segments, ends, advice = [], [], []
        for lesson, start in zip(lessons, _starts(items), strict=False):
            item = lesson.item
            whole = 0, len(item.text)
            segments.append((SENTENCE, _moved(whole, start)))
            segments += [(TOKEN, _moved(span, start)) for span in item.tokens or segment(item.text)]
            if brief.job == "relation":
                ends += [Mark(HOST, (_END,), _moved(span, start)) for span in item.spans]
            if brief.job == "region" and not lesson.answer:
                # A region without a label is an empty feature, for the recommender to fill.
                lesson = Lesson(item, (Guess(""),))
            for one in stated(lesson, brief):
                to = _moved(one.to, start) if one.to else None
                advice.append(replace(one, span=_moved(one.span or whole, start), to=to))
        writer = XmiWriter(view, Entry("", Document("", {}), tuple(ends)), feature)
        for name, span in segments:
            writer.annotate(name, span)
        for mark in ends:
            writer.end(HOST, mark.span or (0, 0))
        for one in advice:
            writer.add_answer(one)
        return {"xmi": writer.to_xmi(), "documentId": number, "userId": self._identity(brief)[1]}


class TrainedRecommender(ExternalRecommender):
    def learn(self, lessons: Sequence[Lesson], brief: Brief) -> Base:
        body, feature = self._request(brief, predicting=False)
        parts = enumerate(lessons[start : start + _SENTENCES] for start in range(0, len(lessons), _SENTENCES))
        if documents := [self._document(number, some, feature, brief) for number, some in parts]:
            self.remote.send("POST", "train", json=body | {"documents": documents})
        return self

    def _identity(self, brief: Brief) -> tuple[int, str]:
        """ariadne keys its models by the user alone, so each of our learners is a user of its own."""
        return _own_identity(brief)


def _own_identity(brief: Brief) -> tuple[int, str]:
    return int(digest(brief.key)[:7], 16), f"araida-{digest(brief.key)}"


def _starts(items: Sequence[Item]) -> list[int]:
    return list(accumulate((len(item.text) + 1 for item in items), initial=0))


def _moved(span: Span, by: int) -> Span:
    return span[0] + by, span[1] + by


@cache
def _type_system(layer: str, feature: str, is_relation: bool, several: bool, predicting: bool) -> str:
    types = TypeSystem()
    for name in (SENTENCE, TOKEN, _END):
        types.create_type(name)
    features = {feature: "uima.cas.StringArray" if several else "uima.cas.String"}
    if is_relation:
        features |= {GOVERNOR: _END, DEPENDENT: _END}
    if predicting:
        features |= {PREDICTED: "uima.cas.Boolean", f"{feature}_score": "uima.cas.Double"}
        features |= {f"{feature}_{name}": "uima.cas.String" for name in ("score_explanation", "auto_accept")}
    own = types.create_type(layer)
    for name, kind in features.items():
        types.create_feature(own, name, kind)
    xml: str = types.to_xml()
    return xml


class InceptionSettings(RemoteSettings):
    """The settings of an external recommender.

    `layer` and `feature` are what the recommender is asked about, for one that insists on its own.
    """

    layer: str = "webanno.custom.Suggestion"
    feature: str = "value"

    def load(self) -> Base:
        return (TrainedRecommender if self.train else ExternalRecommender)(Remote(self.url), self.layer, self.feature)
