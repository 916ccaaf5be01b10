"""Tries a text on a project's learner, and shows how its parts answer. Nothing is learnt or recorded."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from recommender.domain.documents import Document, Mark, Target
from recommender.domain.limits import checked_length
from recommender.errors import shorten
from recommender.learning.learner import BASE_ALONE, MEMORY_ALONE
from recommender.projects.context import Context
from recommender.suggesting.finding import Question, find, find_blends
from recommender.tasks.explanation import Explainer, quote
from recommender.tasks.task import Outcome, Task

_SECONDS, _SHOWN = 20, 20


@dataclass(frozen=True)
class Shown:
    """One suggestion for a tried text.

    `place` is the marked text, if any. `neighbours` pairs texts with their labels.
    """

    place: str
    label: str
    score: float
    base_weight: float
    neighbours: list[tuple[str, str]]


def try_text(project: Context, target: Target, texts: Sequence[str]) -> dict[str, list[Shown]]:
    """Return what the learner, the base and the memory say. Regions and the ends of relations stand in [brackets]."""
    online = project.learner(target)
    question = _question(online.task, texts)
    learner, explainer, text = online.learner, Explainer(online.task), question.document.texts[target.fields[0]]
    learner.update_memory(until=time.monotonic() + _SECONDS / 2)

    def shown(outcome: Outcome | None) -> list[Shown]:
        rows = []
        for finding in outcome.findings[:_SHOWN] if outcome else ():
            suggestion, spans = finding.suggestion, () if online.task.labels_whole_texts else (finding.span, finding.to)
            place = " → ".join(shorten(text[slice(*span)]) for span in spans if span)
            label = explainer.shown(suggestion.labels)
            neighbours = [(quote(one.unit, 160), explainer.names(one.labels)) for one in learner.precedents(suggestion)]
            rows.append(Shown(place, label, suggestion.score, suggestion.base_weight, neighbours))
        return rows

    [combined] = find(online, [question], time.monotonic() + _SECONDS)
    [base], [memory] = find_blends(online, [question], (BASE_ALONE, MEMORY_ALONE))
    return {"Suggestion": shown(combined), "Base alone": shown(base), "Memory alone": shown(memory)}


def _question(task: Task, texts: Sequence[str]) -> Question:
    target = task.target
    text, marks = checked_length(texts[0].strip(), "The text"), list[Mark]()
    while target.hosts and (match := re.search(r"\[([^\[\]]+)\]", text)):
        text = text[: match.start()] + match[1] + text[match.end() :]
        marks += [Mark(name, (), (match.start(), match.end() - 2)) for name in {*target.hosts, *target.partners}]
    fields = dict.fromkeys(target.fields, "") | dict(zip(target.fields, [text, *texts[1:]], strict=False))
    return Question(task.adopt(Document("trial", fields), (), ())[0], marks)
