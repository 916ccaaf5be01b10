"""CoNLL and CoNLL-U: a token on each line, and an empty line after each sentence."""

import re
from collections.abc import Iterator, Sequence

from recommender.datasets.dataset import Dataset, LabelledFile, Options
from recommender.domain.documents import Entry
from recommender.errors import BadInputError, shorten
from recommender.files.text import read_text
from recommender.tasks.kinds import target_of, task_for
from recommender.tasks.values import document_of

_UNIVERSAL = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_SPAN_TAG = re.compile(r"([BIESLU])-(.+)")

# A word, its tag, and whether a space follows it.
Sentence = list[tuple[str, str, bool]]


def read_conll(file: LabelledFile) -> Dataset:
    """Read a CoNLL file. Tags such as B-PER spell spans, in IOB, BIO or BIOES. Any others are tags of single tokens."""
    path, options = file.path, file.options
    sentences = [sentence for sentence in _sentences(read_text(path, options.encoding), path.name, options) if sentence]
    if not sentences:
        raise BadInputError(f"{path.name} holds no sentence.")
    has_spans = all(tag in ("O", "_") or _SPAN_TAG.fullmatch(tag) for some in sentences for _, tag, _ in some)
    target, entries = target_of("span" if has_spans else "token"), []
    task = task_for(target)
    for key, sentence in enumerate(sentences, 1):
        text, tokens = "", []
        for word, _, is_spaced in sentence:
            tokens.append((len(text), len(text) + len(word)))
            text += f"{word} " if is_spaced else word
        tags = [tag for _, tag, _ in sentence]
        if has_spans:
            spans = _spans(tokens, tags)
        else:
            spans = [(*token, tag) for token, tag in zip(tokens, tags, strict=True) if tag != "_"]
        document = document_of(str(key), text.rstrip(" "), target, tokens)
        entries.append(Entry(str(key), document, tuple(task.marks_of(spans, document))))
    return Dataset(target, entries).with_labels()


def _sentences(text: str, name: str, options: Options) -> Iterator[Sentence]:
    sentence: Sentence = []
    width, has_tabs, word_column = 0, "\t" in text, next(iter(options.texts), None)
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line.strip() else None)]
        if not cells or cells[0] == "-DOCSTART-":
            yield sentence
            sentence = []
        elif not _is_comment(line, has_tabs=has_tabs):
            width = width or len(cells)
            if len(cells) != width or width < 2:
                wanted = max(width, 2)
                raise BadInputError(f"{name}, line {number}, has {len(cells)} columns, not {wanted}. Correct it.")
            is_universal = width == len(_UNIVERSAL)
            # Multiword tokens and empty nodes have ids such as 3-4 and 5.1.
            if not is_universal or cells[0].isdecimal():
                word = cells[_column(word_column, _UNIVERSAL.index("form") if is_universal else 0, width)]
                tag = cells[_column(options.label, _UNIVERSAL.index("upos") if is_universal else -1, width)]
                sentence.append((word, tag, not (is_universal and "SpaceAfter=No" in cells[-1])))
    yield sentence


def _is_comment(line: str, *, has_tabs: bool) -> bool:
    """Return whether a line is a comment. A token may also start with #, but never has the form `# key = value`."""
    return line.startswith("#") and "\t" not in line and (has_tabs or bool(re.match(r"# \S+ = ", line)))


def _column(name: str | None, usual: int, width: int) -> int:
    if name is None:
        return usual
    choices = {str(index + 1): index for index in range(width)}
    if width == len(_UNIVERSAL):
        choices |= {heading: index for index, heading in enumerate(_UNIVERSAL)}
    if name.lower() not in choices:
        raise BadInputError(f"There is no column {shorten(name)!r}. The choices are {', '.join(choices)}.")
    return choices[name.lower()]


def _spans(tokens: Sequence[tuple[int, int]], tags: Sequence[str]) -> list[tuple[int, int, str]]:
    spans: list[tuple[int, int, str]] = []
    running = None
    for (start, end), match in zip(tokens, map(_SPAN_TAG.fullmatch, tags), strict=True):
        if match:
            goes_on = match[1] in "IEL" and match[2] == running
            spans.append((spans.pop()[0] if goes_on else start, end, match[2]))
        running = match[2] if match and match[1] in "BI" else None
    return spans
