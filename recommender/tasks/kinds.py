"""Registers the kinds of task, and finds the one for a target."""

from dataclasses import replace
from operator import attrgetter
from typing import Literal

from recommender.bases.protocol import Job
from recommender.config import Settings, Writing
from recommender.domain.documents import Kind, Label, Target
from recommender.errors import ConfigError, shorten
from recommender.tasks.answers import Answers
from recommender.tasks.classification import SentenceClassification, TextClassification
from recommender.tasks.options import Options, Ranking
from recommender.tasks.parts import PartClassification
from recommender.tasks.regions import RegionClassification
from recommender.tasks.relations import Relations
from recommender.tasks.spans import Spans
from recommender.tasks.task import Task
from recommender.tasks.values import ANSWER, HOST, field_names
from recommender.tasks.word_segmentation import WordSegmentation
from recommender.tasks.writing import Dates, Descriptions, Numbers, Paraphrases, WritingTask

_KINDS: dict[Kind, type[Task]] = {
    "text": TextClassification,
    "sentence": SentenceClassification,
    "span": Spans,
    "token": Spans,
    "region": RegionClassification,
    "relation": Relations,
    "answer": Answers,
    "part": PartClassification,
    "option": Options,
    "ranking": Ranking,
}
_WRITING: dict[Writing, type[WritingTask]] = {
    "description": Descriptions,
    "paraphrase": Paraphrases,
    "segmentation": WordSegmentation,
    "number": Numbers,
    "date": Dates,
}
# The jobs of the Python API. A wrapped base can do those that are a `Job`.
ApiJob = Literal[Job, "answer", "option", "ranking", "number", "date"]
_DEFAULTS = Settings()

SHAPES = sorted(
    (shape for task in {*_KINDS.values(), *_WRITING.values()} for shape in task.shapes), key=attrgetter("rank")
)


def task_for(target: Target, settings: Settings = _DEFAULTS, *, writing: Writing = "auto") -> Task:
    """Return a new task for a target. `writing` says what kind of text the answers are, or "none" for labels.

    The target alone is enough for scoring and for files. A learner needs the `writing` that the annotations show.
    """
    if writing == "auto":
        writing = target.typed or ("description" if target.free_text == "always" else "none")
    placed = _KINDS[target.kind](target, settings)
    return placed if writing == "none" else _WRITING[writing](placed)


def target_of(
    kind: Kind, labels: tuple[Label, ...] | None = None, *, texts: int = 1, several: bool = False, writing: bool = False
) -> Target:
    """Return the target for items that come from a file or from Python, and not from a platform."""
    hosts, partners = ((HOST,) if _KINDS[kind].ends > end else () for end in (0, 1))
    return Target(
        ANSWER,
        kind,
        field_names(texts),
        labels,
        several=several,
        hosts=hosts,
        partners=partners,
        free_text="always" if writing else "",
        listed=field_names(1) if kind in ("option", "ranking") else (),
    )


def target_for_job(
    job: ApiJob, labels: tuple[Label, ...] | None, settings: Settings, *, texts: int, several: bool
) -> Target:
    """Return the target for the arguments of `recommender.api.wrap`."""
    if job in ("answer", "option", "ranking"):
        if settings.base or (labels and job != "answer"):
            raise ConfigError(f"job = {job!r} takes no base, and no labels for its options")
        return target_of(job, labels, texts=2, several=several and job == "option")
    if job in ("number", "date"):
        return replace(target_for_job("writing", None, settings, texts=texts, several=False), typed=job)
    kind: Kind = "text" if job == "writing" else job
    if not isinstance(texts, int) or texts < 1 or (texts > 1 and not _KINDS[kind].labels_whole_texts):
        raise ConfigError(f"texts = {shorten(repr(texts))}: give the number of texts in an item, which is 1 for spans")
    if settings.writing == "paraphrase":
        return target_of("region", writing=True)
    return target_of(kind, labels, texts=texts, several=several, writing=job == "writing")
