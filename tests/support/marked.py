"""Texts with spans and relations, and made-up sentences about people, firms and towns, model-labelled."""

import random
import re


class Marked(str):
    """`Marked("[Anna|PER] joined [Acme|ORG].", (0, 1, "works_for"))`. Brackets may nest, and `+` joins labels."""

    def __new__(cls, markup, *relations):
        text, spans, opened = "", [], []
        for part in re.split(r"(\[|\|[^\[\]|]*\])", markup):
            if part == "[":
                opened.append(len(text))
            elif part.startswith("|"):
                spans.append((opened.pop(), len(text), part[1:-1]))
            else:
                text += part
        marked = super().__new__(cls, text)
        marked.spans, marked.relations, marked.tokens = sorted(spans), relations, ()
        return marked

    @property
    def plain(self):
        return "".join(self)

    @property
    def unrelated(self):
        """With its spans alone."""
        return self.with_marks(self.spans, ())

    @property
    def labels(self):
        return {self[start:end]: label for start, end, label in self.spans}

    def with_marks(self, spans, relations, tokens=()):
        copy = str.__new__(Marked, self)
        copy.spans, copy.relations, copy.tokens = spans, relations, tokens
        return copy


ENTITIES, RELATIONS = ["PER", "ORG", "LOC"], ["works_for", "lives_in"]
_PEOPLE = ["Anna Berg", "Omar Haddad", "Mei Chen", "Lucas Moreau", "Priya Nair", "Tom Walker", "Ines Costa"]
_FIRMS = ["Acme Tools", "Nordbank", "Helios Energy", "Orbit Media", "Kestrel Foods", "Vantage Labs"]
_TOWNS = ["Lisbon", "Oslo", "Cairo", "Toronto", "Madrid", "Nairobi", "Osaka"]
_PATTERNS = [
    ("{person} works for {firm}.", (0, 1, "works_for")),
    ("Last spring {firm} hired {person} as an engineer.", (1, 0, "works_for")),
    ("{person} lives in {town} with two cats.", (0, 1, "lives_in")),
    ("{person} has never heard of {firm}.",),
    ("The train to {town} was late again.",),
    ("We ate an apple and talked about the weather.",),
]


def sentence(pattern, person="Sofia Lindqvist", firm="Quartz Systems", town="Dublin"):
    """By default with names that `sentences` never uses."""
    markup, *relations = _PATTERNS[pattern]
    return Marked(markup.format(person=f"[{person}|PER]", firm=f"[{firm}|ORG]", town=f"[{town}|LOC]"), *relations)


def sentences(count=31):
    draw = random.Random(0).choice
    return [sentence(n % len(_PATTERNS), draw(_PEOPLE), draw(_FIRMS), draw(_TOWNS)) for n in range(count)]
