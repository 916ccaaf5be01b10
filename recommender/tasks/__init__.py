"""Kinds of task. Each cuts documents into units and turns people's marks into examples."""

from recommender.documents import Kind, Target
from recommender.tasks.classification import SentenceClassification, TextClassification
from recommender.tasks.protocol import Task

__all__ = ["Task", "task_for"]


def task_for(target: Target) -> Task:
    kinds: dict[Kind, type[TextClassification]] = {"text": TextClassification, "sentence": SentenceClassification}
    return kinds[target.kind](target)
