"""The calls that a project makes to its platform, once it is connected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from recommender.domain.documents import Entry, Mark, Reply
from recommender.errors import UnsupportedError


@dataclass
class Survey:
    """What a platform holds now.

    `written` has our machine labels that nobody has edited. Those that are `outdated` must be written again even if
    their labels stay. No label may be added to a document that is `occupied`, and nothing at all may be changed on
    one that is `in_use`.
    """

    written: dict[str, list[Mark]] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)
    occupied: set[str] = field(default_factory=set)
    in_use: set[str] = field(default_factory=set)


class Connection(Protocol):
    """One project on its platform. A `signature` marks labels as the machine's: it is a note, or a user to write as.

    The steps that yield sentences say what they have changed, and yield nothing if all was in order.
    """

    def config_change(self, *, renew: bool) -> str:
        """Return the difference that `set_up` makes to the project's own config, or an empty string."""
        return ""

    def set_up(self, backend_url: str, *, renew: bool) -> Iterator[str]:
        """Make the platform call this server. With `renew`, a flag and a reason that get submitted are replaced."""
        yield from ()

    def add_queue_views(self) -> Iterator[str]:
        """Give people a way to see the expert queue on the platform."""
        yield from ()

    def user_ids(self, names: Sequence[str]) -> list[str]:
        """Return the names under which these users appear as the authors of entries."""
        return list(names)

    def show(self, *, at_once: bool = False) -> int:
        """Update the suggestions and flags that the platform stores, and return how many documents changed.

        Without `at_once`, changes that might disturb an annotator wait until nobody is at work.
        """
        return 0

    def write_flags(self, user: str, flag_name: str) -> Iterator[str]:
        """Store the queue's flags in a feature, as the work of a user who exists for that."""
        raise UnsupportedError("This platform shows the flags by itself.")

    def reconcile(self) -> None:
        """Read the whole project into the log, which makes up for every message that was missed."""

    def sign(self, max_error: float, as_user: str, *, to_write: bool) -> str:
        """Return the signature for machine labels. With `to_write`, first check that they can be written."""

    def survey(self, signature: str) -> Survey:
        """Do what `reconcile` does, and return what the platform holds."""

    def name_of(self, key: str) -> str:
        """Return what the platform's users call a document."""

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]:
        """Return the marks that the platform would hold on a document once these replies were written to it."""

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        """Write machine labels on a document. Return False if a person has taken it meanwhile."""

    def withdraw(self, item: Entry) -> bool:
        """Remove our machine labels from a document. Return False if a person has taken it meanwhile."""
