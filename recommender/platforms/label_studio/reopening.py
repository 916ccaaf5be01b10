"""Puts annotated tasks back into the expert's label stream, which passes over every task that counts as labelled.

Only `is_labeled` is cleared, and the task asks for no further annotator. The usual stream then finds no free place on
it, whereas the stream of a tab does not look for one. So only those who work through a tab of the queue are given it.
"""

from typing import Any

from recommender.experts.notices import CAUSES
from recommender.platforms.label_studio.messages import ListedTask
from recommender.store.pool import DocumentState

# The key in a task's `meta`, which Label Studio's JSON export holds.
_META_KEY = "expert_queue"


def changes_to(task: ListedTask, state: DocumentState) -> dict[str, Any]:
    """Return the task's fields that do not show its state in the queue, with the values that they should have."""
    overlap, meta = task.overlap or 1, {key: one for key, one in (task.meta or {}).items() if key != _META_KEY}
    if not (state.is_awaiting and task.annotations) and meta == (task.meta or {}):
        return {}
    if state.cause:
        meta[_META_KEY] = {"cause": CAUSES[state.cause], "state": "open" if state.is_awaiting else "settled"}
    held = {"meta": task.meta or {}, "is_labeled": task.is_labeled, "overlap": overlap}
    wanted = {
        "meta": meta,
        "is_labeled": not state.is_awaiting and task.annotators >= overlap,
        # Label Studio closes a task again if it meets one with more annotations than it asks for.
        "overlap": max(overlap, task.annotators) if state.is_awaiting else overlap,
    }
    return {name: value for name, value in wanted.items() if value != held[name]}
