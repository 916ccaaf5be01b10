"""A few sample sentences for labels that mean a usual kind of name, so that the first marks need not teach everything.

The sentences in `usual_spans.txt` are model-labelled. Each span there has one of the kinds below.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from recommender.domain.documents import Label, Span

# The words by which a label's name or description may call some kinds.
_KINDS = {
    "per pers person persons people": ("person",),
    "loc location locations place places": ("city", "country", "region", "nature", "facility"),
    "gpe": ("city", "country", "region"),
    "city town": ("city",),
    "country": ("country",),
    "fac facility building": ("facility",),
    "org organisation organization organisations organizations": ("company", "institution", "group"),
    "company companies corporation corp business": ("company",),
    "group team band": ("group",),
    "misc miscellaneous": ("nationality", "event", "work", "product"),
    "norp nationality": ("nationality",),
    "event": ("event",),
    "product": ("product",),
    "work workofart creativework": ("work",),
    "date": ("date",),
    "time": ("time",),
    "money price": ("money",),
    "percent percentage": ("percent",),
    "disease illness": ("disease",),
    "drug medication medicine": ("drug",),
}
_BY_WORD = {word: kinds for words, kinds in _KINDS.items() for word in words.split()}
_SPAN = re.compile(r"\[([^|]+)\|(\w+)\]")

# A sentence with its spans. A label of None says that the span may or may not be one that the project marks.
Sample = tuple[str, list[tuple[Span, str | None]]]


def samples_for(labels: Sequence[Label]) -> Iterator[Sample]:
    """Yield the sentences under a project's labels. If none of those means a usual kind, yield nothing."""
    meant = {label.value: _kinds_of(label) for label in labels}
    # The narrower of two labels gets a kind that both may mean.
    by_kind = {kind: value for value, kinds in sorted(meant.items(), key=lambda one: -len(one[1])) for kind in kinds}
    is_understood = all(meant.values())
    for text, spans in _sentences() if by_kind else ():
        yield text, [(span, by_kind.get(kind)) for span, kind in spans if kind in by_kind or not is_understood]


def _kinds_of(label: Label) -> tuple[str, ...]:
    """Go by the whole name, or else by a description of a few words. A longer one probably narrows the kind down."""
    words = re.findall(r"[^\W\d_]+", label.description.casefold())
    described = {_BY_WORD[word] for word in words if word in _BY_WORD} if len(words) <= 5 else set()
    name = re.sub(r"[\W_]", "", label.name.casefold())
    return _BY_WORD.get(name) or (described.pop() if len(described) == 1 else ())


@cache
def _sentences() -> list[tuple[str, list[tuple[Span, str]]]]:
    sentences = []
    for line in (files("recommender.tasks") / "usual_spans.txt").read_text(encoding="utf-8").splitlines():
        spans = []
        while match := _SPAN.search(line):
            spans.append(((match.start(), match.start() + len(match[1])), match[2]))
            line = line[: match.start()] + match[1] + line[match.end() :]
        sentences.append((line, spans))
    return sentences
