"""Turns a team's keywords into evidence. Each keyword counts for as much as people have agreed with it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from recommender.domain.arrays import Floats
from recommender.domain.units import Example, Unit

# Returns each keyword that a unit holds, with the learner's label that it speaks for.
FindKeywords = Callable[[Unit], Iterable[tuple[str, str]]]

# Before any annotation, a keyword counts as seen this often, and as right this share of the times.
_PRIOR_USES, _USUAL_PRECISION = 2, 0.9
# At full trust, a keyword weighs as much as this many perfect matches with the label's name.
_WEIGHT = 2.0


@dataclass(frozen=True)
class Record:
    """The keys of the decided units that hold a keyword, by whether they got its label."""

    right: set[str] = field(default_factory=set)
    wrong: set[str] = field(default_factory=set)


def records_of(find: FindKeywords, examples: Sequence[Example]) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for example in examples:
        for keyword, label in find(example.unit):
            record = records.setdefault(f"{label}\n{keyword}", Record())
            (record.right if label in example.labels else record.wrong).add(example.unit.key)
    return records


def weigh_keywords(
    find: FindKeywords, records: dict[str, Record], unit: Unit, labels: Sequence[str]
) -> dict[str, tuple[float, str]]:
    """Return the weight and the wording of the best keyword for each label. The unit's own label does not count."""
    best: dict[str, tuple[float, str]] = {}
    for keyword, label in find(unit):
        record, chance = records.get(f"{label}\n{keyword}", Record()), 1 / max(len(labels), 2)
        right, wrong = (len(keys) - (unit.key in keys) for keys in (record.right, record.wrong))
        precision = (right + _PRIOR_USES * _USUAL_PRECISION) / (right + wrong + _PRIOR_USES)
        if label in labels and precision > chance:
            best[label] = max(best.get(label, (0, "")), (_WEIGHT * (precision - chance) / (1 - chance), keyword))
    return best


def keyword_evidence(
    find: FindKeywords | None, records: dict[str, Record], units: Sequence[Unit], labels: Sequence[str]
) -> Floats:
    evidence = np.zeros((len(units), len(labels)), np.float32)
    if find is None:
        return evidence
    for row, unit in enumerate(units):
        for label, (weight, _) in weigh_keywords(find, records, unit, labels).items():
            evidence[row, labels.index(label)] = weight
    return evidence
