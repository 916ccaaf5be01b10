"""Checks that a base keeps the contract. Plugin authors call `check_base` from their own tests."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recommender.bases.protocol import Base, Brief, Guess, Item, Job, LearningBase, Lesson, checked
from recommender.domain.documents import Label
from recommender.errors import BaseError, UnsupportedError

_TEXTS = (
    "Anna Berg moved to Lisbon.",
    '👩‍👩‍👧 Omar <b>&</b> "Mei"\r\nmet in Oslo.',
    "ሰላም ለዓለም 你好",
    "It was a fine day.",
    "<!-- The end -->",
    "NOT AGAIN, please!",
    "They said 'maybe' twice.",
    "Nordbank hired Priya. " * 12,
)
_LABELS = Label("first", "First"), Label("second", "Second")


def check_base(base: Base, jobs: Sequence[Job] = ("text", "span", "token", "region", "relation")) -> list[Job]:
    """Return the jobs that the base serves. Raise BaseError, naming the rule, if it breaks one or serves none."""
    served: list[Job] = []
    for job in jobs:
        try:
            _check_job(base, job)
            served.append(job)
        except UnsupportedError:
            continue
        except BaseError as error:
            raise BaseError(f"On a {job} task, the base {error}.") from error
    if not served:
        raise BaseError("The base refuses every job.")
    return served


def _check_job(base: Base, job: Job) -> None:
    brief, items = Brief(job, _LABELS, key=f"conformance {job}"), [_item(text, job) for text in _TEXTS]
    other = replace(brief, key=f"conformance {job}, another project")
    before = _check_answers(base, items, other)
    if not isinstance(base, LearningBase):
        return
    lessons = [Lesson(item, (_truth(item, job, _LABELS[number % 2].value),)) for number, item in enumerate(items)]
    learnt: Base = base
    # One class only, then both, then everything withdrawn.
    for some in (lessons[:1], lessons, []):
        if not isinstance(learnt, LearningBase):
            raise BaseError("returned from `learn` something that cannot learn again")
        learnt = learnt.learn(some, brief)
        _check_answers(learnt, items, brief)
        if _check_answers(base, items, other) != before:
            raise BaseError("let one project's lessons change the answers for another")


def _check_answers(base: Base, items: Sequence[Item], brief: Brief) -> list[object]:
    def best(some: Sequence[Item]) -> list[object]:
        return [_best(answer, brief) for answer in checked(base.predict(some, brief), some)]

    together = best(items)
    if best(items[::-1]) != together[::-1]:
        raise BaseError("gave answers that depend on the order of the items")
    if best(items[:1]) != together[:1]:
        raise BaseError("gave another answer for an item on its own")
    return together


def _best(answer: Sequence[Guess] | None, brief: Brief) -> object:
    if not answer:
        return answer
    if not brief.wants_spans:
        return max(answer, key=lambda guess: round(guess.score or 0, 4)).label
    if any(guess.span is None for guess in answer):
        raise BaseError("gave a guess without a span")
    return {(guess.span, guess.label) for guess in answer}


def _item(text: str, job: Job) -> Item:
    tokens = tuple(match.span() for match in re.finditer(r"\S+", text)) if job != "text" else ()
    return Item((text,), {"region": tokens[:1], "relation": (*tokens[:1], *tokens[-1:])}.get(job, ()), tokens)


def _truth(item: Item, job: Job, label: str) -> Guess:
    return Guess(label, span=None if job in ("text", "region") else item.tokens[0])
