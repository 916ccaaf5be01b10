"""The short reason that goes with a suggestion."""

from collections.abc import Iterable, Sequence
from functools import cache

from recommender.domain.documents import FLAG_NOTICE, Document, Mark, Target
from recommender.domain.units import Example, Finding, Unit
from recommender.errors import shorten
from recommender.tasks.task import Task
from recommender.tasks.values import readable

_CITED = 2
_WORDS_AROUND = 3


class Explainer:
    """Writes explanations.

    `trouble` says why a wrapped base may not have answered. It is None where no base is wrapped. A `caveat` ends each
    explanation.
    """

    def __init__(self, task: Task, trouble: str | None = None, caveat: str = "") -> None:
        self._task, self._trouble, self._caveat = task, trouble, caveat
        self._names = {label.value: shorten(label.name) for label in task.target.labels or ()}
        self._citations: dict[tuple[str, tuple[str, ...]], str] = {}
        self._name = cache(self._name_of)

    def explain(self, finding: Finding, precedents: Sequence[Example], rank: int) -> str:
        """Return why the label at `rank` is offered. `precedents` come nearest first."""
        label, score = finding.suggestion.ranked[rank]
        parts = [FLAG_NOTICE] if finding.flagged else []
        parts.append(f"{self._name(label)}, {min(score, 0.99):.0%}.")
        if finding.suggestion.fault and not rank:
            parts.append(f"It {finding.suggestion.fault}.")
        if not rank:
            parts += self._task.remarks(finding.suggestion)
        if finding.suggestion.keyword and not rank:
            parts.append(f"Keyword: “{shorten(finding.suggestion.keyword)}”.")
        if precedents and precedents[0].unit.key == finding.unit:
            parts.append(f"The same text was labelled {self.names(precedents[0].labels)}.")
        elif precedents:
            supporting = [i for i, one in enumerate(precedents) if label in map(self._task.plain, one.labels)][:1]
            chosen = sorted(list(dict.fromkeys([*supporting, *range(len(precedents))]))[:_CITED])
            parts.append(f"Nearest decisions: {'; '.join(self._cite(precedents[i]) for i in chosen)}.")
        else:
            own = "what the team has said about the labels" if self._task.settings.hints else self._task.prior_knowledge
            ground = own if self._trouble is None or finding.suggestion.unanswered else "the base model"
            parts.append(f"No human decision to cite yet; this rests on {ground}.")
        if finding.suggestion.unanswered:
            parts.append(f"From the memory alone: the base model {self._trouble or 'gave no answer'}.")
        return " ".join(filter(None, [*parts, self._caveat]))

    def _cite(self, example: Example) -> str:
        if (key := (example.unit.key, example.labels)) not in self._citations:
            self._citations[key] = f"“{quote(example.unit)}” ({self.names(example.labels)})"
        return self._citations[key]

    def names(self, labels: Iterable[str]) -> str:
        """Return the learner's labels, as annotators know them."""
        return self.shown(map(self._task.plain, labels))

    def shown(self, labels: Iterable[str | None]) -> str:
        """Return the target's labels as annotators know them."""
        return shorten(", ".join(dict.fromkeys(map(self._name, labels))))

    def _name_of(self, label: str | None) -> str:
        return "not marked" if label is None else self._names.get(label) or shorten(readable(label)) or "No label"


def quote(unit: Unit, length: int = 70) -> str:
    """Return a unit's texts, or its mentions in brackets among the words around them."""
    if not unit.mentions:
        return " | ".join(
            shorten(text, max(length // (2 if unit.shared else len(unit.texts)), 15))
            for text in unit.texts[: 2 if unit.shared else 4]
            if text
        )
    first, last = unit.mentions[0], unit.mentions[-1]
    text = first.window.text
    start = first.window.tokens[max(first.start - _WORDS_AROUND, 0)][0]
    end = last.window.tokens[min(last.end + _WORDS_AROUND, len(last.window.tokens)) - 1][1]
    parts = [shorten(text[start : first.span[0]], 30), f"[{shorten(first.text, 30)}]"]
    if last is not first:
        parts += [shorten(text[first.span[1] : last.span[0]], 40), f"[{shorten(last.text, 30)}]"]
    return " ".join(filter(None, [*parts, shorten(text[last.span[1] : end], 30)]))


def summary_of(marks: Iterable[Mark], document: Document, targets: Iterable[Target]) -> str:
    """Return one line with an annotation's labels for some targets, each after the words that it marks."""
    by_name, parts = {target.name: target for target in targets}, []
    for mark in (mark for mark in marks if mark.labels and mark.target in by_name):
        target = by_name[mark.target]
        names = {label.value: label.name for label in target.labels or ()}
        text, spans = (
            document.texts.get(target.fields[0], ""),
            () if target.kind == "sentence" else (mark.span, mark.to),
        )
        words = [f"“{shorten(text[slice(*span)], 30)}”" for span in spans if span]
        parts.append(" ".join([*words, ", ".join(names.get(one, one) for one in map(target.current, mark.labels))]))
    return shorten("; ".join(parts), 300) or "nothing marked"
