"""Words with one tag each, as column files and token lists hold them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from recommender.datasets.dataset import Dataset
from recommender.domain.documents import Entry, Span
from recommender.errors import BadInputError, shorten
from recommender.tasks.kinds import target_of, task_for
from recommender.tasks.values import document_of

# B-PER, PER-B, or a bare B.
_SPAN_TAG = re.compile(r"([BIESLU])[-_](.+)|(.+)[-_]([BIES])|([BI])", re.IGNORECASE)
OUTSIDE = ("O", "o", "_", "-")


@dataclass(frozen=True)
class Tagged:
    """A sentence. `place` says where it stands in its file."""

    place: str
    text: str
    tokens: Sequence[Span]
    tags: Sequence[str]

    @classmethod
    def of(cls, place: str, words: Iterable[str], tags: Sequence[str], spaces: Iterable[bool]) -> Tagged:
        text, tokens = "", []
        for word, is_spaced in zip(words, spaces, strict=False):
            tokens.append((len(text), len(text) + len(word)))
            text += f"{word} " if is_spaced else word
        return cls(place, text.rstrip(" "), tokens, tags)


def spell_spans(tags: Iterable[str]) -> bool:
    """Return whether some tags are such as B-PER and O, in IOB, BIO or BIOES."""
    return all(tag in OUTSIDE or _SPAN_TAG.fullmatch(tag) for tag in set(tags))


def is_span_tag(tag: str) -> bool:
    """Return whether a tag has both a label and a token's place in its span."""
    return len(tag) > 1 and bool(_SPAN_TAG.fullmatch(tag))


def dataset_of_tagged(sentences: Callable[[], Iterable[Tagged]]) -> Dataset:
    """Tags mark spans if most are such as B-PER, or if O is the commonest. Any others are those of single tokens."""
    tags = Counter(tag for one in sentences() for tag in one.tags)
    placed = sum(count for tag, count in tags.items() if is_span_tag(tag))
    bare = {tag for tag in tags if not spell_spans([tag])}
    has_spans = not bare or 2 * placed > tags.total() or max(tags.values()) in (tags["O"], tags["o"])
    task = task_for(target_of("span" if has_spans else "token"))

    def entries() -> Iterator[Entry]:
        for key, one in enumerate(sentences(), 1):
            tagged = [(*token, tag) for token, tag in zip(one.tokens, one.tags, strict=True) if token[0] < token[1]]
            try:
                if has_spans and placed and (strays := [tag for tag in one.tags if tag in bare]):
                    raise BadInputError(f"its tag {shorten(strays[0])!r} is neither O nor such as B-PER or I-PER")
                document = document_of(str(key), one.text, task.target, (token[:2] for token in tagged))
                spans = _spans(tagged) if has_spans else [token for token in tagged if token[2] != "_"]
                yield Entry(str(key), document, tuple(task.marks_of(spans, document)))
            except BadInputError as error:
                raise BadInputError(f"{one.place} cannot be used: {error}. Correct or remove it.") from error

    return Dataset.of(task.target, entries())


def _spans(tagged: Iterable[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    spans: list[tuple[int, int, str]] = []
    running = None
    for start, end, tag in tagged:
        role, label = "O" if tag in OUTSIDE else "I", tag
        if match := _SPAN_TAG.fullmatch(tag):
            role, label = (match[1] or match[4] or match[5]).upper(), match[2] or match[3] or "Span"
        if role != "O":
            goes_on = role in "IEL" and label.casefold() == running
            spans.append((spans.pop()[0] if goes_on else start, end, label))
        running = label.casefold() if role in "BI" else None
    return spans
