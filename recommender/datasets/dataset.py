"""A labelled file as every format is read into it: one target, and an entry for each item."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from recommender.datasets.packed import Packed
from recommender.domain import limits
from recommender.domain.documents import Entry, Label, Mark, Target
from recommender.errors import BadInputError, shorten


@dataclass(frozen=True)
class Options:
    """How to read a file. `texts` and `label` name columns or keys; `label` also a control or a feature.

    `names` are those of the labels 0, 1 and so on, where the file has only numbers.
    """

    texts: tuple[str, ...] = ()
    label: str | None = None
    encoding: str = "utf-8"
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """`counts` has the uses of each label, and `skipped` the number of items that were left out for each reason."""

    target: Target
    entries: Sequence[Entry]
    counts: dict[str, int] = field(default_factory=dict)
    format: str = ""
    skipped: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, target: Target, entries: Iterable[Entry]) -> Dataset:
        """Return a data set with its labels listed. Spellings that differ only in case become the commonest one."""
        own, hosts = Counter[str](), Counter[str]()

        def counted(entry: Entry) -> Entry:
            for mark in entry.marks:
                if mark.target in target.hosts[:1] or (mark.target == target.name and not target.free_text):
                    for label in mark.labels:
                        (own if mark.target == target.name else hosts)[label] += 1
            return entry

        packed = Packed(map(counted, entries))
        if target.free_text or target.listed:
            return cls(target, packed, dict(own.most_common(limits.LABELS)))
        ranked = sorted(own, key=lambda label: (-own[label], _folded(label) != label.casefold()))
        usual = {_folded(label): label for label in reversed(ranked)}

        def respelt(mark: Mark) -> Mark:
            labels = (usual[_folded(label)] for label in mark.labels)
            return replace(mark, labels=tuple(dict.fromkeys(labels))) if mark.target == target.name else mark

        if len(usual) < len(own):
            return cls.of(target, (replace(one, marks=tuple(map(respelt, one.marks))) for one in packed))
        labels = tuple(Label(value, value) for value in sorted(own))
        return cls(replace(target, labels=labels), packed, dict((own + hosts).most_common()))

    def own(self, entry: Entry) -> Iterator[Mark]:
        return (mark for mark in entry.marks if mark.target == self.target.name)


def choose_target(choices: Sequence[str], wanted: str | None, name: str) -> str:
    """Return the control or LAYER/FEATURE to read from the file `name`. A layer may stand for its only feature."""
    if not choices:
        raise BadInputError(f"{name} holds no label.")
    matches = choices
    if wanted is not None:
        matches = [one for one in choices if wanted.casefold() in (one.casefold(), one.partition("/")[0].casefold())]
    if len(matches) != 1:
        listed = shorten(", ".join(choices), 300)
        raise BadInputError(f"Say what to read from {name} with --label. The choices are {listed}.")
    return matches[0]


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
