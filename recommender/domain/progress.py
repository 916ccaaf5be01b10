"""Lets slow work show how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Called with the number of items that have just been done.
Advance = Callable[[int], object]
# Called with the name of a step and its number of items, or 0 if that is unknown.
Progress = Callable[[str, int], AbstractContextManager[Advance]]


def quietly(what: str, size: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)
