"""Measures how well annotators agree on the items that several of them have labelled."""

from collections.abc import Iterable
from dataclasses import dataclass

from recommender.experts.resolving import Item
from recommender.tasks.task import Task

# Sets are compared each with each, so only the latest items count.
_MOST_SETS = 500


@dataclass(frozen=True)
class Agreement:
    """Krippendorff's alpha on some `items`, of which `unanimous` got one answer from all.

    `alpha` is None if it is undefined, because nobody has used more than one answer. `distance` names the way in which
    two answers are compared.
    """

    alpha: float | None
    items: int
    unanimous: int
    distance: str


def agreement_of(items: Iterable[Item], task: Task) -> Agreement | None:
    """Return None if no item has two independent answers, or if different answers may be equally right."""
    shared = [votes for votes in (item.independent for item in items) if len(votes) > 1]
    if not shared or task.has_many_right_answers:
        return None
    # NLTK takes a second to import.
    from nltk.metrics import AnnotationTask, binary_distance, masi_distance

    has_sets = task.target.several or not task.labels_whole_texts
    shared = shared[-_MOST_SETS:] if has_sets else shared
    # Where a label is for a whole item, its place must not tell two items' labels apart. MASI takes no empty set.
    data = [
        (coder, item, frozenset(one[2] if task.labels_whole_texts else one for one in vote.answers) or frozenset([""]))
        for item, votes in enumerate(shared)
        for coder, vote in enumerate(votes)
    ]
    is_defined = len({answer for _, _, answer in data}) > 1
    alpha = AnnotationTask(data, masi_distance if has_sets else binary_distance).alpha() if is_defined else None
    unanimous = sum(len({vote.answers for vote in votes}) == 1 for votes in shared)
    return Agreement(alpha, len(shared), unanimous, "MASI" if has_sets else "nominal")
