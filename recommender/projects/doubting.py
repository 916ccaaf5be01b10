"""Finds the labels that an expert should look at again: probable mistakes, conflicts and disagreements."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from recommender.domain.arrays import unit_length
from recommender.domain.documents import Span
from recommender.domain.units import Example, Suggestion
from recommender.errors import shorten
from recommender.experts.resolving import Item
from recommender.learning.learner import Learner
from recommender.learning.reliability import Plain
from recommender.tasks.explanation import Explainer, quote, summary_of
from recommender.tasks.task import Task

_CHECKED, _KEPT, _CONFLICTS = 3000, 500, 15
# A label is doubted if the model, without it, gives another this probability. Two texts are alike from this cosine.
_DOUBT, _ALIKE = 0.8, 0.85
# The share of their labels that even careful people get wrong.
_SLIPS = 0.05

Checked = tuple[Example, Suggestion, float]


@dataclass(frozen=True)
class Labelled:
    """One decision, with what is needed to find it and to forget it. `author` is empty for an expert or a file."""

    text: str
    label: str
    document: str
    entry: str
    span: Span | None
    to: Span | None
    author: str = ""
    by_expert: bool = False


@dataclass(frozen=True)
class Dispute:
    """An item on which people differ and nobody has decided. `votes` pairs each author with their answer."""

    document: str
    text: str
    votes: list[tuple[str, str]]


def chances_of_error(learner: Learner, plain: Plain = str) -> list[Checked]:
    """Return the latest decisions, each with what the model would say without it and the chance that it is wrong."""
    examples = sorted((some[-1] for some in learner.given()), key=lambda one: one.order)[-_CHECKED:]
    suggestions = learner.suggest([one.unit for one in examples], [one.document for one in examples])
    slip, annotators = _SLIPS / max(len(learner.labels()), 1), learner.annotators

    def chance(example: Example, right: float) -> float:
        guess, careless = slip, 0.0
        if (known := annotators.get(example.author)) and known.distrusted:
            guess, careless = slip + known.guesses.get(plain(example.labels[0]) or "", 0), known.careless
        return guess * (1 - right) / (guess + right * (1 - careless))

    rows = zip(examples, suggestions, learner.chances(examples), strict=False)
    # A suggestion also knows the decisions on the same text elsewhere, but lists only the likeliest labels.
    return [
        (one, said, chance(one, min(dict(said.ranked).get(y, right) for y in one.labels))) for one, said, right in rows
    ]


def mistakes_among(
    checked: Iterable[Checked], task: Task, settled: Collection[str]
) -> list[tuple[Labelled, str, float]]:
    """Return the probable mistakes, likeliest first, each with the model's label and score.

    The `settled` entries are an expert's answers to just such a doubt.
    """
    explainer = Explainer(task)
    doubted = (
        (chance, example, one)
        for example, one, chance in checked
        if one.label not in example.labels and (one.score >= _DOUBT or chance >= 0.5) and example.entry not in settled
    )
    ranked = sorted(doubted, key=lambda one: -one[0])[:_KEPT]
    return [(_shown(example, explainer), explainer.names(one.labels), one.score) for _, example, one in ranked]


def conflicts_among(checked: Iterable[Checked], task: Task, learner: Learner) -> list[tuple[Labelled, Labelled]]:
    """Return the pairs of nearly identical items that have different labels, most alike first."""
    explainer, pairs = Explainer(task), {}
    for example, suggestion, _ in checked:
        for other in learner.precedents(suggestion, example.document, example.unit.span)[:1]:
            if other.labels != example.labels:
                pairs[frozenset((example, other))] = example, other
    if not (parts := learner.points([one.unit for pair in pairs.values() for one in pair])):
        return []
    points = unit_length(np.concatenate(parts))
    alike = sorted(zip((points[::2] * points[1::2]).sum(1), pairs.values(), strict=True), key=lambda one: -one[0])
    return [(_shown(a, explainer), _shown(b, explainer)) for cosine, (a, b) in alike[:_CONFLICTS] if cosine >= _ALIKE]


def disputes_among(items: Iterable[Item], task: Task) -> Iterator[Dispute]:
    for item in (item for item in items if item.provenance == "disputed"):
        texts = [item.document.texts.get(field, "") for field in task.target.fields]
        text = texts[0][slice(*item.place)] if item.place else " | ".join(texts)
        votes = [(vote.author, summary_of(vote.marks, item.document, [task.target])) for vote in item.deciding]
        yield Dispute(item.document.key, shorten(text, 160), votes)


def _shown(example: Example, explainer: Explainer) -> Labelled:
    unit, label = example.unit, explainer.names(example.labels)
    return Labelled(
        quote(unit, 160),
        label,
        example.document,
        example.entry,
        unit.span,
        unit.to,
        example.author,
        example.authority > 0,
    )
