"""`recommender.toml`: the named recommenders and their settings."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from recommender.bases.settings import BaseSettings, read_base
from recommender.domain import limits
from recommender.domain.tables import File, ModelName, Table
from recommender.errors import BadInputError, ConfigError, describe, shorten
from recommender.files.text import read_text
from recommender.remote import Url

Eviction = Literal["class-aware", "class-fifo", "fifo", "noisy"]
Sampling = Literal["error", "entropy", "calibrated-entropy", "ent-gn", "exp-gn", "random", "dart"]
Writing = Literal["auto", "description", "segmentation", "paraphrase", "number", "date", "none"]
Tokens = Literal["word", "character", "bpe"]

# Araida, section 4.1 and appendix A.1.
_PAPER_CONSTANTS = {"neighbours": 20, "memory_size": 1000}


Phrases = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.HINT_CHARACTERS)]],
    Field(max_length=limits.HINT_PHRASES),
]


class Hint(Table):
    """What a team knows about one of its labels."""

    description: str = Field(default="", max_length=limits.HINT_CHARACTERS)
    examples: Phrases = []  # noqa: RUF012
    keywords: Phrases = []  # noqa: RUF012


def _read_bases(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, list | tuple):
        return read_base(given, info)
    if not 0 < len(given) <= limits.BASES or None in given:
        raise ValueError(f"list from 1 to {limits.BASES} bases")
    return tuple(read_base(one, info) for one in given)


class Plan(Table):
    """How a project uses its experts. A recommender's settings give the defaults; docs/experts.md has the details."""

    experts: list[str] = []  # noqa: RUF012
    budget: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] | None = None
    audit_share: float = Field(default=0, ge=0, le=0.5)
    share_memory: bool = False
    machine_users: list[str] = []  # noqa: RUF012

    def budget_for(self, documents: int, usual_share: float) -> int:
        """Return the budget as a number of documents. A whole number is a count, and any other is a share."""
        return self.budget if isinstance(self.budget, int) else round((self.budget or usual_share) * documents)


class Settings(Plan):
    """One recommender. docs/configuration.md explains each key."""

    base: Annotated[BaseSettings | tuple[BaseSettings, ...] | None, BeforeValidator(_read_bases)] = None
    hints: dict[str, Hint] = Field(default={}, max_length=limits.LABELS)
    improve: bool = True
    preset: Literal["default", "paper"] = "default"
    expert_share: float = Field(default=0.2, ge=0, le=1)
    encoder: ModelName | None = None
    neighbours: int = Field(default=48, ge=1, le=256)
    memory_size: int = Field(default=10_000, ge=1)
    eviction: Eviction = "class-aware"
    sampling: Sampling = "exp-gn"
    bi_weighting: bool = True
    writing: Writing = "auto"
    delimiters: list[Annotated[str, Field(min_length=1)]] = Field(default=[",;\n|", ":="], min_length=2, max_length=2)
    tokens: Tokens = "word"
    wordnet: ModelName = "/usr/share/wordnet"
    language_model: ModelName = "distilbert/distilbert-base-uncased"
    paraphrase_tables: list[File] = []  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, table: Any) -> Any:
        return _PAPER_CONSTANTS | table if isinstance(table, dict) and table.get("preset") == "paper" else table

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with changes that have been validated.

        The paper's preset brings its constants for what is unset.
        """
        constants = _PAPER_CONSTANTS if changes.get("preset") == "paper" else {}
        unset = {key: value for key, value in constants.items() if key not in self.model_fields_set}
        # A project's hint for a label replaces the recommender's.
        hints = self.hints | {name: Hint.model_validate(one) for name, one in changes.get("hints", {}).items()}
        return self.model_copy(update={**unset, **changes, "hints": hints})

    @property
    def bases(self) -> tuple[BaseSettings, ...]:
        return self.base if isinstance(self.base, tuple) else (self.base,) if self.base else ()

    @property
    def has_strong_model(self) -> bool:
        return self.improve and not self.follows_paper

    @property
    def follows_paper(self) -> bool:
        """Whether to follow the papers' equations in place of the better parts."""
        return self.preset == "paper"


class Config(Table):
    """The whole file. `default` always exists.

    `public_url` is how the platforms reach this server, and `origins` are the platforms that teams may connect to.
    """

    recommenders: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")], Settings] = Field(
        {}, validate_default=True
    )
    public_url: Url | None = None
    origins: list[Url] = []  # noqa: RUF012
    learners_megabytes: int = Field(default=800, ge=1)
    workers: bool = False

    @field_validator("recommenders")
    @classmethod
    def _add_default(cls, recommenders: dict[str, Settings]) -> dict[str, Settings]:
        return {"default": Settings()} | recommenders


def budget_of(text: str | None) -> int | float | None:
    """Return a budget as people type it: a count, or a share with or without a percent sign."""
    if text is None:
        return None
    try:
        is_count = bool(re.fullmatch(r"\d+|\d{1,3}(,\d{3})+", text))
        budget = int(text.replace(",", "")) if is_count else float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        budget = 0
    if not (budget > 0 and (is_count or budget <= 1)):
        raise ConfigError(f"{shorten(text)!r} is no budget. Give a count such as 2000, or a share such as 10%.")
    return budget


def load_config(path: Path | None) -> Config:
    try:
        table = tomllib.loads(read_text(path)) if path else {}
        return Config.model_validate(table, context={"folder": path.parent if path else ""})
    except ValidationError as error:
        raise ConfigError(f"{path}: {describe(error, values=True)}") from error
    except BadInputError as error:
        raise ConfigError(str(error)) from error
    except ValueError as error:
        raise ConfigError(f"{path} cannot be read as TOML: {error}") from error
