"""The protocol that every kind of task follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from recommender.bases.protocol import Item, Job
from recommender.config import Settings
from recommender.domain.arrays import Ints
from recommender.domain.documents import FLAG, Answer, Document, Entry, Label, Mark, Span, Target
from recommender.domain.units import NOTHING, Example, Finding, Presumed, Space, Spaces, Suggestion, Unit, WrappedBase
from recommender.encoders.catalogue import Checkpoint, Reads, checkpoints_of, word_checkpoints_of
from recommender.encoders.loading import Encoders
from recommender.tasks.hints import Hints
from recommender.tasks.scoring import Tally
from recommender.tasks.shapes import Shape
from recommender.tasks.values import SPAN_KEYS, label_of, span_of, span_record, triples_of

if TYPE_CHECKING:
    from recommender.learning.heads import Head
    from recommender.learning.learner import Learner

Sample = Callable[[], Sequence[Unit]]
Place = tuple[Span | None, Span | None]


@dataclass(frozen=True, slots=True)
class Passage:
    """Units of one group that are suggested for together. Equal keys mean equal units at equal places.

    `forms` has one entry per unit. The units are made on demand, since most of a long document's are not needed after
    an edit. `blanks` are the places that a person has marked and not labelled yet. Where the units are options,
    `names` has what the platform calls each.
    """

    key: str
    start: int
    forms: Sequence[str]
    units: Callable[[], Sequence[Unit]]
    blanks: tuple[Place, ...] = ()
    names: Sequence[str] = ()

    @classmethod
    def of(cls, units: Sequence[Unit]) -> Passage:
        key = " ".join(f"{unit.key}{unit.span}{unit.to}" for unit in units)
        return cls(key, units[0].span[0] if units[0].span else 0, [unit.form for unit in units], lambda: units)


@dataclass(frozen=True, slots=True)
class Outcome:
    """The findings for a passage. `risk` is the number of corrections to expect, including those for missed spans.

    `by_base` is what the base alone would have marked.
    """

    findings: tuple[Finding, ...]
    risk: float
    by_base: tuple[Answer, ...] = ()

    @property
    def answers(self) -> set[Answer]:
        return {answer for finding in self.findings for answer in finding.answers}


class Task(ABC):
    """All that depends on the kind of one target: its units, its learner, its score and its shape in a file.

    To add a kind, write a subclass and register it in `kinds.py`. The defaults suit labels at places in a text.
    """

    # What a wrapped base is asked to do.
    job: Job
    # Labels can be imported from a file only into a target of the same family.
    family = "span"
    shapes: ClassVar[Sequence[Shape]] = ()
    # The spans that the answers rest on: none, one host, or a host and a partner.
    ends = 0
    # Whether each answer is for a whole text or sentence, so that there is nothing to find.
    labels_whole_texts = False
    # Whether a suggestion must not overlap what is marked already.
    is_exclusive = False
    # Whether an annotated document can get a suggestion that owes nothing to its own annotation.
    can_hide_own_decision = False
    # Whether an answer that differs from a person's may be just as right.
    has_many_right_answers = False
    # Whether most units are expected to stay unmarked.
    are_marks_rare = False
    # Whether the learner starts from `samples`.
    learns_samples = True
    needs_encoder = can_wrap_base = True
    # What its strong model reads.
    reads: Reads = ""
    # The name of the score, and what explanations cite before the first annotation.
    measure, prior_knowledge = "F1", "the labels' names"

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.hints = Hints(settings.hints, target, examples_are_terms=not self.labels_whole_texts)
        self._listed = None if target.labels is None or target.is_open else {label.value for label in target.labels}

    @property
    def labels(self) -> Sequence[Label]:
        """The learner's labels that are known before any annotation. By default they are the target's own."""
        return [label for label in self.target.labels or () if label.value not in self.target.renames]

    @property
    def has_one_unit_per_finding(self) -> bool:
        """Whether the learner's error for a unit is also the error of what gets flagged."""
        return self.labels_whole_texts

    @property
    def takes_hints(self) -> bool:
        return self.labels_whole_texts or self.target.kind in ("span", "token", "region")

    @property
    def tags_every_word(self) -> bool:
        """Whether nearly every word gets a label. Most texts then have a doubtful one, so each has its own flag."""
        return False

    @property
    def is_warming_up(self) -> bool:
        """Whether the learner has seen too little to judge a form that nobody has marked."""
        return False

    # The models are imported only when a learner is made, so that reading a file need not wait for torch.
    def new_learner(self, spaces: Spaces, bases: Sequence[WrappedBase]) -> Learner:
        from recommender.learning.label_learner import LabelLearner
        from recommender.learning.model import Method

        # A base that the team chose knows its labels better than our samples do.
        self.learns_samples = not bases
        keywords = (
            self.keywords_for
            if self.hints.has_keywords and self.takes_hints and not self.settings.follows_paper
            else None
        )
        own = self.plain, self.are_marks_rare, self.samples, keywords, self.hints.described
        return LabelLearner(Method(self.settings, self.new_head(), bases, *own), spaces, self.labels)

    def keywords_for(self, unit: Unit) -> Iterable[tuple[str, str]]:
        """Return the team's keywords in a unit, each with the learner's label that it speaks for."""
        text = unit.mentions[0].text if len(unit.mentions) == 1 else unit.context
        return {(keyword, label) for keyword, label, _ in self.hints.keywords_in(text)}

    def samples(self, values: Sequence[str]) -> Sequence[Example]:
        """Return examples of some of the learner's labels that hold before any annotation."""
        return ()

    def new_head(self) -> Head:
        from recommender.learning.heads import Ridge

        return Ridge()

    def plain(self, label: str) -> str | None:
        """Return the target's label for one of the learner's, or None if it means that nothing is marked."""
        return None if label == NOTHING else label

    @abstractmethod
    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        """Return what an entry teaches about the target. `entry` is None if the one with this key was deleted."""

    @abstractmethod
    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        """Return the passages to suggest for, in reading order. `marks` are on the document already.

        `sample` returns some of the units that people have decided.
        """

    def marked_passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        """Return at least the passages at the marks. A task overrides this if finding the others takes long."""
        return self.passages(document, marks, sample)

    @abstractmethod
    def space(self, name: str, encoders: Encoders) -> Space: ...

    def checkpoints(self, encoder: str) -> Sequence[Checkpoint]:
        """Return the models that `space` loads."""
        return checkpoints_of(encoder) if self.labels_whole_texts else word_checkpoints_of(encoder)

    def strong_space(self, checkpoint: Checkpoint, encoders: Encoders) -> Space:
        return encoders.excerpts(checkpoint, 2 if self.reads == "pair" else 1)

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        """Turn the suggestions for a passage's units into findings. With `several`, a unit may have many labels."""
        findings = [
            Finding(unit.key, plain, unit.span)
            for unit, suggestion in zip(units, map(self._as_required, suggestions), strict=True)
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

    def own_item(self, unit: Unit) -> Item | None:
        """Return what to ask a wrapped base about a unit, or None for its texts or its sentence."""
        return None

    def remarks(self, suggestion: Suggestion) -> Iterator[str]:
        """Yield the sentences that an explanation adds for this kind of task."""
        yield from ()

    def own_ranking(self, documents: Sequence[Document], learner: Learner) -> Ints | None:
        """Return the order in which experts should take the documents, or None to rank them as usual."""
        return None

    def corpus_statistics(self, learner: Learner, documents: Callable[[], Iterable[Document]]) -> dict[str, float]:
        """Return figures on the annotations so far, by their titles. `documents` gives all of the project's."""
        return {}

    def tally(self, suggested: set[Answer], true: set[Answer]) -> Tally:
        """Score the suggestions for one item against a person's answers."""
        wrong = suggested ^ true
        corrections = len(wrong) if self.target.several else len({(span, to) for span, to, _ in wrong})
        return Tally(1, len(suggested & true), len(suggested), len(true), corrections)

    def comparable(self, suggested: set[Answer], true: set[Answer], *, finished: bool) -> set[Answer]:
        """Return the suggestions that can be scored. In an unfinished document, those lie where a person has worked."""
        spans = [span for span, _, _ in true if span]
        if finished or not spans:
            return suggested
        first, last = min(spans)[0], max(end for _, end in spans)
        return {answer for answer in suggested if answer[0] and first < answer[0][1] and answer[0][0] < last}

    def marks_of(self, decision: Any, document: Document) -> list[Mark]:
        """Return the marks of a complete decision that is given in plain values, here as (start, end, label)."""
        marks = [Mark(self.target.name, ())]
        for start, end, label in triples_of(decision, *SPAN_KEYS):
            labels = label if isinstance(label, list) and self.target.free_text else [label]
            marks.append(Mark(self.target.name, tuple(map(label_of, labels)), span_of((start, end), document)))
        return marks

    def records_of(self, texts: dict[str, str], marks: Sequence[Mark]) -> Iterator[dict[str, Any]]:
        """Yield the rows to export for one annotation, in a shape that can be read again."""
        if own := self._own(marks):
            yield texts | {"spans": [span_record(m.span, label) for m in own if m.span for label in self._current(m)]}

    def marks_by_item(self, document: Document, marks: Sequence[Mark]) -> Mapping[Span | None, Sequence[Mark]]:
        """Return one annotation's marks by the place of the item that they answer. None is the whole document."""
        return {None: marks}

    def item_places(self, document: Document, answered: Iterable[Span | None]) -> Iterable[Span | None]:
        """Return the places of all of a document's items, given those that people have answered."""
        return [None]

    def adopt(self, document: Document, marks: Sequence[Mark], hosts: Sequence[Mark]) -> tuple[Document, list[Mark]]:
        """Fit a plain text, its marks and the spans that they rest on to this target, as if its platform sent them."""
        names = dict.fromkeys((*self.target.hosts[:1], *self.target.partners[:1]))
        return document, [*marks, *(replace(mark, target=name) for mark in hosts for name in names)]

    def _current(self, mark: Mark) -> list[str]:
        return list(dict.fromkeys(map(self.target.current, mark.labels)))

    def _own(self, marks: Iterable[Mark]) -> list[Mark]:
        return [mark for mark in marks if mark.target == self.target.name]

    def _decided(self, marks: Iterable[Mark]) -> dict[Place, Mark]:
        """Return this target's marks by place. Stacked marks are merged, and renamed labels get their new names.

        Label Studio submits labels that it no longer shows, so a mark with only such labels is left out.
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

    def _pending(self, marks: Collection[Mark]) -> list[Mark]:
        """Return the marks that still await their label, and so teach nothing. INCEpTION saves every new mark so."""
        uses_labels = self.target.labels or any(mark.labels for mark in marks)
        return [mark for mark in marks if uses_labels and mark.span and not mark.labels]

    def _as_required(self, suggestion: Suggestion) -> Suggestion:
        """Return the best label in place of none, if the platform requires one."""
        ranked = tuple(pair for pair in suggestion.ranked if pair[0] != NOTHING)
        is_lacking = self.target.rules.is_required and suggestion.label == NOTHING and ranked
        return replace(suggestion, ranked=ranked, chosen=1) if is_lacking else suggestion

    def _plain_suggestion(self, suggestion: Suggestion, keep: Callable[[str], bool] = bool) -> Suggestion | None:
        """Return a suggestion with the labels that `keep` accepts, under the target's names.

        Return None if none is chosen.
        """
        if not (chosen := sum(map(keep, suggestion.labels))):
            return None
        ranked = tuple((self.plain(label) or "", score) for label, score in suggestion.ranked if keep(label))
        return replace(suggestion, ranked=ranked, chosen=chosen, base_labels=())


def example_of(
    entry: Entry, unit: Unit, labels: Iterable[str], order: tuple[int, int], presumed: Presumed = ""
) -> Example:
    """Return a decision. `presumed` applies only if it has no label."""
    given = tuple(sorted(labels))
    return Example(unit, given or (NOTHING,), entry.key, entry.document.key, order, presumed="" if given else presumed)
