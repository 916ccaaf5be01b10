"""Tells from the annotations so far what people use a text field for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

from recommender.config import Settings, Writing
from recommender.domain.documents import Entry, Mark, Target
from recommender.tasks.gaps import marks_in
from recommender.tasks.kinds import task_for
from recommender.tasks.writing import Descriptions

# Labels soon repeat. So many answers that nearly all differ are no labels, and fewer if they are sentences.
_FEWEST_ANSWERS, _FEWEST_SENTENCES, _DISTINCT_SHARE = 20, 4, 0.85
_WORDS_OF_A_DESCRIPTION = 4
_TYPED: dict[Writing, re.Pattern[str]] = {
    "number": re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?"),
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
}
# People answer nearly every item, and comment on some.
_FEWEST_FILLED, _FILLED_SHARE = 3, 2 / 3


def is_answered(target: Target, targets: Sequence[Target], entries: Sequence[Entry]) -> bool:
    """Return whether people type answers into an optional field, and not just comments. `entries` are oldest first."""
    task = Descriptions(task_for(target, writing="none"))

    def choices(entry: Entry) -> frozenset[Mark]:
        return frozenset(replace(mark, span=None) for mark in entry.marks if mark.target != target.name)

    # A field on regions needs a region to be seen.
    rows = [(entry, any(task.written(entry))) for entry in entries]
    rows = [(entry, filled) for entry, filled in rows if filled or task.places(entry.document, entry.marks)]
    if rows and all(filled for _, filled in rows) and not any(len(one.labels or ()) > 1 for one in targets):
        # The project has no labels to choose among, so its texts are what it is for.
        return True
    # The field may have been added just before its first use.
    rows = list(dropwhile(lambda row: not row[1], rows))
    if target.optional == "sometimes shown":
        showing = {choices(entry) for entry, filled in rows if filled}
        rows = [(entry, filled) for entry, filled in rows if choices(entry) in showing]
    return sum(filled for _, filled in rows) >= max(_FEWEST_FILLED, _FILLED_SHARE * len(rows))


def infer_writing(target: Target, settings: Settings, entries: Sequence[Entry]) -> Writing:
    """Return what kind of text the answers are, or "none" where they are labels."""
    if target.typed or not target.free_text or (settings.writing == "none" and target.free_text == "maybe"):
        return target.typed or "none"
    if settings.writing not in ("auto", "none"):
        return settings.writing
    task = Descriptions(task_for(target, writing="none"))
    pairs = [(mark.labels[0], about) for entry in entries for mark, about in task.written(entry)]
    answers, is_on_words = [answer for answer, _ in pairs], not task.labels_whole_texts
    if len(answers) >= _FEWEST_SENTENCES and len(set(answers)) >= _DISTINCT_SHARE * len(answers):
        for kind, pattern in _TYPED.items():
            if all(map(pattern.fullmatch, answers)):
                return kind
    gaps = [
        marks
        for answer, about in pairs
        if len(about.split()) < _WORDS_OF_A_DESCRIPTION and (marks := marks_in(answer, about))
    ]
    if any(map(any, gaps)) and len(gaps) >= 0.7 * len(pairs):
        return "segmentation"
    are_long = sum(len(answer.split()) for answer in answers) >= _WORDS_OF_A_DESCRIPTION * len(answers)
    if target.free_text == "maybe":
        are_sentences = are_long and all(answer[-1] in ".!?。" for answer in answers)
        are_words = is_on_words and all(answer.replace(" ", "").isalpha() and answer.islower() for answer in answers)
        fewest = _FEWEST_SENTENCES if are_sentences else _FEWEST_ANSWERS
        if not (are_long or are_words) or len(set(answers)) < max(_DISTINCT_SHARE * len(answers), fewest):
            return "none"
    # A lemma or a normalised spelling begins like its word, and a paraphrase does not.
    is_derived = 2 * sum(answer[:3].lower() == about[:3].lower() for answer, about in pairs) > len(pairs)
    return "paraphrase" if is_on_words and not (are_long or is_derived) else "description"
