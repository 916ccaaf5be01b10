"""Records with a list of tokens and a list of their tags, as Hugging Face's data sets hold them."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.tables import namer_for
from recommender.datasets.tagging import Tagged, dataset_of_tagged
from recommender.domain.documents import Span
from recommender.errors import BadInputError
from recommender.files.sheets import heading

_WORDS = ("tokens", "words", "token", "sentence", "text")


def _columns(file: LabelledFile) -> tuple[str, list[str]]:
    """Return the key of the tokens, and those of the lists that are as long in every record."""
    sample = file.first_objects
    lists = [key for key in (sample[0] if sample else ()) if all(_is_flat(one.get(key)) for one in sample)]
    names = [heading(name) for name in file.options.texts] or _WORDS
    found = (key for name in names for key in lists if heading(key) == name)
    words = next((key for key in found if all(isinstance(word, str) for one in sample for word in one[key])), "")
    is_tags = (
        words and key != words and 10 * sum(len(one[key]) == len(one[words]) for one in sample) >= 5 * len(sample)
        for key in lists
    )
    return words, [key for key, fits in zip(lists, is_tags, strict=True) if fits and any(one[key] for one in sample)]


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, str | int) and not isinstance(one, bool) for one in value)


def _read(file: LabelledFile) -> Dataset:
    words, choices = _columns(file)
    named = namer_for(file, tags := choose_target(choices, file.options.label, file.path.name))

    def sentences() -> Iterator[Tagged]:
        for place, one in file.objects():
            if not (_is_flat(one.get(words)) and _is_flat(one.get(tags)) and len(one[words]) == len(one[tags])):
                raise BadInputError(f"{place} does not have one of {tags} for each of its {words}. Correct it.")
            tokens, labels = [*map(str, one[words])], [*map(str, named(one[tags]))]
            if not tokens:
                file.skipped["they have no tokens"] += 1
            elif isinstance(text := one.get("text"), str) and (places := _found_in(text, tokens)):
                yield Tagged(place, text, places, labels)
            else:
                yield Tagged.of(place, tokens, labels, repeat(True))

    return dataset_of_tagged(sentences)


def _found_in(text: str, words: list[str]) -> list[Span]:
    """Return the places of the words, or nothing if the text is not made of them."""
    places, end = [], 0
    for word in words:
        if (start := text.find(word, end)) < 0 or text[end:start].strip():
            return []
        places.append((start, end := start + len(word)))
    return places


FORMATS = (Format("token lists", lambda file: bool(_columns(file)[1]), _read),)
