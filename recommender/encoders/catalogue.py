"""The pretrained models behind each encoder."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Checkpoint:
    """A model on the Hugging Face hub or in a folder, and how to read it.

    `depths` are the layers to pool, as shares of the model's depth, the last layer first. Middle layers keep the
    syntax and the word forms that the last one drops. `window` counts tokens.
    """

    name: str
    revision: str | None = None
    prefix: str = ""
    depths: tuple[float, ...] = (1.0, 0.75, 0.5)
    window: int = 256


# E5 is the stronger on tone and form, MiniLM on topic. The memory's metric learns which matters in a project.
ENGLISH = (
    Checkpoint("intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52", prefix="query: ", window=512),
    Checkpoint("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", depths=(1.0,)),
)
MULTILINGUAL = (
    Checkpoint(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        window=128,
    ),
)
BUILT_IN = {"english": ENGLISH, "multilingual": MULTILINGUAL}
# Words need a model that sees letter case, in any language. Its upper layers serve only its pretraining.
CASED = Checkpoint(
    "google-bert/bert-base-multilingual-cased", "3f076fdb1ab68d5b2880cb87a0886f315b8146f8", depths=(2 / 3,)
)
# Finds the answer to a question in an English text. It is fetched when a project first asks for that.
READER = Checkpoint(
    "distilbert/distilbert-base-cased-distilled-squad",
    "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
    depths=(1.0,),
    window=384,
)


def checkpoints_of(encoder: str) -> tuple[Checkpoint, ...]:
    """Return an encoder's models. `encoder` is a built-in name, a model on the hub or a folder."""
    return BUILT_IN.get(encoder, (Checkpoint(encoder),))


def word_checkpoints_of(encoder: str) -> tuple[Checkpoint, ...]:
    """Return the models that read single words in their context, each at the last of its depths."""
    return (CASED, BUILT_IN[encoder][0]) if encoder in BUILT_IN else checkpoints_of(encoder)


def encoders_for(setting: str | None) -> tuple[str, ...]:
    """Return the encoders that a recommender with this `encoder` setting may use."""
    return (setting,) if setting else tuple(BUILT_IN)


def checkpoints_for(settings: Iterable[str | None]) -> list[Checkpoint]:
    """Return every model that recommenders with these `encoder` settings may need."""
    names = (name for setting in settings for name in encoders_for(setting))
    return list(dict.fromkeys(one for name in names for one in (*checkpoints_of(name), *word_checkpoints_of(name))))
