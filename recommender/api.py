"""The server's learner, for notebooks and scripts: wrap, learn, suggest. docs/python.md has examples."""

import secrets
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self, get_args

import narwhals as nw
from pydantic import ValidationError

from recommender.bases import Base, BaseSettings
from recommender.bases.python import PythonSettings
from recommender.bases.sklearn import SklearnSettings
from recommender.config import Settings
from recommender.domain.documents import Advice, Entry, Label, Reply, Span
from recommender.domain.progress import progress_bar
from recommender.errors import BadInputError, ConfigError, describe, shorten
from recommender.projects.model_file import load_model, save_model
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question
from recommender.tasks.kinds import ApiJob, target_for_job
from recommender.tasks.values import HOST, document_of, host_marks, label_of

__all__ = ["Advice", "Recommender", "Reply", "load", "wrap"]

AnyBase = Base | BaseSettings | Callable[..., Any] | Mapping[str, Any]
Texts = str | Sequence[str | Sequence[str]]
# A label, labels, spans as (start, end, label), or relations as (span, span, label). Also an answer's span, a number,
# or the places of options.
Decision = (
    str | float | Iterable[int] | Iterable[str] | Iterable[tuple[int, int, str]] | Iterable[tuple[Span, Span, str]]
)


def wrap(
    base: AnyBase | Sequence[AnyBase] | None = None,
    *,
    labels: Iterable[str] | Mapping[str, str] | None = None,
    job: ApiJob = "text",
    several: bool = False,
    texts: int = 1,
    folder: str | PathLike[str] | None = None,
    **settings: Any,
) -> Recommender:
    """Put a memory of decisions in front of a base, or use the built-in one.

    `base` is a function, a scikit-learn estimator, an object that follows `Base`, or a table as in `recommender.toml`,
    whose other keys may be passed as `settings`. It may also be a list of such bases. `labels` may map each label to
    its description; without it, the labels are those that have been learnt. `several` allows sets of labels, and
    `texts` is the number of texts in an item. With a `folder`, the decisions are kept for the next time.
    """
    if job not in get_args(ApiJob):
        raise ConfigError(f"job = {shorten(repr(job))}: the jobs are {', '.join(get_args(ApiJob))}")
    try:
        checked = Settings.model_validate({**settings, "base": _settings_of(base)})
    except ValidationError as error:
        raise ConfigError(describe(error, values=True)) from error
    described = (
        labels
        if isinstance(labels, Mapping)
        else dict.fromkeys(_rows(() if labels is None else labels, "labels", 1), "")
    )
    names = {label_of(name): text or "" for name, text in described.items()}
    listed = tuple(Label(name, name, text) for name, text in names.items()) or None
    target = target_for_job(job, listed, checked, texts=texts, several=several)
    return Recommender(OfflineProject(checked, target, folder=None if folder is None else Path(folder)))


def load(path: str | PathLike[str]) -> Recommender:
    """Return a model that `Recommender.save`, `recommender save` or the dashboard has written."""
    return Recommender(load_model(Path(path)))


def _settings_of(base: Any) -> Any:
    if base is None or isinstance(base, BaseSettings | Mapping):
        return base
    if isinstance(base, list | tuple):
        return [*map(_settings_of, base)]
    if hasattr(base, "get_params"):
        return SklearnSettings(kind="sklearn", estimator=base)
    return PythonSettings(kind="python", object=base)


def _rows(values: Any, what: str, width: int) -> Iterable[Any]:
    """Return the items of a collection. A string is refused, and a data frame gives its rows and not its headings."""
    if nw.dependencies.is_into_dataframe(values):
        frame = nw.from_native(values, eager_only=True)
        if len(frame.columns) != width:
            columns = shorten(", ".join(map(str, frame.columns)), 200)
            raise BadInputError(
                f"{what} needs a data frame of {width} columns, and this has {columns}. Select those to use."
            )
        return (row if width > 1 else row[0] for row in frame.iter_rows())
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise BadInputError(f"{what} takes a list, and {shorten(repr(values))} is none. Put a single item in brackets.")
    return values


def _split(row: Any, count: int) -> tuple[Any, Any]:
    """Return a row's texts and its decision. The texts may stand together, or each in a column of its own."""
    cells = [] if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable) else list(row)
    if len(cells) not in (2, count + 1):
        raise BadInputError(f"{shorten(repr(row))} is not a text and a decision")
    return cells[0] if len(cells) == 2 else cells[:-1], cells[-1]


def _labels(given: str | Iterable[str]) -> list[str]:
    return [*map(label_of, [given] if isinstance(given, str) else given)]


def _checked_key(key: Any) -> str:
    """Return a key as a string. A row's number serves as well as a string."""
    if not isinstance(key, str | Integral) or key == "":
        raise BadInputError(f"{shorten(repr(key))} is no key. Give one string, such as `learn` returns.")
    return str(key)


class Recommender:
    """What `wrap` returns. Use it in a `with` block, or call `close`, to free its memory at once."""

    def __init__(self, project: OfflineProject) -> None:
        self.project = project
        self.close: Callable[[], Any] = weakref.finalize(self, project.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def learn(self, text: Texts, decision: Decision, *, spans: Sequence[Span] = (), key: str | None = None) -> str:
        """Learn all that a person decided on a text. `spans` are the ends that relations were chosen among.

        Returns a key. Learning under the same key again replaces the decision.
        """
        entry = self._entry(text, decision, spans, key)
        self.project.add([entry])
        return entry.key

    def learn_all(self, decided: Iterable[tuple[Texts, Decision]] | Mapping[Texts, Decision]) -> list[str]:
        """Learn pairs of a text and a decision, or a data frame of those columns. All of them are learnt, or none."""
        count = len(self.project.target.fields)
        rows = decided.items() if isinstance(decided, Mapping) else _rows(decided, "learn_all", count + 1)
        entries = [self._entry(*_split(row, count), (), None) for row in rows]
        self.project.add(entries)
        return [entry.key for entry in entries]

    def forget(self, key: str) -> None:
        """Unlearn the decision with this key. The key may be used again."""
        self.project.forget(_checked_key(key))

    def rename(self, old: str | Iterable[str], new: str) -> None:
        """Count the decisions with one label, or with any of several, as `new`."""
        self.project.relabel(_labels(old), label_of(new))

    def undo_rename(self, old: str | Iterable[str]) -> None:
        """Count the decisions with these labels as they were given again."""
        self.project.relabel(_labels(old), None)

    def suggest(self, text: Texts, *, spans: Sequence[Span] = (), wait: bool = True) -> Reply:
        """Return the suggestions for one item. `spans` are the regions to label or to relate.

        Without `wait`, the answer comes from the memory and the last fit, and the next fit runs in the background.
        """
        return self._replies([self._question(text, spans)], wait=wait)[0]

    def suggest_all(self, texts: Iterable[Texts], *, wait: bool = True, options: int = 3) -> list[Reply]:
        """Return a reply for each item of a list, of a column, or of a data frame with a column for each text.

        Each advice lists up to this many `options`.
        """
        items = _rows(texts, "suggest_all", len(self.project.target.fields))
        return self._replies([self._question(text, ()) for text in items], wait=wait, options=options)

    def improve(self) -> None:
        """Train the strong model on the decisions so far, with a progress bar. That takes seconds to minutes.

        Suggestions then use it as far as it helps, until a decision that it has learnt is forgotten.
        """
        self.project.improve(progress_bar)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one file. It holds the texts that have been learnt, because explanations cite them."""
        save_model(self.project, Path(path))

    def _replies(self, questions: Sequence[Question], *, wait: bool, options: int = 3) -> list[Reply]:
        if wait:
            self.project.fit()
        return self.project.replies(questions, wait=wait, most=options)

    def _question(self, text: Texts, spans: Sequence[Span]) -> Question:
        document = document_of(secrets.token_hex(8), text, self.project.target)
        return Question(*self.project.task.adopt(document, (), host_marks(spans, document)))

    def _entry(self, text: Texts, decision: Decision, spans: Sequence[Span], key: str | None) -> Entry:
        target = self.project.target
        document = document_of(secrets.token_hex(8) if key is None else _checked_key(key), text, target)
        if isinstance(decision, Mapping | bytes) or nw.dependencies.is_into_dataframe(decision):
            raise BadInputError(
                f"A {type(decision).__name__} is no decision. Give a label, or a list of labels or spans."
            )
        given = [*host_marks(spans, document), *self.project.task.marks_of(decision, document)]
        own, hosts = (
            [mark for mark in given if (mark.target == HOST != target.name) == is_host] for is_host in (False, True)
        )
        document, marks = self.project.task.adopt(document, own, hosts)
        listed = [] if target.is_open else [label.value for label in target.labels or ()]
        if unknown := [label for mark in marks for label in mark.labels if listed and label not in listed]:
            raise BadInputError(f"{shorten(unknown[0])!r} is none of the labels: {shorten(', '.join(listed), 200)}")
        return Entry(document.key, document, tuple(dict.fromkeys(marks)), stamp=time.time_ns() // 1000)
