"""Lets slow work show how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Takes what is being done and its size, and gives a function to call with each part that is done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


def quietly(what: str, size: int) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda count: None)
