"""Cuts a text into tokens, and those into the windows that a model reads at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

import regex

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Span, Target
from recommender.domain.segmentation import segment
from recommender.domain.units import Mention, Window, digest
from recommender.tasks.fields import surroundings

_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}(?:\s|(?<![.]))|.\s*\n", regex.DOTALL)
# Without sentences from the platform, a window ends at the first likely end of one after the usual number of tokens.
_USUAL_TOKENS, _MOST_TOKENS = 40, 128


class Windows:
    """A text's windows, in reading order. `cuts` gives the offsets at which to split a word.

    The same words make another window where something else is on show beside them.
    """

    def __init__(self, document: Document, target: Target, cuts: Callable[[str], Sequence[int]] | None = None) -> None:
        text, beside = document.texts.get(target.fields[0], ""), surroundings(document, target)
        self.tokens = document.tokens or segment(text)
        if cuts and not document.tokens:
            edges = ((start, *(start + cut for cut in cuts(text[start:end])), end) for start, end in self.tokens)
            self.tokens = [piece for some in edges for piece in pairwise(some)]
        self._starts, self._ends = [start for start, _ in self.tokens], [end for _, end in self.tokens]
        breaks = {bisect_left(self._starts, edge) for sentence in document.sentences for edge in sentence}
        parts = pairwise(sorted({0, len(self.tokens), *breaks}))
        usual = _MOST_TOKENS if document.sentences else _USUAL_TOKENS
        self.windows = [window for start, end in parts for window in _pack(text, self.tokens[start:end], usual, beside)]
        self.firsts = list(accumulate((len(window.tokens) for window in self.windows), initial=0))

    def covered(self, span: Span) -> range:
        """Return the numbers of the tokens that a span touches."""
        return range(bisect_right(self._ends, span[0]), bisect_left(self._starts, span[1]) if span[0] < span[1] else 0)

    def window_at(self, token: int) -> int:
        return bisect_right(self.firsts, token) - 1

    def mention(self, span: Span, kind: str = "") -> Mention | None:
        """Return the part of a span that lies in its first window, or None if it touches no token."""
        if not (tokens := self.covered(span)):
            return None
        number = self.window_at(tokens.start)
        window, first = self.windows[number], self.firsts[number]
        return Mention(window, tokens.start - first, min(tokens.stop - first, len(window.tokens)), kind)


def _pack(text: str, tokens: Sequence[Span], usual: int, beside: str) -> Iterator[Window]:
    start, has_breaks = 0, bool(tokens) and PARAGRAPH_BREAK in text[tokens[0][0] : tokens[-1][1]]
    for end in range(1 if has_breaks else min(usual, len(tokens)) or 1, len(tokens) + 1):
        edge = tokens[end - 1][1]
        if (
            end == len(tokens)
            or end - start == _MOST_TOKENS
            or (has_breaks and PARAGRAPH_BREAK in text[edge : tokens[end][0]])
            or (end - start >= usual and _SENTENCE_END.match(text, edge - 1))
        ):
            words = [text[first:last] for first, last in tokens[start:end]]
            yield Window(digest(*words, *filter(None, [beside])), text, tokens[start:end], words)
            start = end
