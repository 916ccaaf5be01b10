"""`kind = "gazetteer"`: a list of terms with their labels."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

from pydantic import model_validator

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item
from recommender.bases.settings import BaseSettings
from recommender.domain.segmentation import segment
from recommender.domain.tables import File
from recommender.errors import BadInputError
from recommender.files.sheets import Column, read_sheet

Terms = dict[tuple[str, ...], list[str]]

_TERM_HEADINGS = ("term", "terms", "text", "name", "phrase", "word", "entity", "pattern", "mention")
_TERM = Column("term", _TERM_HEADINGS, "term_column")
_LABEL = Column("label", ("label", "labels", "type", "tag", "class", "category"), "label_column")


class GazetteerSettings(BaseSettings):
    """The settings of a gazetteer. `label` serves a list of terms alone."""

    path: File
    label: str | None = None
    term_column: str | None = None
    label_column: str | None = None
    match_case: bool = False
    encoding: str = "utf-8"

    batch = 256

    @cached_property
    def terms(self) -> Terms:
        columns = [_TERM.called(self.term_column)]
        if not self.label:
            columns.append(_LABEL.called(self.label_column))
        rows = read_sheet(self.path, [columns], encoding=self.encoding, may_lack_header=True)
        labelled = ((row.require("term"), self.label or row.require("label")) for row in rows)
        return terms_of(labelled, match_case=self.match_case)

    @model_validator(mode="after")
    def _read_at_once(self) -> Self:
        """Read the file now, so that a mistake in it stops the start as one in the settings does."""
        try:
            if not self.terms:
                raise ValueError(f"{self.path.name} lists no term")
        except BadInputError as error:
            raise ValueError(str(error)) from error
        return self

    def load(self) -> Base:
        return Gazetteer(self.terms, match_case=self.match_case)


def terms_of(labelled: Iterable[tuple[str, str]], *, match_case: bool = False) -> Terms:
    terms: Terms = {}
    for term, label in labelled:
        labels = terms.setdefault(tuple(_words(term, segment(term), match_case=match_case)), [])
        if label not in labels:
            labels.append(label)
    return terms


class Gazetteer:
    """The longest term wins. A whole text gets the labels of its terms."""

    def __init__(self, terms: Terms, *, match_case: bool) -> None:
        self._terms, self._match_case = terms, match_case
        self._starts = {words[:end] for words in terms for end in range(1, len(words) + 1)}

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        brief.require("text", "span", "token", "region")
        found = [list(self.find(item.text)) for item in items]
        if brief.job != "text":
            return [*found]
        counts = [Counter(guess.label for guess in some) for some in found]
        return [
            [Guess(label, None if brief.several else count / some.total()) for label, count in some.items()] or None
            for some in counts
        ]

    def find(self, text: str) -> Iterator[Guess]:
        tokens = segment(text)
        words, start = tuple(_words(text, tokens, match_case=self._match_case)), 0
        while start < len(words):
            reach, longest = start + 1, None
            while reach <= len(words) and words[start:reach] in self._starts:
                if words[start:reach] in self._terms:
                    longest = reach
                reach += 1
            if longest:
                span = tokens[start][0], tokens[longest - 1][1]
                yield from (Guess(label, span=span) for label in self._terms[words[start:longest]])
            start = longest or start + 1


def _words(text: str, tokens: Sequence[tuple[int, int]], *, match_case: bool) -> Iterator[str]:
    for start, end in tokens:
        word = unicodedata.normalize("NFKC", text[start:end]).replace("’", "'")
        yield word if match_case else word.casefold()
