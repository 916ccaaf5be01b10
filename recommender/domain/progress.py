"""Lets slow work show how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

# Called with the number of items that have just been done.
Advance = Callable[[int], object]
# Called with the name of a step and its number of items, or 0 if that is unknown.
Progress = Callable[[str, int], AbstractContextManager[Advance]]


def quietly(what: str, size: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)


@contextmanager
def progress_bar(what: str, size: int) -> Iterator[Advance]:
    """Show a progress bar, but only on a terminal or in a notebook. A size of 0 means that it is unknown."""
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bars:
        task = bars.add_task(what, total=size or None)
        yield lambda count: bars.advance(task, count)
