"""Proposes a number or a date: one that the text holds, or one that people gave to like items."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import ClassVar

import numpy as np
from dateutil.parser import parse

from recommender.domain.arrays import Floats, unit_length
from recommender.domain.documents import Rules, Span
from recommender.domain.numbers import as_number
from recommender.domain.units import Example, Unit
from recommender.learning.writing.descriptions import point_of, words_of
from recommender.learning.writing.text_learner import Candidate

ISO_DATE = "%Y-%m-%d"
_NUMBER = re.compile(r"(?<![\w.,])[-−]?\d{1,20}(?:[.,]\d{1,20}){0,6}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _TIME = r"\d\d?(?:st|nd|rd|th)?", r"\d\d?(?::\d\d(?::\d\d)?(?: ?[ap]m)?| ?[ap]m)"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}),? \d{{4}}"
)
_MOST_FOUND, _CONSULTED = 60, 12

# A value as people would enter it, its place in the text, and whether it is the likelier of two readings.
Found = tuple[str, Span, bool]


class ValueFinder:
    prior: ClassVar = {
        "": -3.0,
        "in the text": 1.0,
        "usual reading": 0.3,
        "same cues": 4.0,
        "same turn": 1.0,
        "votes": 3.0,
    }
    record_prior: ClassVar = (-0.7, 0.7, 0.0, 1.5)
    least_score, base_prior = 0.3, 2.0

    def __init__(self, rules: Rules, *, dates: bool) -> None:
        self._rules, self._dates, self._format = rules, dates, rules.format or ISO_DATE
        self._found = lru_cache(4096)(lambda text: [*self._dates_in(text)] if dates else [*_numbers_in(text)])

    def is_ready(self, *, wait: bool) -> bool:
        return True

    def point(self, unit: Unit) -> Floats:
        return unit_length(point_of([(re.sub(r"\d+", "0", word), 1) for word in words_of(" ".join(unit.texts))]))

    def note(self, example: Example, sign: int) -> None:
        """Everything is read off the neighbours."""

    def worth(self, text: str, answers: Sequence[str]) -> float:
        return float(text in answers)

    def prepare(self, units: Sequence[Unit]) -> None:
        pass

    def propose(self, unit: Unit, neighbours: Sequence[Example], offered: Sequence[str]) -> list[Candidate]:
        text, point, near = " ".join(unit.texts), self.point(unit), neighbours[:_CONSULTED]
        cues, turns, votes = Counter[str](), Counter[int](), dict[str, float]()
        for example in near:
            theirs, answer = " ".join(example.unit.texts), example.labels[0]
            places = [(turn, span) for turn, (value, span, _) in enumerate(self._found(theirs)) if value == answer]
            cues.update({cue for _, span in places for cue in _cues(theirs, span)})
            turns.update(turn for turn, _ in places[:1])
            # A value that was read off another text says nothing about this one.
            if not places:
                votes[answer] = votes.get(answer, 0) + max(float(self.point(example.unit) @ point), 0) ** 4
        features: dict[str, dict[str, float]] = {value: {} for value in offered if self._is_allowed(value)}
        for turn, (value, span, is_usual) in enumerate(self._found(text)[:_MOST_FOUND]):
            same_cues = float(np.mean([cues[cue] for cue in _cues(text, span)])) / max(len(near), 1)
            if same_cues >= features.get(value, {}).get("same cues", 0):
                features[value] = {
                    "in the text": 1,
                    "usual reading": is_usual,
                    "same cues": same_cues,
                    "same turn": turns[turn] / max(len(near), 1),
                }
        for value, vote in votes.items():
            features.setdefault(value, {})["votes"] = vote / (sum(votes.values()) + 0.3)
        return [Candidate(value, some) for value, some in features.items() if self._is_allowed(value)]

    def _is_allowed(self, value: str) -> bool:
        lowest, highest = self._rules.lowest, self._rules.highest
        with suppress(InvalidOperation, ValueError):
            if self._dates:
                moment = datetime.strptime(value, self._format).isoformat()
                return lowest <= moment and (not highest or moment[: len(highest)] <= highest)
            return as_number(value) == value and Decimal(lowest or "-inf") <= Decimal(value) <= Decimal(
                highest or "inf"
            )
        return False

    def _dates_in(self, text: str) -> Iterator[Found]:
        """Yield the dates that give every part of the format. A date such as 3/4/2020 is yielded in both readings."""
        has_day, has_month, has_year, has_time = (
            bool(re.search(f"%[{codes}]", self._format)) for codes in ("dej", "mbB", "Yy", "HI")
        )
        pattern = rf"(?:{_DATE})" + (rf"(?:T|,? (?:at )?){_TIME}" if has_time else "")
        if not has_day:
            pattern = rf"{_DATE}|{_MONTH} \d{{4}}" if has_month else r"[12]\d{3}" if has_year else _TIME
        for match in re.finditer(rf"(?<!\d)(?:{pattern})(?!\d)", text, re.IGNORECASE):
            readings: dict[str | None, None] = {}
            for is_day_first in (False,) if match[0][:4].isdecimal() else ("/" not in match[0], "/" in match[0]):
                with suppress(OverflowError, ValueError):
                    moment = parse(match[0], default=datetime(2000, 1, 1), dayfirst=is_day_first)
                    readings[moment.strftime(self._format)] = None
            yield from ((value, match.span(), not rank) for rank, value in enumerate(readings) if value)


def _numbers_in(text: str) -> Iterator[Found]:
    """Yield the numbers of a text, each as it reads with a decimal point and with a decimal comma."""
    for match in _NUMBER.finditer(text):
        readings: dict[str | None, None] = {}
        for point, group in (".,", ",."):
            if re.fullmatch(rf"\D?(?:\d+|\d{{1,3}}(?:[{group}]\d{{3}})+)(?:[{point}]\d+)?", match[0]):
                readings[as_number(match[0].replace(group, "").replace(point, "."))] = None
        yield from ((value, match.span(), not rank) for rank, value in enumerate(readings) if value)


def _cues(text: str, span: Span) -> list[str]:
    """Return the words around a value, which tell what it is the value of."""
    before, after = (["", "", *words_of(part)] for part in (text[max(span[0] - 40, 0) : span[0]], text[span[1] :][:40]))
    return [f"-1 {before[-1]}", f"-2 {before[-2]}", f"1 {[*after, ''][2]}"]
