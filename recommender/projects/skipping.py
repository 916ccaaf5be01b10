"""Passes over the documents of a batch that cannot be read, and keeps their names for the project's status."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from recommender.errors import BadInputError, LimitError, RecommenderError, RemoteError
from recommender.store.log import Log
from recommender.store.notes import SKIPPED

_MOST_KEPT = 1000
# Statuses with which a platform answers a call about one document. Any other failure concerns the whole project.
_ABOUT_ONE = (400, 404, 409, 422, 500)


class Skipped:
    """Collects the documents that cannot be used.

    `errors` holds, by its name, why each document was passed over. Those `handled` are no longer a problem.
    """

    def __init__(self, log: Log, *, handled: Iterable[str] = ()) -> None:
        self._log, self._handled = log, set(handled)
        self.errors: dict[str, RecommenderError] = {}

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        try:
            yield
            self._handled.add(name)
        except (BadInputError, LimitError, RemoteError) as error:
            if isinstance(error, RemoteError) and error.status not in _ABOUT_ONE:
                raise
            # Its traceback would keep the document in memory.
            self.errors[name] = type(error)(str(error))

    def save(self, *, is_complete: bool = False, only_errors: bool = False) -> None:
        """Store the skipped documents.

        If the pass `is_complete`, drop all earlier ones; with `only_errors`, drop none.
        """
        noted = SKIPPED.load(self._log)
        before = noted.value if noted else {}
        kept = (
            {}
            if is_complete
            else {name: why for name, why in before.items() if only_errors or name not in self._handled}
        )
        after = dict(islice((kept | {name: str(error) for name, error in self.errors.items()}).items(), _MOST_KEPT))
        if after != before:
            SKIPPED.save(self._log, after)

    def raise_if_all(self) -> None:
        """Raise the first error if no document at all could be read."""
        if self.errors and not self._handled:
            raise next(iter(self.errors.values()))
