"""Describes the columns in which a file holds one kind of task. Each task lists its own shapes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from recommender.domain.documents import Kind
from recommender.files.sheets import Column

# A row's values, by the key of their column.
Values = Mapping[str, Any]

TEXT = Column(
    "text",
    ("text", "sentence", "content", "review", "message", "document", "question", "body", "tweet", "data"),
    "--text",
)
LABEL = Column(
    "label", ("label", "class", "category", "sentiment", "intent", "topic", "tag", "target", "answer"), "--label"
)
SPANS = Column("spans", ("spans", "entities"))
TOKENS = Column("tokens", ("tokens",), is_optional=True)


@dataclass(frozen=True)
class Shape:
    """A file has this shape if it has the `texts` and the other `columns`. `decision` reads a row's answer.

    With `writing` the answers are texts, and with `has_sets` a row may have several labels. `options` reads those that
    a row offers. Where several shapes fit a header, the lowest `rank` wins. The option `--label` rules out the shapes
    that have no label column, unless they ignore it.
    """

    rank: int
    kind: Kind
    columns: tuple[Column, ...]
    decision: Callable[[Values], Any]
    texts: tuple[Column, ...] = (TEXT,)
    writing: bool = False
    has_sets: bool = False
    ignores_label_option: bool = False
    options: Callable[[Values], Any] | None = None

    def fits(self, values: Values) -> bool:
        return all(column.is_optional or column.key in values for column in self.columns)
