"""Reads WebAnno TSV 3, in which each token is a row and each feature a column."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from recommender.domain.documents import Document, Entry, Mark, Span, Target
from recommender.errors import BadInputError
from recommender.platforms.inception.features import HOST, TEXT, TOKEN
from recommender.platforms.offsets import Utf16

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]+)((?:\|[^|]*)*)")
_ROW = re.compile(r"(\d+)-(\d+)(\.\d+)?\t(\d{1,9})-(\d{1,9})\t([^\t]*)\t?(.*)")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?(?:\||$)")
_SOURCE = re.compile(r"([\d.-]+)(?:\[(\d+)_(\d+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


@dataclass
class _Layer:
    """`first` is the place of its first column. A relation's last column says where it leads from."""

    kind: str
    name: str
    features: list[str]
    first: int
    # By an annotation's number, or by its token if it has none: its start and end, and its value for each feature.
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    values: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    links: list[tuple[str, str, dict[str, str]]] = field(default_factory=list)

    @property
    def plain(self) -> list[str]:
        """A slot feature takes two columns: its roles, and under the name of their layer its targets."""
        return [one for one in self.features if not one.startswith(("BT_", "ROLE_")) and "." not in one]


def is_webanno(first_line: str) -> bool:
    return first_line.strip().upper().startswith("#FORMAT=WEBANNO TSV 3")


def read_webanno(lines: Iterable[str], name: str, key: str) -> dict[str, tuple[Target, Entry]]:
    """Return the document with its marks, for each LAYER/FEATURE."""
    layers, pieces, reached, sentences = list[_Layer](), list[str](), 0, defaultdict[str, list[Span]](list)
    token_layer = _Layer("SP", TOKEN, [], 0)
    for number, line in enumerate(lines, 1):
        if layer := _LAYER.fullmatch(line.strip()):
            first = sum(max(len(one.features), 1) for one in layers)
            layers.append(_Layer(layer[1], layer[2], [one for one in layer[3].split("|") if one], first))
        elif row := _ROW.fullmatch(line):
            start, end, cells = int(row[4]), int(row[5]), row[7].split("\t")
            if not row[3] and start >= reached:
                # The text is rebuilt from the tokens, whose offsets count UTF-16 units.
                pieces += [" " * min(start - reached, 10**6), word := _unescaped(row[6])]
                if len(word.encode("utf-16-le")) != 2 * (end - start) or start - reached > 10**6:
                    raise BadInputError(
                        f"{name}, line {number}, has a token that does not fit its offsets. Correct it."
                    )
                reached = end
                sentences[row[1]].append((start, end))
                token_layer.spans[f"{row[1]}-{row[2]}"] = start, end
            for one in layers:
                _note(one, f"{row[1]}-{row[2]}{row[3] or ''}", (start, end), cells[one.first :])
        elif line.strip() and not line.startswith("#"):
            raise BadInputError(f"{name}, line {number}, is no row of WebAnno TSV. Correct or remove it.")
    offsets = Utf16(text := "".join(pieces))
    tokens = tuple(offsets.to_spans([token for some in sentences.values() for token in some]))
    extents = tuple(offsets.to_spans([(some[0][0], some[-1][1]) for some in sentences.values()]))
    document = Document(key, {TEXT: text}, extents, tokens)
    return {
        target.name: (target, Entry(key, document, tuple(sorted(marks, key=lambda mark: mark.span or (0, 0)))))
        for layer in layers
        for target, marks in _features(layer, [*layers, token_layer], offsets)
    }


def _note(layer: _Layer, token: str, span: Span, cells: list[str]) -> None:
    columns = {
        name: _VALUE.findall(cell)
        for name, cell in zip(layer.features or [""], cells, strict=False)
        if cell.strip() not in ("_", "")
    }
    if layer.kind == "RL" and (sources := cells[len(layer.features) - 1 :][:1]):
        for turn, (source, first, second) in enumerate(_SOURCE.findall(sources[0])):
            labels = {name: some[turn][0] for name, some in columns.items() if turn < len(some)}
            layer.links.append((first if int(first or 0) else source, second if int(second or 0) else token, labels))
    elif layer.kind == "SP":
        for name in layer.plain or columns:
            for value, number in columns.get(name, ()):
                layer.spans[number or token] = layer.spans.get(number or token, span)[0], span[1]
                layer.values[number or token][name] = value


def _features(layer: _Layer, layers: list[_Layer], offsets: Utf16) -> Iterator[tuple[Target, list[Mark]]]:
    base = next((one for one in layers if f"BT_{one.name}" in layer.features), layer)
    spans = dict(zip(base.spans, offsets.to_spans(list(base.spans.values())), strict=True))
    for feature in layer.plain:
        name = f"{layer.name.rpartition('.')[2]}/{feature}"
        if layer.kind == "SP":
            marks = [Mark(name, _labels(layer.values[key].get(feature)), span) for key, span in spans.items()]
            yield Target(name, "span", (TEXT,), None), marks
        elif layer.kind == "RL":
            ends = [
                Mark(HOST, _labels(next(iter(base.values[key].values()), None)), span) for key, span in spans.items()
            ]
            links = ((spans.get(a), spans.get(b), labels) for a, b, labels in layer.links)
            marks = [Mark(name, _labels(labels.get(feature)), a, b) for a, b, labels in links if a and b]
            yield Target(name, "relation", (TEXT,), None, hosts=(HOST,), partners=(HOST,)), [*ends, *marks]


def _labels(value: str | None) -> tuple[str, ...]:
    return () if value in (None, "*") else (_unescaped(value or ""),)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)
