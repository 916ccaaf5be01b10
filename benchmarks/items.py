"""Labelled items: read, varied and joined."""

from dataclasses import replace
from itertools import accumulate, count, cycle

from recommender.datasets.reading import read_dataset
from recommender.domain.documents import Document, Entry


def read(options, name):
    return read_dataset(options.data / f"{name}.jsonl.gz")


def varied(entries):
    """An endless stream. From the second time round, a number after each text makes it a new one."""
    for number, entry in zip(count(), cycle(entries)):
        suffix = f" {number}" * (number >= len(entries))
        texts = {field: text + suffix for field, text in entry.document.texts.items()}
        yield Entry(str(number), replace(entry.document, key=str(number), texts=texts), entry.marks)


def joined(entries):
    """One long item, with the spans of all and the other marks of the first."""
    first = entries[0]
    starts = list(accumulate((len(text_of(entry)) + 1 for entry in entries[:-1]), initial=0))

    def moved(span, start):
        return span and (span[0] + start, span[1] + start)

    texts = {field: " ".join(entry.document.texts[field] for entry in entries) for field in first.document.texts}
    placed = list(zip(entries, starts, strict=True))
    tokens = [moved(token, start) for entry, start in placed for token in entry.document.tokens]
    marks = [
        replace(mark, span=moved(mark.span, start), to=moved(mark.to, start))
        for entry, start in placed
        for mark in entry.marks
        if mark.span or entry is first
    ]
    return Entry(first.key, Document(first.key, texts, tokens=tuple(tokens)), tuple(marks))


def as_one_text(dataset):
    """The peers read a single text, so they get a pair as one."""
    entries = [replace(one, document=Document(one.key, {"text": text_of(one)})) for one in dataset.entries]
    return replace(dataset, target=replace(dataset.target, fields=("text",)), entries=entries)


def text_of(entry):
    return " ".join(entry.document.texts.values())


def label_of(entry):
    return entry.marks[0].labels[0]


def in_rounds(entries, size=50):
    return [entries[start : start + size] for start in range(0, len(entries), size)]
