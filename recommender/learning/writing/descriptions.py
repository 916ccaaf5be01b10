"""Proposes descriptions of data by adapting those of the nearest labelled inputs (after DART, which copies them)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import ClassVar

import numpy as np
from sklearn.utils import murmurhash3_32

from recommender.config import Settings
from recommender.domain.arrays import Floats
from recommender.domain.units import Example, Unit
from recommender.learning.writing.splicing import Word, splice
from recommender.learning.writing.structure import Pairs, pairs_in
from recommender.learning.writing.text_learner import Candidate

_WIDTH, _COMPARED = 256, 48
# A word is a cue for an attribute if it is this rarely used without it, compared with chance.
_CUE_STRENGTH = 0.2
# So many words on either side of a cue may carry its value, as "not" does in "not a family friendly place".
_CUE_REACH = 3
_COPIED = "is the answer to a similar item, and not written for this one"

# A word of a template, and the attributes that an input must have for it to be used, each with its value or None.
Needing = tuple[Word, tuple[tuple[str, str | None], ...]]
Draft = tuple[str, str, set[str], float]


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text.lower())


def point_of(features: Sequence[tuple[str, float]]) -> Floats:
    point = np.zeros(_WIDTH, np.float32)
    for feature, weight in features:
        number = murmurhash3_32(feature)
        point[number % _WIDTH] += weight if number > 0 else -weight
    return point


@lru_cache(maxsize=4096)
def _grams(text: str) -> frozenset[tuple[str, ...]]:
    words = words_of(text)
    return frozenset(tuple(words[at : at + size]) for size in range(1, 5) for at in range(len(words) - size + 1))


def likeness(one: str, other: str) -> float:
    """Return the F1 of their word n-grams."""
    return 2 * len(_grams(one) & _grams(other)) / max(len(_grams(one)) + len(_grams(other)), 1)


class Describer:
    prior: ClassVar = {"": -2.0, "agreement": 5.0, "omitted": -0.3, "fluency": 0.1}
    record_prior: ClassVar = (-3.0, 0.1, 0.0, 2.5)
    least_score, base_prior = 0.12, 5.0

    def __init__(self, settings: Settings) -> None:
        self._delimiters, self._copies = (settings.delimiters[0], settings.delimiters[1]), settings.follows_paper
        self._total, self._attributes, self._words = 0, Counter[str](), Counter[str]()
        self._together: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._template = lru_cache(4096)(self._make_template)
        self._verbatim, self._pairs = Counter[tuple[str, str]](), Counter[tuple[str, str]]()

    def is_ready(self, *, wait: bool) -> bool:
        return True

    def pairs(self, unit: Unit) -> Pairs:
        return {name: value for text in unit.texts for name, value in pairs_in(text, self._delimiters).items()}

    def types(self, units: Iterable[Unit]) -> list[frozenset[str]]:
        """Return the attributes of each input, which DART calls its attribute type."""
        return [frozenset(self.pairs(unit)) for unit in units]

    def point(self, unit: Unit) -> Floats:
        """Return an input's position.

        Inputs with the same attributes lie close, and closer with the same values. DART has a bag of words.
        """
        text = " ".join(unit.texts).lower()
        if self._copies:
            point = point_of([(word, 1) for word in words_of(text)])
            return point / max(float(np.linalg.norm(point)), 1e-6)
        if pairs := self.pairs(unit):
            return point_of([one for name, value in pairs.items() for one in ((name, 1), (f"{name}={value}", 0.3))])
        return point_of(
            [*((word, 0.5) for word in set(words_of(text))), *((f"${text[-size:]}", 1) for size in (1, 2, 3, 4))]
        )

    def note(self, example: Example, sign: int) -> None:
        pairs, text = self.pairs(example.unit), example.labels[0].lower()
        words = dict.fromkeys(words_of(text), sign)
        self._total += sign
        self._words.update(words)
        for name, value in pairs.items():
            self._attributes[name] += sign
            self._together[name].update(words)
            self._pairs[name, value] += sign
            self._verbatim[name, value] += sign * (value.lower() in text)

    def worth(self, text: str, answers: Sequence[str]) -> float:
        return max(likeness(text, answer) for answer in answers)

    def prepare(self, units: Sequence[Unit]) -> None:
        pass

    def propose(self, unit: Unit, neighbours: Sequence[Example], offered: Sequence[str]) -> list[Candidate]:
        if self._copies:
            return [Candidate(text, {}) for text in [*offered, *(one.labels[0] for one in neighbours[:1])]]
        pairs = self.pairs(unit)
        drafts, witnesses = self._adapted(pairs, neighbours) if pairs else _by_analogy(" ".join(unit.texts), neighbours)
        support = Counter(gram for text in witnesses for gram in _grams(text))
        usual = support.total() / max(len(witnesses), 1)
        candidates: dict[str, Candidate] = {}
        for text, source, omitted, fluency in [
            *((one, "", self._omitted(pairs, one), -1.0) for one in offered),
            *drafts,
        ]:
            shared = sum(support[gram] for gram in _grams(text)) / max(len(witnesses), 1)
            features = {
                "agreement": 2 * shared / max(len(_grams(text)) + usual, 1),
                "omitted": len(omitted),
                "fluency": fluency,
            }
            fault = _COPIED if _COPIED in omitted else f"omits {', '.join(sorted(omitted))}" if omitted else ""
            candidates.setdefault(text, Candidate(text, features, source, fault))
        return [one for one in candidates.values() if one.text]

    def _adapted(self, pairs: Pairs, neighbours: Sequence[Example]) -> tuple[list[Draft], list[str]]:
        """Return drafts with the new values that say nothing false, and the nearest texts to judge them by."""

        def usable(word: Word, needs: tuple[tuple[str, str | None], ...]) -> Word | None:
            return word if all(name in pairs and value in (None, pairs[name]) for name, value in needs) else None

        def written(words: Iterable[Word | None]) -> str:
            parts: list[str] = []
            for word in filter(None, words):
                value = pairs[word.attribute] if word.is_slot else ""
                # A value may bring the article that the template has already.
                if parts and value.lower().startswith(parts[-1].strip().lower() + " "):
                    parts.pop()
                parts.append(word.text + value)
            return "".join(parts).strip()

        # Templates are made anew whenever the counts behind them have doubled.
        templates = [
            [usable(*one) for one in self._template(example, self._total.bit_length())] for example in neighbours
        ]
        whole = [(words, one.unit.key, -1.0) for words, one in zip(templates, neighbours, strict=True) if all(words)]
        found = [*whole[:_COMPARED], *((words, "", fluency) for words, fluency in splice(templates))]
        # What no neighbour has put into words, such as an internal code, is not missed.
        spoken = {word.attribute for one in neighbours for word, _ in self._template(one, self._total.bit_length())}
        wanted = {name for name, value in pairs.items() if value and (name in spoken or not self._attributes[name])}
        drafts = [
            (written(words), key, wanted - {one.attribute for one in words if one}, fluency)
            for words, key, fluency in found
        ]
        witnesses = [written(words) for words in templates[:_COMPARED]]
        return drafts or [(text, "", wanted, -1.0) for text in witnesses[:1]], witnesses

    def _make_template(self, example: Example, era: int) -> list[Needing]:
        """Turn an example's text into a template. `era` only tells the cached results apart."""
        pairs = self.pairs(example.unit)
        slots = {
            value.lower(): name for name, value in reversed(pairs.items()) if value and self._is_copied(name, value)
        }
        longest_first = "|".join(map(re.escape, sorted(slots, key=len, reverse=True))) or "(?!)"
        words: list[Word] = []
        for space, value, other in re.findall(
            rf"(\s*)(?:(?<!\w)({longest_first})(?!\w)|(\w+|\S))", example.labels[0], re.IGNORECASE
        ):
            name = slots.get(value.lower())
            words.append(Word(space[:1], name, True) if name else Word(space[:1] + value + other))
        needs: list[list[tuple[str, str | None]]] = [[(word.attribute, None)] if word.is_slot else [] for word in words]
        for name in sorted(pairs.keys() - {word.attribute for word in words}):
            plain = ["" if word.attribute else word.text.strip().lower() for word in words]
            # A placeholder that is named like the attribute holds for any value.
            is_held = not name.isalnum() and name.partition(" ")[0].lower() in plain
            cues = [
                float(word == name.partition(" ")[0].lower()) if is_held else self._cue(name, {word}) for word in plain
            ]
            if pairs[name] and max(cues):
                at = cues.index(max(cues))
                words[at] = Word(words[at].text, name)
                for near in range(at, at + 1) if is_held else range(max(at - _CUE_REACH, 0), min(at + 2, len(words))):
                    if not words[near].is_slot:
                        needs[near].append((name, None if is_held else pairs[name]))
        return [(word, tuple(some)) for word, some in zip(words, needs, strict=True)]

    def _is_copied(self, name: str, value: str) -> bool:
        """Return whether people usually copy a value into the text. A value such as "no" may occur by chance."""
        return 4 * self._verbatim[name, value] >= self._pairs[name, value]

    def _cue(self, name: str, words: set[str]) -> float:
        """Return how strongly some words point to an attribute."""
        without = 1 - self._attributes[name] / max(self._total, 1)
        counts = ((self._words[word], self._words[word] - self._together[name][word]) for word in words)
        return max((used * without for used, apart in counts if apart <= _CUE_STRENGTH * without * used), default=0)

    def _omitted(self, pairs: Pairs, text: str) -> set[str]:
        words = set(words_of(text))
        return {
            n
            for n, value in pairs.items()
            if value.lower() not in text.lower() and self._is_copied(n, value) and not self._cue(n, words)
        }


def _by_analogy(text: str, neighbours: Sequence[Example]) -> tuple[list[Draft], list[str]]:
    """Draft answers for a plain text by changing its end or its words as was done for similar inputs."""
    changes: dict[str, str] = {}
    for example in reversed(neighbours):
        old, new = " ".join(example.unit.texts).split(), example.labels[0].split()
        changes |= dict(zip(old, new, strict=True)) if len(old) == len(new) else {}
    reworded = " ".join(changes.get(word, word) for word in text.split())
    drafts: list[Draft] = []
    for rank, example in enumerate(neighbours[:_COMPARED]):
        before, after = " ".join(example.unit.texts), example.labels[0]
        stem = sum(1 for _ in takewhile(bool, map(eq, before, after, strict=False)))
        if " " in text and len(before.split()) == len(after.split()):
            drafts.append((reworded, example.unit.key, set(), -rank / 4))
        elif stem and text.endswith(before[stem:]):
            drafts.append((text.removesuffix(before[stem:]) + after[stem:], example.unit.key, set(), -rank / 4))
        else:
            drafts.append((after, example.unit.key, {_COPIED}, -rank / 4))
    return drafts, [draft[0] for draft in drafts if not draft[2]][:5]
