"""What the tables of `recommender.toml` share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and (unknown := table.keys() - cls.model_fields.keys()):
            raise ValueError(f"unknown key {min(unknown)!r}; the keys are {', '.join(cls.model_fields)}")
        return table


def _beside_config(path: str | Path, info: ValidationInfo) -> Path:
    """Return an absolute path. A relative one starts at the folder of the file that names it."""
    return Path((info.context or {}).get("folder", ""), Path(path).expanduser()).absolute()


def existing_file(path: Path, info: ValidationInfo) -> Path:
    if not (found := _beside_config(path, info)).is_file():
        raise ValueError(f"there is no file {found}")
    return found


def _model(name: str, info: ValidationInfo) -> str:
    return str(folder) if (folder := _beside_config(name, info)).is_dir() else name


File = Annotated[Path, Field(strict=False), AfterValidator(existing_file)]
# A model's folder, or else its name on a hub.
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_model)]
