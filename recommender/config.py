"""`recommender.toml`: the named recommenders and their settings."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from recommender.bases.settings import BaseSettings, read_base
from recommender.errors import ConfigError, describe
from recommender.tables import ModelName, Table

Eviction = Literal["class-aware", "class-fifo", "fifo", "noisy"]

# Araida, section 4.1 and appendix A.1.
_PAPER_CONSTANTS = {"neighbours": 20, "memory_size": 1000}


class Settings(Table):
    """One recommender. docs/configuration.md explains each key."""

    base: Annotated[BaseSettings | None, BeforeValidator(read_base)] = None
    preset: Literal["default", "paper"] = "default"
    expert_share: float = Field(default=0.2, ge=0, le=1)
    encoder: ModelName | None = None
    neighbours: int = Field(default=48, ge=1, le=256)
    memory_size: int = Field(default=10_000, ge=1)
    eviction: Eviction = "class-aware"

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, table: Any) -> Any:
        return _PAPER_CONSTANTS | table if isinstance(table, dict) and table.get("preset") == "paper" else table

    @property
    def printed(self) -> bool:
        """Whether to follow the papers' equations in place of the better parts."""
        return self.preset == "paper"


class _File(Table):
    recommenders: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")], Settings] = {}  # noqa: RUF012


def load_config(path: Path | None) -> dict[str, Settings]:
    """The recommenders by name. `default` always exists."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        return {"default": Settings()} | _File.model_validate(
            table, context={"folder": path.parent if path else ""}
        ).recommenders
    except ValidationError as error:
        raise ConfigError(f"{path}: {describe(error, values=True)}") from error
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read as TOML in UTF-8: {error}") from error
