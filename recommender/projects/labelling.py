"""Labels the rows of a file with a project's model."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any

from recommender.datasets.records import document_in, hosts_in, parsed_cell
from recommender.datasets.transfer import records_of
from recommender.datasets.unlabelled import Row, Unlabelled, unique_names
from recommender.domain.documents import FLAG_NOTICE, Mark, Reply, Target
from recommender.domain.progress import Progress
from recommender.errors import BadInputError, shorten
from recommender.files.rows import write_rows
from recommender.projects.context import Context
from recommender.projects.predicting import suggest
from recommender.suggesting.finding import Question
from recommender.suggesting.replies import SuggestOptions
from recommender.tasks.scoring import score_of
from recommender.tasks.task import Task
from recommender.tasks.values import document_of

_ADDED = ("suggestion", "score", "flagged", "explanation")
_AT_ONCE, _EXPLAINED = 256, 3


def label_file(project: Context, target: Target, source: Unlabelled, path: Path, progress: Progress) -> int:
    """Write the rows with the suggestions added. Return how many were flagged. Nothing is learnt or recorded."""
    with progress("Learning", 0):
        project.fit()
    task, added, flagged = project.learner(target).task, unique_names(_ADDED, source.columns), 0
    options = SuggestOptions(math.inf, by_document=True, record=False)

    def labelled(rows: Sequence[Row]) -> list[dict[str, Any]]:
        questions = [_question(row, task) for row in rows]
        pairs = zip(rows, questions, suggest(project, target, questions, options), strict=True)
        return [own | dict(zip(added, _cells(asked, reply, task), strict=True)) for (_, own, _), asked, reply in pairs]

    def all_rows() -> Iterator[dict[str, Any]]:
        nonlocal flagged
        # One batch is encoded while the one before is judged.
        with progress("Labelling", source.count) as advance, ThreadPoolExecutor(2) as pool:
            for some in pool.map(labelled, batched(source.rows(), _AT_ONCE, strict=False), buffersize=3):
                flagged += sum(row[added[2]] for row in some)
                advance(len(some))
                yield from some

    write_rows(path, all_rows(), [*source.columns, *added], schema=source.schema)
    return flagged


def _question(row: Row, task: Task) -> Question:
    place, target = row[0], task.target
    values = {key: parsed_cell(key, "" if value is None else value, place) for key, value in row[2].items()}
    try:
        if "options" in values:
            texts = [values["options"], *(text for key, text in values.items() if key != "options")]
            return Question(document_of(place, texts, target))
        document = document_in(place, values, target)
        return Question(*task.adopt(document, (), hosts_in(values, document)))
    except (BadInputError, TypeError) as error:
        raise BadInputError(f"{place} cannot be used: {error}. Correct or remove it.") from error


def _cells(question: Question, reply: Reply | None, task: Task) -> tuple[Any, float | None, bool, str]:
    """The suggestion has the form in which `export` writes the same answer."""
    target = task.target
    if reply is None:
        return None, None, False, ""
    marks = [Mark(target.name, tuple(filter(None, one.labels)), one.span, one.to) for one in reply.advice]
    record = next(records_of(question.document, marks or [Mark(target.name, ())], task), {})
    answer = next(
        (
            record[key]
            for key in ("relations", "spans", "label", "labels", "output", "answer", "ranking", "substitutes")
            if key in record
        ),
        None,
    )
    text, lines = question.document.texts[target.fields[0]], []
    if target.kind == "answer" and answer:
        answer = text[slice(*answer)]
    elif record.get("spans"):
        answer = [span | {"text": text[span["start"] : span["end"]]} for span in record["spans"]]
    for one in sorted(reply.advice, key=lambda one: -one.error)[:_EXPLAINED]:
        place = "" if task.labels_whole_texts or not one.span else f"“{shorten(text[slice(*one.span)], 40)}”: "
        lines.append(place + one.explanation.removeprefix(FLAG_NOTICE).lstrip())
    return answer, round(score_of(reply, target.kind, several=target.several), 4), reply.flagged, " ".join(lines)
