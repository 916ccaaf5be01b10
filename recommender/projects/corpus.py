"""The finished corpus: one row for each item with its final label, and the facts for a report on it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, get_args

from recommender.datasets.transfer import records_of, write_export
from recommender.domain.documents import Entry, Mark, Target
from recommender.experts.agreement import Agreement, agreement_of
from recommender.experts.notices import CAUSES
from recommender.experts.resolving import Item, Provenance, Vote, items_of, labelled_items
from recommender.projects.context import Context
from recommender.projects.history import History, history_of
from recommender.projects.transfer import export_of
from recommender.store.pool import DocumentState, MachineLabels
from recommender.tasks.explanation import summary_of
from recommender.tasks.fields import with_fields
from recommender.tasks.kinds import task_for
from recommender.tasks.values import field_names

_AT_ONCE = 500
_SETTLED = "expert", "agreed", "single annotator", "machine"


@dataclass(frozen=True)
class Summary:
    """`counts` has the number of items of each provenance, and `flagged` that of those which still await an expert."""

    counts: dict[Provenance, int]
    flagged: int
    agreement: Agreement | None
    history: History
    measure: str


class Corpus:
    """A project's items for one target, as they are now."""

    def __init__(self, project: Context, target: Target) -> None:
        self._project, self._task, pool = project, task_for(target), project.pool
        self._states = pool.states()
        by_people = list(labelled_items(pool, project.settings, self._task))
        self._items: list[tuple[Item, Provenance]] = [(item, item.provenance) for item in by_people]
        for entry in pool.entries(list(self._states.keys() - {item.document.key for item in by_people})):
            state, document = self._states[entry.key], with_fields(entry, target).document
            written = None if state.labelled else MachineLabels.of(state.machine)
            # Where the machine has found no span, that is its answer.
            marks = [*written.marks, Mark(target.name, ())] if written else []
            for item in items_of(document, [Vote("", tuple(marks))] if marks else [], self._task):
                self._items.append((item, "machine" if item.votes else "unlabelled"))
        self._items.sort(key=lambda one: (len(one[0].document.key), one[0].document.key))

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each item. One that is not settled has no label, and its `votes` say what people gave."""
        for some in batched(self._items, _AT_ONCE, strict=False):
            data = self._project.pool.data_of([item.document.key for item, _ in some])
            for item, provenance in some:
                yield from self._rows_of(item, provenance, data)

    def write(self, path: Path) -> int:
        """Return the number of rows or items. A format that cannot mark an item as unsettled leaves it out."""
        rows, settled = (
            list(self.rows()),
            [(item, how) for item, how in self._items if how in _SETTLED and item.deciding],
        )
        entries = [(Entry(item.document.key, item.document, item.deciding[-1].marks), False) for item, _ in settled]
        records = [row for row in rows if row["provenance"] in _SETTLED]
        return write_export(path, rows, export_of(self._project, self._task.target, records, entries))

    def summary(self) -> Summary:
        counts = Counter(provenance for _, provenance in self._items)
        states = (self._states.get(item.document.key) for item, _ in self._items)
        return Summary(
            counts={provenance: counts[provenance] for provenance in get_args(Provenance)},
            flagged=sum(state.is_awaiting for state in states if state),
            agreement=agreement_of((item for item, _ in self._items), self._task),
            history=history_of(self._project, self._task)[0],
            measure=self._task.measure,
        )

    def _rows_of(self, item: Item, provenance: Provenance, data: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        document, target, name_of = item.document, self._task.target, self._project.name_of
        state, votes = self._states.get(document.key), item.deciding
        answers = list(records_of(document, votes[-1].marks, self._task)) if votes and provenance in _SETTLED else []
        texts = [document.texts.get(field, "") for field in target.fields]
        bare = dict(zip(field_names(len(texts)), [texts[0][slice(*item.place)]] if item.place else texts, strict=True))
        unsettled = (f"{name_of(one.author)}: {summary_of(one.marks, document, [target])}" for one in votes)
        rest = {
            "provenance": provenance,
            "annotators": [name_of(vote.author) for vote in votes if vote.author],
            "votes": [] if provenance in _SETTLED else list(unsettled),
            **_flags(state),
            "data": data.get(document.key) or ({"name": state.name} if state and state.name else {}),
        }
        place = dict(zip(("start", "end"), item.place or (), strict=False))
        return ({"id": document.key, **place, **answer, **rest} for answer in answers or [bare])


def _flags(state: DocumentState | None) -> dict[str, str]:
    cause, is_open = (CAUSES[state.cause], state.is_awaiting) if state and state.cause else ("", False)
    return {"flag": cause if is_open else "", "past_flag": "" if is_open else cause}
