"""Decides which decisions a fit learns. Careless labels, and unmarked text that nobody has read, are set aside."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from recommender.domain.arrays import Floats, to_probabilities
from recommender.domain.units import NOTHING, Batch, Example, Labels, Space, Unit
from recommender.learning.decisions import age
from recommender.learning.fitting import Taught, fit_model, teach_head, within_capacity
from recommender.learning.model import Method, Model
from recommender.learning.reliability import Plain, Reliability, judge
from recommender.learning.snapshot import Header, Snapshot
from recommender.learning.strong import Strong
from recommender.learning.unread import Unread, find_unread, unfinished, unproven

# A head that has learnt missed spans as nothing finds only some of them. The next one finds more.
_ROUNDS = 2
# Unproven units are kept from the first head if they exceed this share of the unmarked ones, and this many remain.
_HARMLESS, _FEWEST_EMPTY = 0.05, 150
# A label is scarce below this many marked units, or if partly read windows have this many times as many.
_FEWEST_MARKED, _OUTWEIGHED = 10, 10
_SMALL, _AT_ONCE = 1000, 4096


def fit_on_trusted(
    method: Method,
    space: Space,
    labels: Labels,
    *,
    given: Sequence[Sequence[Example]],
    remembered: Collection[str],
    repeat_agreement: float,
    position: int,
    strong: Strong | None = None,
) -> Model:
    """Return a model that has learnt the last trusted decision on each unit. The memory gets the `remembered` keys.

    `given` has all decisions on each unit. The head is fitted again only if some of them are set aside. The `strong`
    model stays unless it has learnt something that has been deleted.
    """
    every, offered = [one for some in given for one in some], set(labels.values)

    def in_force(is_set_aside: Callable[[Example], bool]) -> list[Example]:
        trusted = ([one for one in some if offered.issuperset(one.labels) and not is_set_aside(one)] for some in given)
        return sorted((some[-1] for some in trusted if some), key=age)

    examples, annotators, unread = in_force(lambda _: False), dict[str, Reliability](), Unread()
    if method.settings.follows_paper:
        taught = teach_head(method, space, labels, examples)
    else:
        units = [one.unit for one in within_capacity(method, labels, examples)]
        rows, (names, columns) = {unit.key: row for row, unit in enumerate(units)}, _plain_labels(labels, method.plain)
        documents, learnt = [*unfinished(every, rows, columns)], examples
        if documents:
            is_unproven = _test_for({}, unproven(documents), position, method.plain)
            # A small fit is quick, so it can afford to start without the windows that a jump may have passed over.
            is_small = len(examples) < _SMALL
            proven = in_force(lambda one: is_unproven(one) or (is_small and one.presumed == "between"))
            samples = method.samples(labels.values) if is_small else ()
            if _is_worth_leaving_out(proven, examples, samples):
                partly_read = {(one.entry, one.unit.group) for one in every if is_unproven(one)}
                learnt = _in_proportion(proven, partly_read, method.plain)
        # Unfinished documents nearly always have something to set aside, so the first heads are thrown away.
        rough = replace(method, head=method.head.rough(len(learnt))) if documents else method
        taught = teach_head(rough, space, labels, learnt)
        to_names = np.eye(len(names) + 1)[[columns.get(value, -1) for value in labels.values], :-1]
        for number in range(_ROUNDS):
            chances = _held_out(method, space, labels, units, taught) @ to_names
            annotators = annotators if number else judge(every, rows, chances, names, method.plain)
            unread = find_unread(documents, rows, chances)
            examples = in_force(_test_for(annotators, unread.units, position, method.plain))
            partly_read = {(entry, group) for entry, groups in unread.groups.items() for group in groups}
            before, learnt = learnt, _in_proportion(examples, partly_read, method.plain)
            if learnt == before or not unread.units or number == _ROUNDS - 1:
                break
            taught = teach_head(rough, space, labels, learnt)
        if learnt != before or rough.head is not method.head:
            taught = teach_head(method, space, labels, learnt)

    model = fit_model(
        method,
        space,
        labels,
        taught,
        remembered=[example for example in examples if example.unit.key in remembered],
        is_typical=lambda one: one.unit.group not in unread.groups.get(one.entry, ()),
        repeat_agreement=repeat_agreement,
        strong=strong and strong.carried_over(given, examples, several=labels.several),
    )
    header = replace(
        model.snapshot.header, position=position, decisions=len(given), annotators=annotators, unread=unread.units
    )
    model.snapshot = Snapshot(header, model.snapshot.parts)
    return model


def set_aside_by(header: Header, plain: Plain) -> Callable[[Example], bool]:
    """Return a test for the decisions that are set aside while a fit is served."""
    return _test_for(header.annotators, header.unread, header.position, plain)


def _test_for(
    annotators: dict[str, Reliability], unread: dict[str, list[str]], position: int, plain: Plain
) -> Callable[[Example], bool]:
    distrusted = {author: set(one.distrusted) for author, one in annotators.items() if one.distrusted}
    units = {(entry, key) for entry, keys in unread.items() for key in keys}

    def is_set_aside(example: Example) -> bool:
        if example.presumed:
            # Whether the windows before a new mark were read is not known until the next fit.
            is_new = example.presumed == "between" and example.order[1] > position
            return is_new or (example.entry, example.unit.key) in units
        return example.author in distrusted and distrusted[example.author].issuperset(map(plain, example.labels))

    return is_set_aside


def _plain_labels(labels: Labels, plain: Plain) -> tuple[list[str], dict[str, int]]:
    """Return the target's labels, and the place among those of each of the learner's that stands for one."""
    names = {name: None for name in map(plain, labels.values) if name}
    places = {name: place for place, name in enumerate(names)}
    return [*names], {value: places[name] for value in labels.values if (name := plain(value))}


def _is_worth_leaving_out(proven: Sequence[Example], examples: Sequence[Example], samples: Sequence[Example]) -> bool:
    """Return whether enough is unproven to mislead a head, and enough is left to teach one where nothing is."""
    left, every, sampled = (sum(one.labels == (NOTHING,) for one in some) for some in (proven, examples, samples))
    return left < (1 - _HARMLESS) * every and left + sampled >= _FEWEST_EMPTY


def _in_proportion(examples: list[Example], partly_read: Collection[tuple[str, str]], plain: Plain) -> list[Example]:
    """Leave out the partly read windows, given by entry and group, whose labels the other windows teach well enough.

    They show one label without its rivals, so a head that learns them suggests that label too often.
    """
    if not partly_read:
        return examples
    whole, part = Counter[str | None](), Counter[str | None]()
    for one in examples:
        (part if (one.entry, one.unit.group) in partly_read else whole).update(map(plain, one.labels))
    if whole[None] < _FEWEST_EMPTY:
        return examples
    scarce = {name for name in part if name and whole[name] < max(_FEWEST_MARKED, part[name] / _OUTWEIGHED)}
    needed = {(one.entry, one.unit.group) for one in examples if not scarce.isdisjoint(map(plain, one.labels))}
    left_out = set(partly_read) - needed
    return [one for one in examples if (one.entry, one.unit.group) not in left_out]


def _held_out(method: Method, space: Space, labels: Labels, units: Sequence[Unit], taught: Taught) -> Floats:
    """Return what a head says of some units, without having learnt them."""
    assert taught.fitted is not None
    rows = {unit.key: row for row, unit in enumerate(taught.batch.units)}
    places = np.array([rows.get(unit.key, -1) for unit in units], int)
    probabilities = np.pad(taught.fitted.held_out, ((0, 1), (0, 0)))[places]
    for some in batched(np.flatnonzero(places < 0).tolist() if taught.fitted.state else (), _AT_ONCE, strict=False):
        missing = [units[row] for row in some]
        scores = method.head.scores(taught.fitted.state, Batch(missing, space.vectors(missing)), space.layout)
        probabilities[[*some]] = to_probabilities(scores, several=labels.several)
    return probabilities
