"""Proposes descriptions of data by adapting those of the nearest labelled inputs (after DART, which copies them)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import ClassVar

import numpy as np
from sklearn.utils import murmurhash3_32

from recommender.arrays import Floats
from recommender.config import Settings
from recommender.units import Example, Unit
from recommender.writing.composer import Candidate
from recommender.writing.structure import Pairs, pairs_in

_WIDTH, _COMPARED = 256, 24
# A word is a cue for an attribute if it is this rarely used without it, compared with chance.
_CUE_STRENGTH = 0.2
_ANY = "\0"
_SENTENCE_BREAK = re.compile(r"(?<=[.!?。])\s+")


@dataclass(frozen=True)
class _Sentence:
    """`parts` alternates text and the attributes whose values stand there. `said` holds those put in other words."""

    parts: tuple[str, ...]
    said: tuple[tuple[str, str], ...]

    @property
    def attributes(self) -> set[str]:
        return {*self.parts[1::2], *(name for name, _ in self.said)}

    def faults(self, pairs: Pairs) -> set[str]:
        changed = {name for name, value in self.said if value not in (pairs.get(name), _ANY)}
        return changed | (self.attributes - pairs.keys())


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
    """The F1 of their word n-grams."""
    return 2 * len(_grams(one) & _grams(other)) / max(len(_grams(one)) + len(_grams(other)), 1)


class Describer:
    prior: ClassVar = {"": -2.0, "agreement": 5.0, "omitted": -0.15, "contradicted": -0.4, "nearest": 0.02}

    def __init__(self, settings: Settings) -> None:
        self._delimiters, self._copies = (settings.delimiters[0], settings.delimiters[1]), settings.printed
        self._total, self._attributes, self._words = 0, Counter[str](), Counter[str]()
        self._together: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._verbatim, self._pairs = Counter[tuple[str, str]](), Counter[tuple[str, str]]()

    def pairs(self, unit: Unit) -> Pairs:
        return {name: value for text in unit.texts for name, value in pairs_in(text, self._delimiters).items()}

    def point(self, unit: Unit) -> Floats:
        """Inputs with the same attributes lie close, and closer with the same values. DART has a bag of words."""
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

    def propose(self, unit: Unit, neighbours: Sequence[Example], offered: Sequence[str]) -> list[Candidate]:
        if self._copies:
            return [Candidate(text, {}) for text in [*offered, *(one.labels[0] for one in neighbours[:1])]]
        pairs = self.pairs(unit)
        drafts = list(self._adapted(pairs, neighbours) if pairs else _by_analogy(" ".join(unit.texts), neighbours))
        drafts.sort(key=lambda one: len(one[2]) + 2 * len(one[3]))
        drafts = [*((text, "", self._omitted(pairs, text), set[str]()) for text in offered), *drafts[:_COMPARED]]
        trust = np.exp([-0.5 * len(omitted) - len(wrong) for _, _, omitted, wrong in drafts])
        candidates: dict[str, Candidate] = {}
        for number, (text, source, omitted, wrong) in enumerate(drafts):
            agreement = (
                sum(t * likeness(text, other[0]) for t, other in zip(trust, drafts, strict=True)) - trust[number]
            ) / trust.sum()
            features = {
                "agreement": agreement,
                "omitted": len(omitted),
                "contradicted": len(wrong),
                "nearest": 1 / (1 + number),
            }
            faults = (
                f"{verb} {', '.join(sorted(some))}"
                for verb, some in (("contradicts", wrong), ("omits", omitted))
                if some
            )
            candidates.setdefault(text, Candidate(text, features, source, " and ".join(faults)))
        return list(candidates.values())

    def _adapted(self, pairs: Pairs, neighbours: Sequence[Example]) -> Iterator[tuple[str, str, set[str], set[str]]]:
        """Each neighbour's text with the new values, and again with wrong sentences replaced by those of others."""
        templates = [(one.unit.key, self._template(self.pairs(one.unit), one.labels[0])) for one in neighbours]
        # A text's first sentence introduces its subject, so only later ones can be moved.
        spare = [one for _, some in templates for one in some[1:] if one.attributes and not one.faults(pairs)]
        for key, sentences in templates:
            mended = [sentences[0], *(one for one in sentences[1:] if not one.faults(pairs))]
            while missing := pairs.keys() - (covered := set().union(*(one.attributes for one in mended))):
                best = max(
                    spare,
                    key=lambda one: 2 * len(one.attributes & missing) - len(one.attributes & covered),
                    default=None,
                )
                if best is None or not best.attributes & missing:
                    break
                mended.append(best)
            text = " ".join(_fill(one, pairs) for one in mended)
            yield text, key, {name for name in missing if pairs[name]}, mended[0].faults(pairs)

    def _template(self, pairs: Pairs, text: str) -> list[_Sentence]:
        slots = {
            value.lower(): name for name, value in reversed(pairs.items()) if value and self._is_copied(name, value)
        }
        longest_first = "|".join(map(re.escape, sorted(slots, key=len, reverse=True))) or "(?!)"
        split = [
            re.split(rf"(?<!\w)({longest_first})(?!\w)", one, flags=re.IGNORECASE)
            for one in _SENTENCE_BREAK.split(text)
        ]
        split = [[slots.get(part.lower(), part) if i % 2 else part for i, part in enumerate(parts)] for parts in split]
        words, said = [set(words_of(" ".join(parts[::2]))) for parts in split], defaultdict(list)
        for name in pairs.keys() - {name for parts in split for name in parts[1::2]}:
            cues = [self._cue(name, some) for some in words]
            # A placeholder that is named like the attribute holds for any value.
            holder = next(
                (i for i, some in enumerate(words) if name.split()[0].lower() in some and not name.isalpha()), None
            )
            said[int(np.argmax(cues)) if holder is None else holder].append(
                (name, pairs[name] if holder is None else _ANY)
            )
        return [_Sentence(tuple(parts), tuple(said[number])) for number, parts in enumerate(split)]

    def _is_copied(self, name: str, value: str) -> bool:
        """A value such as "no" may occur in a text by chance."""
        return 4 * self._verbatim[name, value] >= self._pairs[name, value]

    def _cue(self, name: str, words: set[str]) -> float:
        """How strongly some words point to an attribute."""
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


def _fill(sentence: _Sentence, pairs: Pairs) -> str:
    return "".join(pairs.get(part, "…") if i % 2 else part for i, part in enumerate(sentence.parts))


def _by_analogy(text: str, neighbours: Sequence[Example]) -> Iterator[tuple[str, str, set[str], set[str]]]:
    """For plain text: what was done to the ends of like inputs, or to their words."""
    changes: dict[str, str] = {}
    for example in reversed(neighbours):
        old, new = " ".join(example.unit.texts).split(), example.labels[0].split()
        changes |= dict(zip(old, new, strict=True)) if len(old) == len(new) else {}
    reworded = " ".join(changes.get(word, word) for word in text.split())
    for example in neighbours:
        before, after = " ".join(example.unit.texts), example.labels[0]
        stem = sum(1 for _ in takewhile(bool, map(eq, before, after)))
        if " " in text and len(before.split()) == len(after.split()):
            yield reworded, example.unit.key, set(), set()
        elif stem and text.endswith(before[stem:]):
            yield text.removesuffix(before[stem:]) + after[stem:], example.unit.key, set(), set()
        else:
            yield after, example.unit.key, {"this input's own words"}, set()
