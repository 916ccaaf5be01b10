"""Says how a file was read."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from recommender.datasets.dataset import Dataset
from recommender.errors import counted, shorten
from recommender.tasks.explanation import summary_of
from recommender.tasks.values import readable

_SHOWN_ITEMS, _SHOWN_LABELS = 3, 20
_TASKS = {
    "span": "spans",
    "token": "token tags",
    "region": "labels for regions",
    "relation": "relations",
    "answer": "answers",
    "option": "options",
    "ranking": "rankings",
}


def facts_of(dataset: Dataset) -> dict[str, Any]:
    target = dataset.target
    task = (
        "texts" if target.free_text else _TASKS.get(target.kind, "label sets" if target.several else "classification")
    )
    return {
        "format": dataset.format,
        "task": task,
        "items": len(dataset.entries),
        "labels": dataset.counts,
        "skipped": dataset.skipped,
    }


def lines_on(dataset: Dataset, *, in_full: bool = False) -> Iterator[str]:
    facts = facts_of(dataset)
    labels = f", with {counted(len(dataset.counts), 'label')}" if dataset.counts else ""
    yield f"Read {counted(facts['items'], 'item')} for {facts['task']}{labels}. The format is {dataset.format}."
    yield from (f"Skipped {count:,}: {reason}." for reason, count in dataset.skipped.items())
    if (
        dataset.target.kind == "text"
        and not dataset.target.free_text
        and len(dataset.counts) >= 0.9 * max(facts["items"], 20)
    ):
        yield "Nearly every item has a label of its own. If these are written answers, call their column 'output'."
    if in_full:
        yield from (
            f"{count:10,}  {shorten(readable(label))}" for label, count in islice(dataset.counts.items(), _SHOWN_LABELS)
        )
        yield "The first items:"
        for entry in islice(dataset.entries, _SHOWN_ITEMS):
            yield f"  {shorten(' | '.join(entry.document.texts.values()), 100)}"
            yield f"    {summary_of(entry.marks, entry.document, [dataset.target])}"
