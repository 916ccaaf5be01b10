"""Cuts a text into words and sentences, where a platform gives none."""

import regex

from recommender.domain.documents import Span

# Unicode's word boundaries (UAX 29), which part ideographs, and a cut at all punctuation, so that "Anna" can be marked
# in "Anna's". Any other grapheme, such as a joined emoji, is a token of its own.
_TOKEN = regex.compile(r"(?:(?=\w)\X)+?(?:\b|(?!\w))|(?![\s\p{Cc}])\X", regex.WORD | regex.V1)
# A cut after an abbreviation does no harm, since a sentence is only scored. A run without any stop is cut at a space.
_SENTENCE = regex.compile(
    r"\S.{0,500}?(?:[.!?…][\p{Pe}\p{Pf}\"']*(?=\s)|[。！？]|$)|\S.{0,300}\s|\S.{0,300}", regex.DOTALL
)
# From this many characters, a text's mean vector keeps little of any one sentence.
_LONG = 1_500


def is_long(text: str) -> bool:
    return len(text) > _LONG


def sentences_of(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def segment(text: str) -> list[Span]:
    return [match.span() for match in _TOKEN.finditer(text)]
