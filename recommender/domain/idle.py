"""Lets background work stand still, deep inside a model, whenever the server has something more urgent to do."""

from collections.abc import Callable
from contextvars import ContextVar

# Idle-time work waits here until the server is idle, a fit waits briefly, and a request does not wait.
# Hold no lock here that a request needs.
GIVE_WAY = ContextVar[Callable[[], None]]("give way", default=lambda: None)


def give_way() -> None:
    GIVE_WAY.get()()
