"""What a team has said about its labels: descriptions, example phrases and keywords."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from recommender.bases.gazetteer import Gazetteer, terms_of
from recommender.config import Hint
from recommender.domain.documents import Label, Span, Target

_NONE = Hint()


class Hints:
    """A hint names its label by its value. Where the labels are listed, their names and any letter case serve too.

    With `examples_are_terms`, an example is something that people mark, and is looked for as a keyword is.
    """

    def __init__(self, hints: Mapping[str, Hint], target: Target, *, examples_are_terms: bool) -> None:
        values = {name.casefold(): one.value for one in target.labels or () for name in (one.name, one.value)}
        exact = {one.value for one in target.labels or ()}
        named = {name if name in exact else values.get(name.casefold(), name): hint for name, hint in hints.items()}
        # A renamed label passes its hint on, unless its successor has one.
        self._hints = {target.current(value): hint for value, hint in named.items() if value in target.renames}
        self._hints |= {value: hint for value, hint in named.items() if value not in target.renames}
        terms = terms_of(
            (term, value)
            for value, hint in self._hints.items()
            for term in (*hint.keywords, *hint.examples * examples_are_terms)
        )
        self.has_keywords, self._gazetteer = bool(terms), Gazetteer(terms, match_case=False)
        self.keywords_in = lru_cache(4096)(self._keywords_in)

    def of(self, value: str) -> Hint:
        return self._hints.get(value, _NONE)

    def described(self, label: Label) -> Label:
        return replace(label, description=text) if (text := self.of(label.value).description) else label

    def _keywords_in(self, text: str) -> list[tuple[str, str, Span]]:
        """Return each keyword in a text, with its label and its place."""
        found = ((one.label, one.span) for one in self._gazetteer.find(text) if one.span)
        return [(" ".join(text[slice(*span)].casefold().split()), label, span) for label, span in found]
