"""The places in an entry whose labels a lead has had forgotten.

The platform still has those labels and sends them again. They stay out until a person decides otherwise at that place.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from recommender.domain.documents import Entry, Mark, Span
from recommender.domain.units import Unit, digest

Place = tuple[str, Span | None, Span | None]


@dataclass(frozen=True, slots=True)
class Forgotten:
    """A place whose labels were forgotten.

    `labels` is a digest of what was there, or None for anything. `stamp` is the entry's at the time.
    """

    target: str
    span: Span | None = None
    to: Span | None = None
    labels: str | None = None
    stamp: int = 0

    @property
    def place(self) -> Place:
        return self.target, self.span, self.to

    def covers(self, unit: Unit) -> bool:
        if self.to or unit.to or not (self.span and unit.span):
            return {self.span, self.to} == {unit.span, unit.to}
        return self.span[0] < unit.span[1] and unit.span[0] < self.span[1]


FORGOTTEN = TypeAdapter(tuple[Forgotten, ...])


def place_of(mark: Mark) -> Place:
    return mark.target, mark.span, mark.to


def forgetting(entry: Entry, places: Iterable[Place]) -> list[Forgotten]:
    """Return the records that keep an entry's present labels at these places out."""
    held = _labels_by_place(entry)
    return [Forgotten(*place, held.get(place, ""), entry.stamp) for place in dict.fromkeys(places)]


def still_forgotten(entry: Entry, forgotten: Sequence[Forgotten]) -> list[Forgotten]:
    """Return the records that no newer decision in the entry replaces. An entry without a stamp may be newer."""
    held = _labels_by_place(entry) if forgotten else {}
    return [one for one in forgotten if one.labels in (None, held.get(one.place, "")) or 0 < entry.stamp <= one.stamp]


def without(entry: Entry, forgotten: Sequence[Forgotten]) -> Entry:
    """Return an entry without its forgotten marks. A span that another mark rests on stays, but without its label."""
    if not (places := {one.place for one in forgotten}):
        return entry
    users: defaultdict[Span | None, set[str]] = defaultdict(set)
    for mark in entry.marks:
        for span in (mark.span, mark.to) if place_of(mark) not in places else ():
            users[span].add(mark.target)
    marks = (
        replace(mark, labels=()) if place_of(mark) in places else mark
        for mark in entry.marks
        if place_of(mark) not in places or (mark.span and not mark.to and users[mark.span] - {mark.target})
    )
    return replace(entry, marks=tuple(marks))


def _labels_by_place(entry: Entry) -> dict[Place, str]:
    labels: defaultdict[Place, set[str]] = defaultdict(set)
    for mark in entry.marks:
        labels[place_of(mark)].update(mark.labels)
    return {place: digest(*sorted(some)) for place, some in labels.items()}
