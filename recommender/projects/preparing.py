"""Encodes documents before anyone asks for their suggestions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, groupby

from recommender.domain.documents import Entry, Target
from recommender.domain.units import Unit
from recommender.projects.context import Context
from recommender.suggesting.finding import questions_of, units_of

_AT_ONCE = 32
# This much text is prepared at one go. That is days of annotation, and a tenth of the cache of vectors.
MOST_CHARACTERS = 1_000_000


def prepare_later(project: Context, keys: Sequence[str]) -> None:
    """Encode the documents that a batch had no time for, so that the next request for them is answered."""
    for online in map(project.learner, project.targets()):
        parts = (questions_of(project.pool.entries(some)) for some in batched(keys, _AT_ONCE, strict=False))
        project.engine.scheduler.encode_later(online, (one for _, one in map(partial(units_of, online), parts) if one))


def prepare_when_idle(project: Context, target: Target, entries: Iterable[Entry], name: str) -> None:
    """Encode the first of some documents that nobody has opened. Calls with the same `name` replace each other."""

    def groups() -> Iterator[list[Unit]]:
        characters = 0
        for entry in entries:
            if (online := project.engine.learners.current(project.log, target.name)) is None:
                return
            units = units_of(online, questions_of([entry]))[1]
            yield from (list(some) for _, some in groupby(units, lambda unit: unit.group))
            if (characters := characters + entry.document.length) > MOST_CHARACTERS:
                return

    project.engine.scheduler.encode_when_idle(project.log, target.name, groups(), name)


def prepare_pool(project: Context) -> None:
    """Encode the next documents of a connected project, if its platform asks about each only when it is opened."""
    if project.log.takes_unfinished_work:
        keys = [one.key for one in project.pool.states().values() if not (one.labelled or one.audit)]
        keys.sort(key=lambda key: (len(key), key))
        for target in project.targets():
            prepare_when_idle(project, target, (one for key in keys for one in project.pool.entries([key])), "pool")
