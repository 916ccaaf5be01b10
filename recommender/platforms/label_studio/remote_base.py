"""Speaks to a Label Studio ML backend as Label Studio does, with a labelling config made for the job."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from lxml import etree
from lxml.builder import E
from pydantic import BaseModel, ValidationError

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item, Lesson
from recommender.domain.documents import Advice, Document, Reply
from recommender.domain.units import digest
from recommender.errors import BaseError, describe
from recommender.platforms.inception.writing import legal
from recommender.platforms.label_studio.config import LabellingConfig, read_config
from recommender.platforms.label_studio.messages import Result
from recommender.platforms.label_studio.predictions import write_results
from recommender.platforms.label_studio.tasks import read_marks
from recommender.platforms.remote_settings import RemoteSettings
from recommender.platforms.stating import stated
from recommender.remote import Remote

_ANSWER, _SPANS, _SPAN = "label", "spans", "Span"


class _Scored(Result):
    score: float | None = None


class _Prediction(BaseModel):
    result: list[_Scored] = []
    score: float | None = None


class _Reply(BaseModel):
    results: list[_Prediction | list[_Prediction] | None]


@dataclass(frozen=True)
class Backend:
    remote: Remote
    data_keys: tuple[str, ...]

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        # The spans of a region or a relation travel as those that an annotator has drawn, one task at a time.
        batches = [[item] for item in items] if items[0].spans else [list(items)]
        return [answer for batch in batches for answer in self._predict(batch, brief)]

    def _predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        xml = self._config(items[0], brief)
        config = read_config(xml)
        drawn = self._results(Lesson(items[0], ()), brief, config) if items[0].spans else []
        drafts = [{"result": drawn}] if drawn else []
        body = {
            "tasks": [self._task(item, brief) | {"drafts": drafts} for item in items],
            "project": "{}.{}".format(*self._project(brief)),
            "label_config": xml,
            "params": {"login": None, "password": None, "context": {"result": drawn} if drawn else None},
        }
        try:
            entries = _Reply.model_validate(self.remote.call("POST", "predict", json=body)).results
        except ValidationError as error:
            raise BaseError(f"gave a reply that Label Studio would refuse ({describe(error)})") from error
        if len(entries) == 1 < len(items):
            # Label Studio does the same for a backend that answers only the first task.
            return [answer for item in items for answer in self._predict([item], brief)]
        firsts = [next(iter(entry), None) if isinstance(entry, list) else entry for entry in entries]
        pairs = zip(firsts or [None] * len(items), items, strict=False)
        return [list(self._guesses(first, item, config, drawn)) if first else None for first, item in pairs]

    def _guesses(self, prediction: _Prediction, item: Item, config: LabellingConfig, drawn: Any) -> Iterator[Guess]:
        """Return a prediction's guesses. Results count by their type, since backends often hard-code control names."""
        answer, document = config.controls[-1], self._document(item, config)
        if answer.kind == "relation":
            regions = [*map(Result.model_validate, drawn), *prediction.result]
            marks, _ = read_marks([one.model_copy(update={"from_name": _SPANS}) for one in regions], document, config)
            found = (mark for mark in marks if {mark.span, mark.to} == set(item.spans))
            yield from (Guess(label, None, mark.span) for mark in found for label in mark.labels or ("",))
            return
        for one in prediction.result:
            if isinstance(one.value, dict) and one.type in ("choices", "labels") and one.from_name != _SPANS:
                value = one.value | {answer.type: one.value.get(one.type)}
                score = one.score or (prediction.score if len(prediction.result) == 1 else None)
                for mark in read_marks([Result(from_name=_ANSWER, value=value)], document, config)[0]:
                    yield from (Guess(label, score or None, mark.span) for label in mark.labels or ("",))

    def _project(self, brief: Brief) -> tuple[int, int]:
        """A backend that Label Studio trains directly knows the project by its own id."""
        number, _, created = brief.project.partition(".")
        if brief.platform == "label-studio" and number.isdecimal() and created.isdecimal():
            return int(number), int(created)
        return _number(brief.key), 0

    def _keys(self, item: Item) -> list[str]:
        count = len(item.texts)
        return [*self.data_keys, *(f"text{number}" for number in range(2, count + 2))][:count]

    def _config(self, item: Item, brief: Brief) -> str:
        keys, choice = self._keys(item), "multiple" if brief.several else "single"
        attributes = {"name": _ANSWER, "toName": keys[0], "choice": choice}

        def options(tag: str) -> list[etree._Element]:
            shown = [(legal(one.name), legal(one.value)) for one in brief.labels] or [(_SPAN, _SPAN)]
            return [E(tag, value=name, **{"alias": value} if value != name else {}) for name, value in shown]

        spans = E.Labels(E.Label(value=_SPAN), name=_SPANS, toName=keys[0])
        controls = {
            "text": [E.Choices(*options("Choice"), attributes)],
            "region": [spans, E.Choices(*options("Choice"), attributes, perRegion="true")],
            "relation": [spans, E.Relations(*options("Relation"), choice=choice)],
        }.get(brief.job, [E.Labels(*options("Label"), attributes)])
        return etree.tostring(E.View(*(E.Text(name=key, value=f"${key}") for key in keys), *controls), encoding=str)

    def _task(self, item: Item, brief: Brief) -> dict[str, Any]:
        data = dict(zip(self._keys(item), item.texts, strict=True))
        return {"id": _number(repr(replace(item, examples=()))), "data": data, "project": self._project(brief)[0]}

    def _document(self, item: Item, config: LabellingConfig) -> Document:
        return Document("", dict(zip(config.fields, item.texts, strict=True)))

    def _results(self, lesson: Lesson, brief: Brief, config: LabellingConfig) -> list[dict[str, Any]]:
        replies = {
            _SPANS: Reply(tuple(Advice.stating([_SPAN], span) for span in lesson.item.spans)),
            config.controls[-1].name: Reply(tuple(stated(lesson, brief))),
        }
        return write_results(config, self._document(lesson.item, config), replies, {})


@dataclass(frozen=True)
class TrainedBackend(Backend):
    """Sends an event for each decision that is new or withdrawn. A task and its annotation share an id."""

    sent: frozenset[Lesson] = frozenset()

    def learn(self, lessons: Sequence[Lesson], brief: Brief) -> Base:
        sent, (number, created) = self.sent, self._project(brief)
        if not (lessons or sent):
            return self
        xml = self._config(next(iter(lessons or sent)).item, brief)
        project = {"id": number, "created_at": datetime.fromtimestamp(created, UTC).isoformat(), "label_config": xml}
        held = frozenset(lessons)

        def send(action: str, lesson: Lesson, results: list[dict[str, Any]]) -> None:
            task, now = self._task(lesson.item, brief), datetime.now(UTC).isoformat()
            annotation = {"id": task["id"], "task": task["id"], "project": number, "result": results, "lead_time": 1}
            annotation |= {"was_cancelled": lesson not in held, "updated_at": now}
            event = {"action": action, "project": project, "task": task, "annotation": annotation}
            self.remote.call("POST", "webhook", json=event)

        # A deletion is final, while a decision may return. A withdrawn one therefore becomes a skip.
        for lesson in sent - held:
            send("ANNOTATION_UPDATED", lesson, [])
        for lesson in lessons:
            if lesson not in sent:
                send("ANNOTATION_CREATED", lesson, self._results(lesson, brief, read_config(xml)))
        return replace(self, sent=held)

    def _project(self, brief: Brief) -> tuple[int, int]:
        """The id stays, for backends that fetch annotations by it. The time tells a project's controls apart."""
        return super()._project(brief)[0], zlib.crc32(brief.key.encode()) // 2


def _number(text: str) -> int:
    return int(digest(text)[:12], 16)


class LabelStudioSettings(RemoteSettings):
    """The settings of an ML backend. `data_keys` are the keys under which the backend gets a task's texts."""

    data_keys: list[str] = ["text"]  # noqa: RUF012

    def load(self) -> Base:
        return (TrainedBackend if self.train else Backend)(Remote(self.url), tuple(self.data_keys))
