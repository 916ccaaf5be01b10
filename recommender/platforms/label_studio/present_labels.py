"""Pre-fills a task in the expert queue with the label that it has, so that an expert accepts it with one Submit."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from recommender.domain.documents import Triaged
from recommender.platforms.label_studio.config import EXPLANATION, LabellingConfig
from recommender.platforms.label_studio.predictions import write_remarks
from recommender.platforms.label_studio.recording import ReadTask, is_machine_label
from recommender.tasks.explanation import summary_of

_LISTED = 5


def with_present_label(
    prediction: dict[str, Any], config: LabellingConfig, task: ReadTask, triaged: Triaged, name_of: Callable[[str], str]
) -> dict[str, Any]:
    """Return the prediction with people's label in place of the machine's. Of several, it is the commonest.

    A request does not say who is looking. So while the task still needs annotators, the prediction stays as it is.
    """
    given = [(one, entry) for one, entry in task.annotations if entry.marks and not is_machine_label(one, (), None)]
    if not given or task.task.annotators < (task.task.overlap or 1):
        return prediction
    votes = Counter(frozenset(entry.marks) for _, entry in given)
    annotation, chosen = max(given, key=lambda pair: (votes[frozenset(pair[1].marks)], pair[1].stamp))
    lines = [f"Shown here is the label of {name_of(chosen.author)}. Submit accepts it."]
    if len(votes) > 1:
        lines += [
            f"{name_of(entry.author)}: {summary_of(entry.marks, entry.document, config.targets)}"
            for _, entry in given[:_LISTED]
        ]
    ours = {EXPLANATION, *(control.name for control in config.flags)}
    held = (one for one in prediction["result"] if one.get("from_name") == EXPLANATION)
    lines += [f"The machine suggested: {line}" for one in held for line in one["value"]["text"][1:]]
    results = (one for one in annotation.result if one.from_name not in ours)
    labels = [one.model_dump(exclude_unset=True, exclude={"origin", "score"}) for one in results]
    return prediction | {"result": [*labels, *write_remarks(config, triaged, lines)]}
