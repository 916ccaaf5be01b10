"""Column files, such as CoNLL and CoNLL-U: a token on each line, and an empty line after each sentence."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import mode

from recommender.datasets.dataset import Dataset
from recommender.datasets.format import Export, Format, LabelledFile
from recommender.datasets.tagging import OUTSIDE, Tagged, dataset_of_tagged, is_span_tag, spell_spans
from recommender.domain.documents import Entry
from recommender.domain.segmentation import segment
from recommender.errors import BadInputError, shorten
from recommender.files.output import replacing
from recommender.files.sheets import heading

_ENDINGS = (".conll", ".conllu", ".conll03", ".iob", ".iob2", ".bio", ".bioes")
_UNIVERSAL = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_WORD_HEADINGS = ("word", "words", "token", "tokens", "form", "text")
_PHRASES = frozenset(("NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"))
_SAMPLED = 2000

# Each line's number and cells.
Lines = list[tuple[int, list[str]]]


def _recognises(file: LabelledFile) -> bool:
    """Under any other ending, go by tags that spell spans, or by short sentences of single words without a header."""
    if file.ending in _ENDINGS or file.first_objects:
        return file.ending in _ENDINGS
    blocks = [*_blocks(file.first_lines, _separator(file))]
    rows = [cells for block in blocks for _, cells in block]
    fitting = _usual_rows(rows)
    if len(rows) < 2 or len(fitting[0]) < 2 or 10 * len(fitting) < 8 * len(rows):
        return False
    columns = [*zip(*fitting[_has_header(fitting) :], strict=True)]
    is_worded = all(
        10 * sum(" " in cell for cell in column) < len(column)
        for column in columns
        if not spell_spans(column) and not _is_sentence_name(column)
    )
    return is_worded and (
        any(map(_has_spans, columns))
        or (len(blocks) > 2 and 2 * len(blocks) < len(rows) and not _has_header(rows) and file.ending != ".csv")
    )


def _usual_rows(rows: Sequence[list[str]]) -> list[list[str]]:
    """Return the rows that have the commonest number of cells."""
    width = mode(map(len, rows)) if rows else 0
    return [cells for cells in rows if len(cells) == width]


def _separator(file: LabelledFile) -> str | None:
    lines = [line for line in file.first_lines if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    return next(
        (mark for mark in "\t,;|" if 10 * sum(mark in line.strip()[1:] for line in lines) >= 9 * len(lines) > 0), None
    )


def _blocks(lines: Iterable[str], separator: str | None) -> Iterator[Lines]:
    block: Lines = []
    cut = ((line, _cells(line, separator)) for line in chain(lines, [""]))
    for number, ((line, cells), (_, following)) in enumerate(pairwise(cut), 1):
        if not any(cells) or cells[0].upper().startswith("-DOCSTART-"):
            yield from filter(None, [block])
            block = []
        elif not _is_comment(line, cells, separator, () if block else following):
            block.append((number, cells))
    yield from filter(None, [block])


def _cells(line: str, separator: str | None) -> list[str]:
    if separator in (",", ";", "|"):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or ","), [])]
    if "\t" in (line.rstrip() if separator else line.strip()):
        return [cell.strip() for cell in line.rstrip().split("\t")]
    # Label Studio leaves the spaces in a label. A no-break space is part of its word.
    return re.split("[ \t]+", line.strip(" \t"), maxsplit=3 if " -X- _ " in line else 0) if line.strip() else []


def _is_comment(line: str, cells: Sequence[str], separator: str | None, following: Sequence[str]) -> bool:
    """A token may also start with #, but then has as many cells as the next, and never the form `# key = value`."""
    return line.startswith("#") and bool(
        (separator and separator not in line)
        or re.match(r"# ?\S+ = |#\t[^\t]+\t\[[\d-]+\]", line)
        or (re.match(r"#\s", line) and any(following) and len(cells) != len(following) and not spell_spans(cells[-1:]))
    )


def _has_header(rows: Sequence[Sequence[str]]) -> bool:
    return (
        any(heading(cell) in _WORD_HEADINGS for cell in rows[0])
        and any(re.search("tag|label|ner|pos|entit", heading(cell)) for cell in rows[0])
        and not any(spell_spans([cell]) for cell in rows[0])
    )


def _has_spans(column: Sequence[str]) -> bool:
    return spell_spans(column) and any(map(is_span_tag, column))


def _is_sentence_name(column: Sequence[str]) -> bool:
    return all(re.fullmatch(r"(\D{0,12}\d+)?", cell) for cell in column) and any(column)


class _Layout:
    """Which column holds what. It goes by the options, or else by a header, or else by what the first lines hold."""

    def __init__(self, file: LabelledFile, rows: Sequence[list[str]]) -> None:
        body, self.has_header = _usual_rows(rows), _has_header(rows)
        columns = [*zip(*(body[self.has_header :] or body), strict=True)]
        self.width = len(columns)
        self.is_universal = self.width == len(_UNIVERSAL) and all(cell[:1].isdecimal() for cell in columns[0])
        headings = _UNIVERSAL if self.is_universal else [*map(heading, rows[0])] if self.has_header else ()
        self._names = {str(index + 1): index for index in range(self.width)} | {
            name: i for i, name in enumerate(headings)
        }
        # With a header, a first column of numbers or names says which sentence a token belongs to.
        self.has_sentences = self.has_header and "sent" in heading(rows[0][0]) and _is_sentence_name(columns[0])
        is_numbered = self.width > 2 and (self.has_sentences or all(cell.isdecimal() for cell in columns[0]))
        free = [index for index in range(is_numbered, self.width) if set(columns[index]) - {"", "_", "-X-", "-"}]
        spans = [index for index in free if _has_spans(columns[index])]
        named = next((self._names[name] for name in _WORD_HEADINGS if name in self._names), None)
        first, *rest = [index for index in free if not spell_spans(columns[index])] or [int(is_numbered)]
        # Where a tag stands first, its column is the less varied by far.
        if len(free) == 2 and rest and len(set(columns[rest[0]])) >= 2 * len(set(columns[first])) > 2:
            first = rest[0]
        self.word = self._named(next(iter(file.options.texts), None), first if named is None else named)
        names = [i for i in spans if not {tag[2:] for tag in columns[i] if tag not in OUTSIDE} <= _PHRASES]
        empty = [index for index in free if set(columns[index]) == {"O"}]
        choices = [i for i in names or empty[-1:] or spans or free or [self.width - 1] if i != self.word] or [
            self.width - 1
        ]
        if file.options.label is None and len(choices) > 1 and not self.is_universal:
            shown = (f"{index + 1} ({', '.join(islice(dict.fromkeys(columns[index]), 3))})" for index in choices)
            raise BadInputError(
                f"Say which column of {file.path.name} to read with --label. The choices are {'; '.join(shown)}."
            )
        self.tag = self._named(file.options.label, self._names["upos"] if self.is_universal else choices[0])

    def _named(self, name: str | None, usual: int) -> int:
        if name is not None and heading(name) not in self._names:
            raise BadInputError(f"There is no column {shorten(name)!r}. The choices are {', '.join(self._names)}.")
        return usual if name is None else self._names[heading(name)]


def _read(file: LabelledFile) -> Dataset:
    separator = _separator(file)
    sample = [cells for block in _blocks(islice(file.lines(), _SAMPLED), separator) for _, cells in block]
    if not sample:
        raise BadInputError(f"{file.path.name} holds no sentence.")
    layout = _Layout(file, sample)

    def sentences() -> Iterator[Tagged]:
        for block in _blocks(file.lines(), separator):
            lines = [(number, _fitted(cells, layout, f"{file.path.name}, line {number},")) for number, cells in block]
            # Multiword tokens and empty nodes have ids such as 3-4 and 5.1.
            lines = [
                (n, cells)
                for n, cells in lines
                if (not layout.is_universal or cells[0].isdecimal()) and not (layout.has_header and cells == sample[0])
            ]
            for some in _by_sentence(lines) if layout.has_sentences else filter(None, [lines]):
                words, tags = ([cells[index] for _, cells in some] for index in (layout.word, layout.tag))
                spaces = (not (layout.is_universal and "SpaceAfter=No" in cells[-1]) for _, cells in some)
                yield Tagged.of(f"{file.path.name}, line {some[0][0]},", words, tags, spaces)

    return dataset_of_tagged(sentences)


def _fitted(cells: list[str], layout: _Layout, place: str) -> list[str]:
    """Return a line's cells. Those beyond the last column belong to a label with spaces, if that spells a span."""
    last = layout.width - 1
    if len(cells) > layout.width and layout.tag == last and _has_spans([cells[last]]):
        return [*cells[:last], " ".join(cells[last:])]
    if len(cells) != layout.width or layout.width < 2:
        raise BadInputError(f"{place} has {len(cells)} columns, not {max(layout.width, 2)}. Correct it.")
    return cells


def _by_sentence(lines: Lines) -> Iterator[Lines]:
    """A sentence's name stands on each of its lines, or only on its first."""
    starts, name = [], None
    for index, (_, cells) in enumerate(lines):
        if cells[0] not in ("", name) or not index:
            starts.append(index)
            name = cells[0]
    return (lines[start:end] for start, end in pairwise([*starts, len(lines)]))


def _write(path: Path, export: Export) -> int:
    dataset = export.dataset()
    if dataset.target.kind not in ("span", "token"):
        raise BadInputError("A CoNLL file holds only spans and token tags. Choose another ending.")
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for entry in dataset.entries:
            file.writelines([*_lines_of(entry), "\n"])
    return len(dataset.entries)


def _lines_of(entry: Entry) -> Iterator[str]:
    """Yield a line for each token. A token is split where a span begins or ends inside it."""
    text, marks = (
        entry.document.texts["text"],
        sorted((m.span, label) for m in entry.marks if m.span for label in m.labels),
    )
    if any(first[1] > second[0] for (first, _), (second, _) in pairwise(marks)):
        raise BadInputError(
            f"The spans of {shorten(text)!r} overlap, which a CoNLL file cannot hold. Choose another ending."
        )
    edges, reached = sorted({0, len(text), *(edge for span, _ in marks for edge in span)}), dict(marks)
    for start, end in pairwise(edges):
        label = reached.get((start, end))
        for number, token in enumerate(segment(part := text[start:end])):
            yield f"{part[slice(*token)]}\t{('I-' if number else 'B-') + label if label else 'O'}\n"


FORMATS = (Format("CoNLL", _recognises, _read, ".conll", _write),)
