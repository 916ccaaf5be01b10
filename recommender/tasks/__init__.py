"""Kinds of task. Each cuts documents into units, turns marks into examples, and suggestions into findings."""

from recommender.documents import Kind, Target
from recommender.tasks.classification import SentenceClassification, TextClassification
from recommender.tasks.regions import RegionClassification
from recommender.tasks.relations import Relations
from recommender.tasks.spans import Spans
from recommender.tasks.task import Outcome, Passage, Place, Task

__all__ = ["Outcome", "Passage", "Place", "Task", "task_for"]

_KINDS: dict[Kind, type[Task]] = {
    "text": TextClassification,
    "sentence": SentenceClassification,
    "span": Spans,
    "token": Spans,
    "region": RegionClassification,
    "relation": Relations,
}


def task_for(target: Target) -> Task:
    return _KINDS[target.kind](target)
