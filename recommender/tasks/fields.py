"""Reads a document's fields as an annotator sees them, also after a config has grouped the same data in another way."""

from dataclasses import replace
from itertools import accumulate

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Entry, Mark, Target, joined
from recommender.domain.units import digest


def as_shown(document: Document, field: str) -> str:
    """Return a field's text with the speaker before each paragraph."""
    text = document.texts.get(field, "")
    if not any(speakers := document.speakers.get(field, ())):
        return text
    return joined(f"{who}: {said}" for who, said in zip(speakers, text.split(PARAGRAPH_BREAK), strict=False))


def unread_in(document: Document) -> str:
    """Return what keeps a document from being a repeat of any other, if it shows something that cannot be read."""
    return f"unread in {document.key}" if document.is_partly_read else ""


def surroundings(document: Document, target: Target) -> str:
    """Return a digest of all that is on show beside a target's first text, or nothing if there is no more."""
    others = (as_shown(document, field) for field in (*target.fields[1:], *target.context))
    shown = [*document.speakers.get(target.fields[0], ()), *others, unread_in(document)]
    return digest(*(" ".join(text.split()) for text in shown)) if any(shown) else ""


def with_fields(entry: Entry, target: Target) -> Entry:
    """Return the entry with a text for each of the target's fields. Its spans move along with their values."""
    texts = entry.document.texts
    if all(field in texts for field in target.fields):
        return entry
    values = {name: value for field, text in texts.items() for name, value in _values(field, text).items()}
    regrouped = {
        field: PARAGRAPH_BREAK.join(values.get(name, "") for name in field.split(PARAGRAPH_BREAK))
        for field in target.fields
    }
    entry = replace(entry, document=replace(entry.document, texts=regrouped | texts))
    if target.kind in ("text", "option") or (field := target.fields[0]) in texts:
        return entry
    new = _starts(field, regrouped[field])
    sources = [_starts(one, text) for one, text in texts.items() if new.keys() & one.split(PARAGRAPH_BREAK)]
    # The rest of a regrouped text may not have been on show for this control, so only what is marked still counts.
    placed = (mark for mark in entry.marks if mark.span and len(sources) == 1)
    return replace(entry, marks=tuple(filter(None, (_moved(mark, sources[0], new) for mark in placed))))


def _values(field: str, text: str) -> dict[str, str]:
    names = field.split(PARAGRAPH_BREAK)
    return dict(zip(names, text.split(PARAGRAPH_BREAK, len(names) - 1), strict=False))


def _starts(field: str, text: str) -> dict[str, int]:
    values = _values(field, text)
    return dict(zip(values, accumulate((len(value) + 1 for value in values.values()), initial=0), strict=False))


def _moved(mark: Mark, old: dict[str, int], new: dict[str, int]) -> Mark | None:
    spans = []
    for start, end in filter(None, (mark.span, mark.to)):
        name = max((name for name in old if old[name] <= start), key=old.__getitem__)
        if name not in new:
            return None
        spans.append((start - old[name] + new[name], end - old[name] + new[name]))
    return replace(mark, span=spans[0], to=spans[1] if mark.to else None)
