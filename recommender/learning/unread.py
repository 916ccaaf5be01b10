"""Finds the unmarked text of unfinished documents that an annotator has probably not read for some label.

People search for a name, do one label at a time, and jump about. Text between their marks then holds far fewer marks
than the model, without having learnt it, expects there. A hidden Markov chain over a document's windows tells such
stretches from those that were read, once for all labels together and once for each label.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from recommender.domain.arrays import Bools, Floats, Ints
from recommender.domain.units import NOTHING, Example

# The share of spans that get marked where an annotator skims, and where they leave one label for later.
_SKIMMED, _LEFT = 0.2, 0.03
# Before any evidence, the log odds that a stretch is unproven, that it is skimmed, and that a label is left out.
_PRIOR_UNPROVEN, _PRIOR_SKIMMED, _PRIOR_LEFT = 0.5, 0.0, -2.0
# What a mark adds to the log odds of skimming if its word is marked elsewhere too, as a search would do.
_REPEATED = 0.2
# What a mark adds to the log odds that one label is done at a time, if the one before has its label, or another.
_SAME_LABEL, _OTHER_LABEL = 0.5, -3.0
# The chance that an annotator changes their way of working from one window to the next.
_CHANGE = 0.005
# In a stretch that was not read, a unit still teaches that nothing is there if its chance of a label is below this.
_PLAINLY_EMPTY = 0.01
# The model's chances are taken at this share of their value, so that no single miss is proof.
_TRUST_IN_MODEL = 0.8


@dataclass
class Unread:
    """By entry, the keys of the `units` that may hide a span, and of the `groups` that were not read in full."""

    units: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Unfinished:
    """An unfinished document's examples in reading order.

    For each example, `marked` says which of the target's labels it has, `windows` has the number of its window, and
    `skimming` has what its mark adds to the log odds that the annotator only skims.
    """

    examples: list[Example]
    marked: Bools
    windows: Ints
    skimming: Floats

    def rises(self, values: Floats) -> Floats:
        """Return how far each row lies above the one before. The tokens of a span are marked or missed together."""
        is_first = np.diff(self.windows, prepend=-1) > 0
        rises: Floats = np.maximum(values - np.where(is_first[:, None], 0, np.roll(values, 1, axis=0)), 0)
        return rises

    def states(self, evidence: Floats, priors: Floats) -> Bools:
        """Return, for each example and each chain, whether the state that the evidence speaks for is the likelier."""
        by_window = np.add.reduceat(evidence, np.flatnonzero(np.diff(self.windows, prepend=-1)))
        states: Bools = (_smoothed(by_window, priors) > 0)[self.windows]
        return states


def unfinished(given: Sequence[Example], rows: Mapping[str, int], columns: Mapping[str, int]) -> Iterator[Unfinished]:
    """Yield the unfinished documents, as far as their units have `rows`. `columns` maps tags to the target's labels."""
    by_entry, entries = defaultdict[str, list[Example]](list), {one.entry for one in given if one.presumed}
    for example in given:
        if example.entry in entries and example.unit.key in rows:
            by_entry[example.entry].append(example)
    forms = Counter({one.unit.key: _words(one) for one in given if entries and one.labels != (NOTHING,)}.values())
    for examples in by_entry.values():
        examples.sort(key=lambda one: (one.unit.span, one.unit.to))
        marked = np.zeros((len(examples), max(columns.values(), default=0) + 1), bool)
        for row, example in enumerate(examples):
            marked[row, [columns[label] for label in example.labels if label in columns]] = True
        groups = np.array([one.unit.group for one in examples])
        skimming = np.where([forms[_words(one)] > 1 for one in examples], _REPEATED, np.log(_SKIMMED))
        yield Unfinished(examples, marked, np.r_[0, np.cumsum(groups[1:] != groups[:-1])], skimming)


def unproven(documents: Sequence[Unfinished]) -> dict[str, list[str]]:
    """Return, by entry, the unmarked units around which the marks look like those of a search, or of a single label.

    This needs no model. A model that had learnt those units would not expect the spans that are missing among them.
    """
    has_choice, units = np.any([one.marked.any(0) for one in documents], axis=0).sum() > 1, {}
    for document in documents:
        starts = np.flatnonzero(document.rises(document.marked.astype(float)).any(1))
        labels, evidence = document.marked[starts].argmax(1), np.zeros((len(document.examples), 2))
        evidence[starts, 0] = document.skimming[starts]
        evidence[starts[1:], 1] = np.where(labels[1:] == labels[:-1], _SAME_LABEL, _OTHER_LABEL)
        is_narrow = document.states(evidence, np.full(2, _PRIOR_UNPROVEN))[:, : 1 + has_choice].any(1)
        units[document.examples[0].entry] = _presumed(document, is_narrow)
    return units


def find_unread(documents: Sequence[Unfinished], rows: Mapping[str, int], probabilities: Floats) -> Unread:
    """`probabilities` has each unit's chance of each of the target's labels, by a model that has not learnt it."""
    unread = Unread()
    for document in documents:
        chances = probabilities[[rows[one.unit.key] for one in document.examples]].astype(float)
        is_unread, entry = _unread_labels(document, chances), document.examples[0].entry
        if keys := _presumed(document, (chances * is_unread).sum(1) > _PLAINLY_EMPTY):
            unread.units[entry] = keys
            unread.groups[entry] = {document.examples[row].unit.group for row in np.flatnonzero(is_unread.any(1))}
    return unread


def _words(example: Example) -> tuple[str, ...]:
    return tuple(word for one in example.unit.mentions for word in one.window.words[one.start : one.end])


def _presumed(document: Unfinished, among: Bools) -> list[str]:
    return [one.unit.key for one, is_among in zip(document.examples, among, strict=True) if is_among and one.presumed]


def _unread_labels(document: Unfinished, chances: Floats) -> Bools:
    """Return whether each example's window is unread for each label. The first chain is for all labels together."""
    chances = np.minimum(np.column_stack([chances.sum(1), chances]), 1)
    marked = np.column_stack([document.marked.any(1), document.marked])
    shares = np.r_[_SKIMMED, np.full(marked.shape[1] - 1, _LEFT)]
    missed = document.rises(np.where(marked, 0, chances)) * _TRUST_IN_MODEL
    by_marks = np.column_stack([document.skimming, np.full(document.marked.shape, np.log(_LEFT))])
    # Someone who does not want a word marked passes over all its uses, so together they count as one miss.
    uses = Counter(map(_words, document.examples))
    weights = np.array([[1 / uses[_words(one)]] for one in document.examples])
    evidence = weights * np.log((1 - shares * missed) / (1 - missed)) + by_marks * document.rises(marked.astype(float))
    # The text ends at the last mark because it is marked, so that mark proves nothing.
    evidence[-1] = np.maximum(evidence[-1], 0)
    states = document.states(evidence, np.r_[_PRIOR_SKIMMED, np.full(len(shares) - 1, _PRIOR_LEFT)])
    is_unread: Bools = states[:, :1] | states[:, 1:]
    return is_unread


def _smoothed(evidence: Floats, priors: Floats) -> Floats:
    """Return the log odds of each window's state given all windows, by the forward-backward algorithm."""
    usual = expit(priors)

    def before(steps: Floats) -> Floats:
        odds, now = np.empty_like(steps), priors
        for number, step in enumerate(steps):
            odds[number] = now
            chance = (1 - _CHANGE) * expit(now + step) + _CHANGE * usual
            now = np.log(chance / (1 - chance))
        return odds

    smoothed: Floats = before(evidence) + evidence + before(evidence[::-1])[::-1] - priors
    return smoothed
