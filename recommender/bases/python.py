"""`kind = "python"`: the user's own object or plain function."""

import pkgutil
import runpy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item
from recommender.bases.settings import BaseSettings
from recommender.domain.tables import existing_file
from recommender.errors import BaseError


def _reference(reference: Any, info: ValidationInfo) -> Any:
    if not isinstance(reference, str):
        return reference
    place, _, name = reference.rpartition(":")
    if not (place and name):
        raise ValueError('write "file.py:name" or "package.module:name"')
    return f"{existing_file(Path(place), info)}:{name}" if place.endswith(".py") else reference


# "file.py:name" or "package.module:name". From Python, also the object itself.
Reference = Annotated[Any, AfterValidator(_reference)]


def resolve(reference: Any) -> Any:
    if not isinstance(reference, str):
        return reference
    place, _, name = reference.rpartition(":")
    if not place.endswith(".py"):
        return pkgutil.resolve_name(reference)
    if (found := runpy.run_path(place).get(name)) is None:
        raise BaseError(f"{place} defines no {name}")
    return found


class PythonSettings(BaseSettings):
    object: Reference

    writes = True

    def load(self) -> Base:
        found = resolve(self.object)
        found = found() if isinstance(found, type) else found
        if hasattr(found, "predict"):
            base: Base = found
            return base
        if not callable(found):
            raise BaseError("it is neither a function nor an object with a `predict` method")
        return Function(found)


@dataclass(frozen=True)
class Function:
    """Calls a function with an item's texts, and then its spans, as arguments."""

    function: Callable[..., Any]

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        results = (self.function(*item.texts, *item.spans) for item in items)
        return [None if result is None else list(_guesses(result)) for result in results]


def _guesses(result: Any) -> Iterator[Guess]:
    """Convert a label, probabilities by label, or a list of labels, guesses or (start, end, label[, score])."""
    if isinstance(result, Mapping):
        yield from (Guess(str(label), score) for label, score in result.items())
        return
    for one in result if isinstance(result, Iterable) and not isinstance(result, str) else [result]:
        match one:
            case Guess():
                yield one
            case (start, end, label, *score):
                yield Guess(str(label), score[0] if score else None, (start, end))
            case (label, score):
                yield Guess(str(label), score)
            case _:
                yield Guess(str(one))
