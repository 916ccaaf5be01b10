"""Puts a lesson as advice, which is what the platforms' writers take."""

from collections.abc import Iterator
from itertools import groupby

from recommender.bases.protocol import Brief, Lesson
from recommender.domain.documents import Advice


def stated(lesson: Lesson, brief: Brief) -> Iterator[Advice]:
    """Yield a lesson as advice, one for each place. The advice on a whole text has no span."""
    given = lesson.item.spans
    for own, guesses in groupby(lesson.answer, lambda guess: guess.span):
        span, to = own or next(iter(given), None), None
        if brief.job == "relation":
            to = given[1] if span == given[0] else given[0]
        yield Advice.stating([guess.label for guess in guesses], span, to)
