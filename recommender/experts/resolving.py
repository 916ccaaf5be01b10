"""Finds the final label of each item among people's answers, and says where it comes from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

from recommender.config import Settings
from recommender.domain.documents import Answer, Document, Mark, Span
from recommender.store.log import CURATOR
from recommender.store.pool import Pool
from recommender.suggesting.online import authority_of
from recommender.tasks.fields import with_fields
from recommender.tasks.scoring import answers_of_marks
from recommender.tasks.task import Task

Provenance = Literal["expert", "agreed", "single annotator", "machine", "disputed", "unfinished", "unlabelled"]

# Of the votes on an item, only those of the highest rank count.
_UNFINISHED, _ANNOTATOR, _EXPERT, _ANSWER, _CURATION = range(5)


@dataclass(frozen=True, slots=True)
class Vote:
    """One person's latest answer on an item. If they are a reviewer, they have probably seen the other answers."""

    author: str
    marks: tuple[Mark, ...]
    rank: int = _ANNOTATOR
    stamp: int = 0
    answers: frozenset[Answer] = frozenset()
    is_reviewer: bool = False


@dataclass(frozen=True, slots=True)
class Item:
    """A document, or the sentence at a `place` in it, with the votes on it from oldest to newest."""

    document: Document
    place: Span | None
    votes: tuple[Vote, ...]

    @property
    def deciding(self) -> Sequence[Vote]:
        """The votes that count. An answer to a request for an expert was given in view of the earlier ones."""
        highest = max((vote.rank for vote in self.votes), default=0)
        votes = [vote for vote in self.votes if vote.rank == highest]
        return votes[-1:] if highest == _ANSWER else votes

    @property
    def provenance(self) -> Provenance:
        if not (votes := self.deciding):
            return "unlabelled"
        if votes[0].rank == _UNFINISHED:
            return "unfinished"
        if len({vote.answers for vote in votes}) > 1:
            return "disputed"
        if votes[0].rank > _ANNOTATOR:
            return "expert"
        return "agreed" if len(votes) > 1 else "single annotator"

    @property
    def independent(self) -> Sequence[Vote]:
        """The complete votes that were given without knowing the others."""
        return [vote for vote in self.votes if vote.rank > _UNFINISHED and not vote.is_reviewer]


def labelled_items(pool: Pool, settings: Settings, task: Task) -> Iterator[Item]:
    """Yield every item of the documents on which someone has answered for the task's target."""
    target, answers = task.target, pool.answers_to_requests()
    documents: dict[str, Document] = {}
    votes: defaultdict[str, dict[str, Vote]] = defaultdict(dict)
    for change in pool.log.seen_by("").changes():
        if not change.entry or not any(mark.target == target.name for mark in change.entry.marks):
            continue
        entry, authority = with_fields(change.entry, target), authority_of(change, settings)
        if authority < 0 or not (change.finished or task.labels_whole_texts):
            rank = _UNFINISHED
        elif entry.author == CURATOR:
            rank = _CURATION
        else:
            rank = _ANSWER if change.key in answers else _EXPERT if authority else _ANNOTATOR
        key = entry.document.key
        documents[key] = entry.document
        # Label Studio lets one person annotate a task twice. Where it names nobody, each annotation counts.
        voter = entry.author or change.key
        if voter not in votes[key] or votes[key][voter].stamp <= entry.stamp:
            votes[key][voter] = Vote(entry.author, entry.marks, rank, entry.stamp)
    for key, document in documents.items():
        yield from items_of(document, sorted(votes[key].values(), key=attrgetter("stamp")), task)


def items_of(document: Document, votes: Sequence[Vote], task: Task) -> Iterator[Item]:
    """Yield a document's items, each with its part of the votes on the whole."""
    by_vote = [task.marks_by_item(document, vote.marks) for vote in votes]
    for place in sorted(
        {*task.item_places(document, (place for marks in by_vote for place in marks))}, key=lambda place: place or ()
    ):
        own = [(vote, tuple(marks[place])) for vote, marks in zip(votes, by_vote, strict=True) if place in marks]
        parts = (
            replace(
                vote,
                marks=marks,
                answers=frozenset(answers_of_marks(marks, task.target)),
                is_reviewer=vote.author == CURATOR or (vote.rank >= _EXPERT and number > 0),
            )
            for number, (vote, marks) in enumerate(own)
        )
        yield Item(document, place, tuple(parts))
