"""Cuts a text into words, where a platform gives none."""

import regex

from recommender.domain.documents import Span

# Unicode's word boundaries (UAX 29), which part ideographs, and a cut at all punctuation, so that "Anna" can be marked
# in "Anna's". Any other grapheme, such as a joined emoji, is a token of its own.
_TOKEN = regex.compile(r"(?:(?=\w)\X)+?(?:\b|(?!\w))|(?![\s\p{Cc}])\X", regex.WORD | regex.V1)


def segment(text: str) -> list[Span]:
    return [match.span() for match in _TOKEN.finditer(text)]
