"""Chooses between the English and the multilingual encoder."""

from collections.abc import Sequence
from functools import cache, lru_cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

# A name or a single word often looks a little more like some other language than like English.
_CLEAR_LEAD = 10
_FOREIGN_SHARE = 0.25
_OPENING = 400


def encoder_for(texts: Sequence[str]) -> str:
    foreign = sum(_is_foreign(text[:_OPENING]) for text in texts)
    return "multilingual" if foreign > _FOREIGN_SHARE * len(texts) else "english"


@lru_cache(maxsize=4096)
def _is_foreign(text: str) -> bool:
    scores = dict(identifier().rank(text))
    return bool(max(scores.values()) - scores["en"] > _CLEAR_LEAD)


@cache
def identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)
