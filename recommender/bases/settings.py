"""The plugin mechanism: a kind of base is a class of settings, found through an entry point."""

import hashlib
from abc import abstractmethod
from functools import cached_property
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, ValidationInfo, model_validator

from recommender.bases.protocol import Base
from recommender.domain.tables import Table
from recommender.errors import shorten

GROUP = "recommender.bases"


class BaseSettings(Table):
    """The keys of `base = { … }`. A kind adds its own as fields, and imports heavy libraries only in `load`.

    `labels` maps the base's labels to the project's, or to "" for those to drop. `timeout` is how many seconds a
    suggestion waits for the base's next answer.
    """

    kind: str = ""
    labels: dict[str, str] = {}  # noqa: RUF012
    timeout: float = Field(default=10, gt=0)

    # How many items go into one call, and how many calls may run at once.
    batch: ClassVar[int] = 16
    concurrency: ClassVar[int] = 1
    # For how many seconds an answer on an undecided item is used again.
    lifetime: ClassVar[float] = 3600
    # Whether it may be asked for texts in place of labels.
    writes: ClassVar[bool] = False
    # A package that the kind needs, and that the extra of the same name installs.
    extra: ClassVar[str | None] = None

    @abstractmethod
    def load(self) -> Base:
        """Return the base. This is called once, in the background, and every project shares the result."""

    @property
    def examples_wanted(self) -> int:
        """How many of the nearest human decisions each item should bring."""
        return 0

    @property
    def shared_model(self) -> str:
        """Names the model if it lies outside this process, and what one project teaches it would reach all who ask."""
        return ""

    @property
    def trains_shared_model(self) -> bool:
        return False

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes the base's answers. It gives away no secret that a URL holds."""
        values = [
            (name, (value.stat().st_size, value.stat().st_mtime_ns) if isinstance(value, Path) else value)
            for name, value in self
            if name not in ("labels", "timeout", "separate_models")
        ]
        return hashlib.sha256(repr(values).encode()).hexdigest()[:24]

    @model_validator(mode="after")
    def _find_extra(self) -> Self:
        if self.extra and not find_spec(self.extra):
            raise ValueError(f"{self.extra} is not installed; run `pip install 'araida-recommender[{self.extra}]'`")
        return self


def read_base(table: Any, info: ValidationInfo) -> Any:
    if table is None or isinstance(table, BaseSettings):
        return table
    kinds = entry_points(group=GROUP)
    kind = table.get("kind") if isinstance(table, dict) else None
    if not isinstance(kind, str) or kind not in kinds.names:
        problem = "write base = { kind = … }" if kind is None else f"unknown kind {shorten(repr(kind))}"
        raise ValueError(f"{problem}; the kinds are {', '.join(sorted(kinds.names))}")
    return kinds[kind].load().model_validate(table, context=info.context)
