"""The pretrained models behind each encoder."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

# What a task's strong model reads. It is empty for a task that has none.
Reads = Literal["", "text", "pair", "word"]


@dataclass(frozen=True)
class Checkpoint:
    """A model on the Hugging Face hub or in a folder, and how to read it.

    `depths` are the layers to pool, as shares of the model's depth, the last layer first. Middle layers keep the
    syntax and the word forms that the last one drops. `window` counts tokens. The top `adapted_layers` take a
    project's adapter, and only the last of them is pooled.
    """

    name: str
    revision: str | None = None
    prefix: str = ""
    depths: tuple[float, ...] = (1.0, 0.75, 0.5)
    window: int = 256
    # The representation names the prepared folder, and a machine that is offline cannot make that again.
    adapted_layers: int = field(default=0, repr=False)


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
# The encoder without a model, which serves while a server fetches the right one.
STAND_IN = ""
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

# The encoders of the strong models, by the built-in encoder and by what the task reads. Only the smallest can be
# fine-tuned on a processor. The others were trained for their kind of task, or know many languages better.
_MULTILINGUAL_E5 = Checkpoint(
    "intfloat/multilingual-e5-base", "d128750597153bb5987e10b1c3493a34e5a4502a", "query: ", (1.0, 5 / 6, 2 / 3), 128
)
STRONG: dict[tuple[str, Reads], Checkpoint] = {
    ("english", "text"): replace(ENGLISH[0], depths=(1.0,), window=128, adapted_layers=6),
    ("english", "pair"): Checkpoint(
        "cross-encoder/nli-MiniLM2-L6-H768", "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d", "", (1.0, 5 / 6, 2 / 3), 192
    ),
    ("english", "word"): Checkpoint("dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc", depths=(5 / 6,)),
    ("multilingual", "text"): _MULTILINGUAL_E5,
    ("multilingual", "pair"): _MULTILINGUAL_E5,
    ("multilingual", "word"): Checkpoint(
        "FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089", depths=(3 / 4,)
    ),
}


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


def strong_checkpoints_for(settings: Iterable[str | None]) -> list[Checkpoint]:
    names = {name for setting in settings for name in encoders_for(setting)}
    return list(dict.fromkeys(one for (name, _), one in STRONG.items() if name in names))
