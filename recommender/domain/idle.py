"""Lets background work stand still, deep inside a model, whenever the server has something more urgent to do."""

from collections.abc import Callable
from contextvars import ContextVar

# Returns once the server is idle. In a request it returns at once. Call it only while no lock is held.
GIVE_WAY = ContextVar[Callable[[], None]]("give way", default=lambda: None)


def give_way() -> None:
    GIVE_WAY.get()()
