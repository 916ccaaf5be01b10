"""What every kind of task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from recommender.documents import FLAG, Answer, Document, Entry, Label, Mark, Span, Target
from recommender.encoders.loading import Encoders
from recommender.units import NOTHING, Example, Finding, Space, Suggestion, Unit

Sample = Callable[[], Sequence[Unit]]
Place = tuple[Span | None, Span | None]


@dataclass(frozen=True, slots=True)
class Passage:
    """Units of one group that are suggested for together. Equal keys mean equal units at equal places.

    `forms` has one entry per unit. The units are made on demand, since most of a long document's are not needed after
    an edit. `blanks` are the places that a person has marked and not labelled yet.
    """

    key: str
    start: int
    forms: Sequence[str]
    units: Callable[[], Sequence[Unit]]
    blanks: tuple[Place, ...] = ()

    @classmethod
    def of(cls, units: Sequence[Unit]) -> Passage:
        key = " ".join(f"{unit.key}{unit.span}{unit.to}" for unit in units)
        return cls(key, units[0].span[0] if units[0].span else 0, [unit.form for unit in units], lambda: units)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What is suggested for a passage. `risk` counts the corrections to expect, those of misses too.

    `by_base` is what the base alone would have marked.
    """

    findings: tuple[Finding, ...]
    risk: float
    by_base: tuple[Answer, ...] = ()

    @property
    def answers(self) -> set[Answer]:
        return {answer for finding in self.findings for answer in finding.answers}


class Task(ABC):
    """Serves one target of one log. The learner's labels are the target's own, unless a subclass says otherwise."""

    needs_encoder = True

    def __init__(self, target: Target) -> None:
        self.target = target
        self._listed = None if target.labels is None else {label.value for label in target.labels}

    @property
    def labels(self) -> Sequence[Label]:
        """The learner's labels that are known before any annotation."""
        return [label for label in self.target.labels or () if label.value not in self.target.renames]

    @property
    def has_one_unit_per_finding(self) -> bool:
        """Whether the errors of the learner's units are those of what is flagged."""
        return self.target.kind in ("text", "sentence")

    @property
    def is_wary(self) -> bool:
        """Whether the learner has seen too little to judge a form that nobody has marked."""
        return False

    def plain(self, label: str) -> str | None:
        """The target's label for one of the learner's. None stands for nothing marked."""
        return None if label == NOTHING else label

    @abstractmethod
    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        """What the entry with this key teaches about the target. None withdraws it."""

    @abstractmethod
    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        """What to suggest for, in reading order, given the marks that are on the document already.

        `sample` returns some of the units that people have decided.
        """

    @abstractmethod
    def space(self, name: str, encoders: Encoders) -> Space: ...

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        """`several` tells whether the learner gives a unit more than one label."""
        findings = [
            Finding(unit.key, plain, unit.span)
            for unit, suggestion in zip(units, suggestions, strict=True)
            if suggestion.label != NOTHING and (plain := self._plain_suggestion(suggestion))
        ]
        by_base = (
            (unit.span, None, label)
            for unit, suggestion in zip(units, suggestions, strict=True)
            for label in suggestion.base_labels
            if label != NOTHING
        )
        return Outcome(tuple(findings), sum(suggestion.error for suggestion in suggestions), tuple(by_base))

    def is_offered(self, label: str) -> bool:
        return not label or (label not in self.target.renames and (self._listed is None or label in self._listed))

    def _own(self, marks: Iterable[Mark]) -> list[Mark]:
        return [mark for mark in marks if mark.target == self.target.name]

    def _decided(self, marks: Iterable[Mark]) -> dict[Place, Mark]:
        """This target's marks by place, with stacked ones merged and their labels under today's names.

        Label Studio submits labels that it no longer shows. A mark that has no other is left out.
        """
        decided: dict[Place, Mark] = {}
        for mark in self._own(marks):
            renamed = {self.target.current(label) for label in mark.labels} - {FLAG, NOTHING}
            labels = {label for label in renamed if self.is_offered(label)}
            if (labels or not mark.labels) and (self.target.several or len(labels) < 2):
                place, order = (mark.span, mark.to), mark.order
                if under := decided.get(place):
                    labels, order = labels.union(under.labels), max(order, under.order)
                decided[place] = Mark(mark.target, tuple(sorted(labels)), *place, order)
        return decided

    def _plain_suggestion(self, suggestion: Suggestion, keep: Callable[[str], bool] = bool) -> Suggestion | None:
        """Under the target's labels, with those of the learner's that `keep` accepts. None if it chose none of them."""
        if not (chosen := sum(map(keep, suggestion.labels))):
            return None
        ranked = tuple((self.plain(label) or "", score) for label, score in suggestion.ranked if keep(label))
        return replace(suggestion, ranked=ranked, chosen=chosen, base_labels=())


def example_of(entry: Entry, unit: Unit, labels: Iterable[str], order: tuple[int, int]) -> Example:
    return Example(unit, tuple(sorted(labels)) or (NOTHING,), entry.key, entry.document.key, order)
