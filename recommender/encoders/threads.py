"""The threads on which models run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from loky import cpu_count


class Threads:
    """One text is what an annotator waits for, so it has threads of its own and does not queue behind a batch."""

    def __init__(self) -> None:
        self._batches, self._singles = (ThreadPoolExecutor(cpu_count(), "encoder") for _ in range(2))

    def map[Source, Result](self, function: Callable[[Source], Result], sources: Sequence[Source]) -> Iterator[Result]:
        """Start on all sources at once, and return their results in order."""
        return (self._singles if len(sources) == 1 else self._batches).map(function, sources)
