"""`kind = "transformers"` and `kind = "finetune"`: models from the Hugging Face hub or a folder."""

from typing import Literal

from pydantic import Field

from recommender.bases.protocol import Base
from recommender.bases.settings import BaseSettings
from recommender.domain.tables import ModelName


class TransformersSettings(BaseSettings):
    """The settings of a pretrained classifier.

    `task` is read from the model. `hypothesis` is what a zero-shot model tests, with `{}` for a label's name.
    """

    model: ModelName
    task: Literal["text", "token", "zero-shot"] | None = None
    hypothesis: str = Field(default="This example is about {}.", pattern=r"^[^{}]*\{\}[^{}]*$")

    batch = 8

    def load(self) -> Base:
        from recommender.bases.hub_models import load_model

        return load_model(self.model, self.task, self.hypothesis)


class FinetuneSettings(BaseSettings):
    """The settings of an encoder to fine-tune. `model` is any encoder. Each project gets a copy of its own."""

    model: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    epochs: int = Field(default=4, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0, lt=1)

    batch = 8

    def load(self) -> Base:
        from recommender.bases.finetuning import Finetuned

        return Finetuned.untrained(self.model, self.epochs, self.learning_rate)
