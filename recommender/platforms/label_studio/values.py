"""The labels in a result's `value`, in both directions."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from recommender.domain.documents import Advice, Mark, Span
from recommender.domain.numbers import as_number
from recommender.platforms.label_studio.control import SIDES, Control
from recommender.platforms.label_studio.sources import path_label
from recommender.tasks.options import bucket_and_rank, rank_label


def read_labels(control: Control, value: dict[str, Any]) -> tuple[str, ...]:
    held = value.get({"textarea": "text", "pairwise": "selected"}.get(control.type, control.type))
    match control.type:
        case "rating":
            return (f"{held:g}",) if isinstance(held, int | float) and 0 < held < 10**9 else ()
        case "number":
            return tuple(filter(None, [as_number(str(held))]))
        case "datetime":
            return (held,) if held and isinstance(held, str) else ()
        case "pairwise":
            return (held,) if held in SIDES else ()
    items = held if isinstance(held, list) else []
    return tuple(path_label(item) if isinstance(item, list) else str(item) for item in items)


def write_labels(control: Control, labels: Sequence[str]) -> dict[str, Any]:
    match control.type:
        case "rating" | "number":
            return {control.type: json.loads(labels[0])}
        case "datetime":
            return {"datetime": labels[0]}
        case "pairwise":
            return {"selected": labels[0]}
        case "textarea":
            return {"text": list(labels)}
    return {
        control.type: [
            json.loads(label) if control.is_tree and label.startswith("[") else label for label in labels if label
        ]
    }


def read_ranking(control: Control, value: dict[str, Any], spans: dict[str, Span]) -> Iterator[Mark]:
    """Yield a mark for each item in a Ranker's result. `spans` has the items by their ids."""
    for bucket, ids in ranker.items() if isinstance(ranker := value.get("ranker"), dict) else ():
        known = [spans[key] for key in map(str, ids if isinstance(ids, list) else ()) if key in spans]
        for rank, span in enumerate(known, 1):
            yield Mark(control.name, (rank_label("" if bucket == control.name else bucket, rank),), span)


def write_ranking(control: Control, advice: Sequence[Advice], spans: dict[str, Span]) -> dict[str, Any]:
    ids, placed = (
        {span: key for key, span in spans.items()},
        sorted((bucket_and_rank(one.label), one.span) for one in advice if one.span),
    )
    # The editor submits every bucket, even an empty one.
    ranker: dict[str, list[str]] = {
        label.value: [] for label in control.labels if any(bucket for (bucket, _), _ in placed)
    }
    for (bucket, _), span in placed:
        ranker.setdefault(bucket or control.name, []).append(ids[span])
    return {"ranker": ranker}
