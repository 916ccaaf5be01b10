"""The protocol that every learner follows, whether its answers are labels or texts."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from recommender.domain.arrays import Bools, Floats
from recommender.domain.documents import Label, Span
from recommender.domain.progress import Progress
from recommender.domain.units import Example, Gain, Space, Suggestion, Unit
from recommender.learning.decisions import Decisions, age
from recommender.learning.reliability import Reliability
from recommender.learning.snapshot import Snapshot

if TYPE_CHECKING:
    from recommender.learning.strong import Strong

# The values of the gate's weight λ at which only the memory, or only the base, answers.
MEMORY_ALONE, BASE_ALONE = 0.0, 1.0
# Nothing is flagged whose estimated error is under this.
LEAST_FLAGGED_ERROR = 0.05


class Learner(ABC):
    """Learns one target from human decisions. Any thread may call any method, but only one may `fit` at a time."""

    def __init__(self) -> None:
        self._lock, self._decisions = threading.RLock(), Decisions()
        self._position = 0  # The last position in the log that has been learnt.
        self._waiting: dict[str, None] = {}  # The keys of the units that the memory has yet to take, oldest first.

    @property
    @abstractmethod
    def bytes(self) -> int:
        """Roughly how much memory the learner takes."""

    @property
    @abstractmethod
    def fitted(self) -> tuple[int, int]:
        """The log position and the number of decisions that the current fit has seen."""

    @property
    @abstractmethod
    def needs_fit(self) -> bool:
        """Whether enough has changed since the last fit to make another worth its time."""

    @abstractmethod
    def learn(self, entry: str, examples: Sequence[Example], *, position: int) -> list[Example]:
        """Replace an entry's examples, and return those that are new or withdrawn. This encodes nothing."""

    @abstractmethod
    def update_memory(self, *, until: float = math.inf, newest_first: bool = True) -> bool:
        """Add new decisions to the memory until the monotonic clock reads `until`. Return whether all are in.

        A request takes the newest first and background work the oldest, so that the two share a large import.
        """

    @abstractmethod
    def request_fit(self) -> None:
        """Make `needs_fit` true although no decision has changed."""

    @abstractmethod
    def fit(self) -> Snapshot | None:
        """Fit every part from scratch, and use the result. Return it, or None if there is no label to suggest."""

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Use an earlier fit together with the decisions since. A snapshot made under other settings is ignored."""

    @abstractmethod
    def suggest(
        self,
        units: Sequence[Unit],
        documents: Sequence[str] | None = None,
        *,
        impartial: bool = False,
        warming_up: bool = False,
    ) -> list[Suggestion]:
        """Return one suggestion for each unit, or none if nothing is known yet. Call `update_memory` first.

        `documents` names each unit's document, so that a decision on that very place is left out. `impartial` also
        leaves out the gate's preferences among the labels. While `warming_up`, a wrapped base alone answers for the
        units whose form nobody has decided.
        """

    @abstractmethod
    def blends(self, units: Sequence[Unit], weights: Sequence[float]) -> list[list[Suggestion]]:
        """Return the suggestions for each constant weight λ in place of the gate."""

    @abstractmethod
    def weigh[T](self, units: Sequence[Unit], use: Callable[[Floats, Floats], T], *, among: int) -> list[T]:
        """Call `use` with the probabilities and errors of each portion of the units, and return its results.

        This is much quicker than suggesting. `among` is the number of units over all calls. Call `release` after them.
        """

    @abstractmethod
    def flags(self, errors: Floats, *, share: float | None = None, usual: Floats | None = None) -> Bools:
        """Return which errors rank in the top `share` of the `usual` ones. By default, the fit's are usual."""

    @abstractmethod
    def points(self, units: Sequence[Unit]) -> list[Floats]:
        """Return the units' positions in the memory's space, in portions. The list is empty if nothing is known."""

    @abstractmethod
    def nearest(self, units: Sequence[Unit]) -> list[Unit]:
        """Return the decided units that lie nearest to these, nearest first."""

    @abstractmethod
    def precedents(
        self, suggestion: Suggestion, document: str | None = None, span: Span | None = None
    ) -> list[Example]:
        """Return the decisions that a suggestion cites, except those withdrawn since and those on its own place."""

    @property
    def decisions(self) -> int:
        return len(self._decisions)

    @property
    def version(self) -> Hashable:
        """Changes whenever a suggestion might although no decision has. It is None where that cannot be told."""
        return None

    @property
    def several(self) -> bool:
        """Whether a unit may get more than one label."""
        return False

    @property
    def is_far_behind(self) -> bool:
        """Whether a fit would change most suggestions."""
        return False

    @property
    def gain(self) -> Gain | None:
        """What the strong model earns, if there is one."""
        return None

    def needs_improving(self, *, on_request: bool = False) -> bool:
        """Whether a new strong model is worth its time. `on_request`, it is so for far fewer new labels."""
        return False

    def train_strong(self, progress: Progress) -> Strong | None:
        """Return a strong model of what the current fit has learnt. This takes up to minutes, and holds no lock."""
        return None

    def use_strong(self, strong: Strong) -> None:  # noqa: B027
        """Use a strong model from the next fit on."""

    def in_force(self) -> list[Example]:
        """Return the decision that counts on each unit, oldest first."""
        with self._lock:
            examples = list(self._decisions.in_force())
        return sorted(examples, key=age)

    def given(self) -> list[tuple[Example, ...]]:
        """Return all decisions on each unit, even those that are set aside. The one that outranks the rest is last."""
        with self._lock:
            return self._decisions.given()

    @property
    def annotators(self) -> Mapping[str, Reliability]:
        """The reliability of each annotator, as far as the latest fit could judge it."""
        return {}

    def decision_on(self, key: str) -> Example | None:
        with self._lock:
            return next(reversed(self._decisions.on(key)), None)

    def sample(self) -> list[Unit]:
        """Return up to 200 of the decided units."""
        with self._lock:
            return self._decisions.sample(200)

    def labels(self) -> Sequence[Label]:
        """Return the labels on offer. A learner of texts has none."""
        return ()

    def chances(self, examples: Sequence[Example]) -> list[float]:
        """Return the probability of each example's least likely label, as if it had not been learnt."""
        return []

    def space_for(self, units: Sequence[Unit]) -> Space | None:
        """Return the space that will encode these units, or None if they need no encoding."""
        return None

    def encode(self, units: Sequence[Unit]) -> None:  # noqa: B027
        """Put all the vectors that a suggestion for these units needs in the cache."""

    def release(self) -> None:  # noqa: B027
        """Free whatever `weigh` has prepared."""
