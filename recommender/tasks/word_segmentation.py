"""Hyphenation, compounds and morphemes. Each gap between letters is a unit, whose label is the mark that goes there."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from recommender.config import Settings
from recommender.domain.arrays import Floats, Ints, Layout
from recommender.domain.documents import Document, Entry, Label, Mark, Span
from recommender.domain.segmentation import segment
from recommender.domain.units import NOTHING, Example, Finding, Mention, Space, Suggestion, Unit, Window, digest
from recommender.encoders.catalogue import CASED, MULTILINGUAL
from recommender.encoders.loading import Encoders
from recommender.encoders.prepared import prepare
from recommender.encoders.tokens import load_tokenizer
from recommender.encoders.words import hashed
from recommender.tasks.gaps import letters_of, marks_in
from recommender.tasks.task import Outcome, Passage, Sample, Task, example_of
from recommender.tasks.writing import WritingTask

if TYPE_CHECKING:
    from recommender.learning.heads import Head

_EACH_SIDE, _LETTER_WIDTH, _LONGEST_GRAM, _LONGEST_WORD = 3, 24, 6, 200
_SURE = 0.97
# TurboAnnotate keeps every gap, and asks the few nearest.
_MEMORY_BASED = {"neighbours": 3, "memory_size": 200_000}


class WordSegmentation(WritingTask):
    needs_encoder = can_wrap_base = False

    def __init__(self, placed: Task) -> None:
        super().__init__(placed)
        if self.settings.follows_paper:
            usual, given = Settings(preset="paper"), self.settings
            unset = {key: value for key, value in _MEMORY_BASED.items() if getattr(given, key) == getattr(usual, key)}
            self.settings = given.model_copy(update=unset)
        self._marked: dict[str, list[bool]] = {}
        self._words = self._with_marks = 0

    @property
    def labels(self) -> Sequence[Label]:
        return [Label(NOTHING, NOTHING)]

    @property
    def has_one_unit_per_finding(self) -> bool:
        return False

    def new_head(self) -> Head:
        from recommender.learning.heads import Sparse

        return Sparse(None if self.settings.follows_paper else gap_features)

    def space(self, name: str, encoders: Encoders) -> Space:
        return LetterSpace()

    def examples(self, key: str, entry: Entry | None) -> list[Example]:
        examples, marked = [], []
        for mark, word in self.written(entry):
            if entry and (marks := marks_in(mark.labels[0], word.strip())):
                examples += [
                    example_of(entry, u, filter(None, [marks[i]]), mark.order)
                    for i, u in enumerate(_units(word, mark.span), 1)
                ]
                marked.append(any(marks))
        before, self._marked[key] = self._marked.get(key, []), marked
        self._words, self._with_marks = (
            self._words + len(marked) - len(before),
            self._with_marks + sum(marked) - sum(before),
        )
        return examples

    def places(self, document: Document, marks: Sequence[Mark]) -> Sequence[Span | None]:
        """Return the places to segment. On a layer of spans, that is every word."""
        if self.target.kind not in ("span", "token"):
            return super().places(document, marks)
        text = document.texts[self.target.fields[0]]
        return [span for span in document.tokens or segment(text) if text[span[0]].isalpha()]

    def passages(self, document: Document, marks: Sequence[Mark], sample: Sample) -> list[Passage]:
        words = ((" ".join(self.texts_at(document, span)), span) for span in self.places(document, marks))
        return [Passage.of(units) for word, span in words if (units := _units(word, span))]

    def find(
        self, passage: Passage, units: Sequence[Unit], suggestions: Sequence[Suggestion], several: bool
    ) -> Outcome:
        marks, scores = [one.label for one in suggestions], [one.score for one in suggestions]
        letters = units[0].mentions[0].window.words
        if not self.settings.follows_paper:
            self._settle_marks(letters, suggestions, marks, scores)
        score = float(np.prod(scores))

        def written(some: Sequence[str]) -> str:
            return "".join(mark + letter for mark, letter in zip(["", *some], letters, strict=True))

        weakest = int(np.argmin(scores))
        merged = replace(
            suggestions[weakest], ranked=((written(marks), score),), chosen=1, error=1 - score, base_labels=()
        )
        by_base = written([next(iter(one.base_labels), "") for one in suggestions])
        return Outcome(
            (Finding(units[weakest].key, merged, units[0].span),), 1 - score, ((units[0].span, None, by_base),)
        )

    def _settle_marks(
        self, letters: Sequence[str], suggestions: Sequence[Suggestion], marks: list[str], scores: list[float]
    ) -> None:
        """Correct each gap's mark and score in view of the whole word. This needs calibrated probabilities."""
        # Between two vowels a mark has one place, although its probability may be spread over several.
        for run in re.finditer("(?<=V)C+(?=V)", "".join(_shape(letter.lower())[0] for letter in letters)):
            chances = {gap: dict(suggestions[gap].ranked) for gap in range(run.start() - 1, run.end())}
            for mark in sorted({mark for some in chances.values() for mark in some} - {NOTHING}):
                best = max(chances, key=lambda gap: chances[gap].get(mark, 0))
                is_there = sum(some.get(mark, 0) for some in chances.values()) >= 0.5
                for gap in (
                    gap for gap in chances if marks[gap] in (mark, NOTHING) and chances[gap].get(marks[gap], 0) < _SURE
                ):
                    marks[gap] = mark if gap == best and is_there else NOTHING
        # Where nearly every word has a mark, a word without one takes its likeliest.
        options = [(score, gap, mark) for gap, one in enumerate(suggestions) for mark, score in one.ranked if mark]
        if (
            not any(marks)
            and options
            and max(options)[0] * self._with_marks > (self._words - self._with_marks + 1) * 0.5
        ):
            score, gap, mark = max(options)
            scores[gap], marks[gap] = score, mark


class LetterSpace:
    """Three letters on each side of a gap, as in TurboAnnotate."""

    name = "letters"
    layout = Layout((_LETTER_WIDTH,) * 2 * _EACH_SIDE, strengths=(0.5, 0.8, 1, 1, 0.8, 0.5))

    def vectors(self, units: Sequence[Unit]) -> Floats:
        rows = [_letter(letter) for unit in units for letter in _around(unit, _EACH_SIDE)]
        return np.array(rows, np.float16).reshape(len(units), self.layout.width)

    def label_vectors(self, labels: Sequence[Label]) -> Floats:
        return np.zeros((0, self.layout.width), np.float16)


def gap_features(unit: Unit) -> Iterator[str]:
    """Yield the letters around a gap, the parts that it makes, and whether multilingual vocabularies know those as
    words.
    """
    letters, gap, reach = unit.mentions[0].window.words, unit.mentions[0].start, _LONGEST_GRAM
    near, left, right = _around(unit, reach), "".join(letters[:gap]).lower(), "".join(letters[gap:]).lower()
    shapes = [_shape(letter) for letter in near]
    for start in range(2 * reach):
        for end in range(max(start + 1, reach - 1), min(start + reach, 2 * reach) + 1) if start <= reach + 1 else ():
            yield f"{start}:{''.join(near[start:end])}"
            if start <= reach <= end:
                yield f"{start}#{''.join(shapes[start:end])}"
    yield from (
        "",
        f"<{min(gap, 8)}",
        f">{min(len(letters) - gap, 8)}",
        f"={left}",
        f"={right}",
        f"<{left[:-1]}",
        f">{right[1:]}",
    )
    yield from _syllable_features(letters, gap)
    for number, count in enumerate(_piece_counts()):
        whole, parts = count(left + right), [count(part) for part in (left, right, right[1:])]
        yield from (f"{number}<{parts[0]} {min(gap, 6)}", f"{number}>{parts[1]} {min(len(right), 6)}")
        yield from (f"{number}+{parts[0] + parts[1] - whole}", f"{number}&{parts[0]} {parts[1]}")
        yield f"{number}_{right[0]} {parts[0] + parts[2] - whole}"
        yield f"{number}^{left[-1]} {count(left[:-1]) + parts[1] - whole}"


def _syllable_features(letters: Sequence[str], gap: int) -> Iterator[str]:
    """Yield the runs of consonants and of vowels on each side, which may be longer than any fixed window."""
    shape, lower = "".join(_shape(letter.lower())[0] for letter in letters), [letter.lower() for letter in letters]
    coda, onset = len(shape[:gap].rstrip("C")), len(shape) - len(shape[gap:].lstrip("C"))
    before, after = len(shape[:coda].rstrip("V")), len(shape) - len(shape[onset:].lstrip("V"))
    for start in dict.fromkeys((gap, coda, before, len(shape[:before].rstrip("C")))):
        for end in dict.fromkeys((gap, onset, after, len(shape) - len(shape[after:].lstrip("C")))):
            edges = f"{'^' * (start == 0)}{{}}|{{}}{'$' * (end == len(shape))}"
            yield edges.format("".join(lower[start:gap]), "".join(lower[gap:end]))
            yield edges.format(shape[start:gap], shape[gap:end])
            yield edges.format(shape[start:gap], "".join(lower[gap:end]))
    yield f"vowels {'V' in shape[:gap]} {'V' in shape[gap:]}"


@cache
def _piece_counts() -> list[Callable[[str], int]]:
    def count(tokenize: Callable[[str], Ints], word: str) -> int:
        return len(tokenize(word))

    return [lru_cache(50_000)(partial(count, load_tokenizer(prepare(one))[0])) for one in (CASED, *MULTILINGUAL)]


@lru_cache(maxsize=4096)
def _letter(letter: str) -> Floats:
    code: Floats = hashed([[f"{number}{letter}" for number in range(6)]], _LETTER_WIDTH)[0]
    return code


@lru_cache(maxsize=4096)
def _shape(letter: str) -> str:
    """Return V for a vowel and C for a consonant. Unicode's names tell that for Latin, Greek and Cyrillic."""
    name = unicodedata.name(unicodedata.normalize("NFD", letter)[0], "").partition(" WITH")[0].rpartition(" ")[2]
    vowels = "A E I O U Y AE OE IE YA YU YERU ALPHA EPSILON ETA IOTA OMICRON UPSILON OMEGA"
    return "V" if name in vowels.split() else "C" if letter[0].isalpha() else letter


def _around(unit: Unit, reach: int) -> list[str]:
    letters, gap = unit.mentions[0].window.words, unit.mentions[0].start
    return [letters[at].lower() if 0 <= at < len(letters) else "^" for at in range(gap - reach, gap + reach)]


def _units(word: str, span: Span | None) -> list[Unit]:
    if len(letters := letters_of(word := word.strip())) > _LONGEST_WORD:
        return []
    window = Window(digest("gaps", word), word, list(pairwise(accumulate(map(len, letters), initial=0))), letters)
    return [
        Unit(
            f"{window.key}.{gap}",
            (),
            span,
            (Mention(window, gap, gap + 1),),
            "".join(letters[max(gap - 2, 0) : gap + 2]),
        )
        for gap in range(1, len(letters))
    ]
