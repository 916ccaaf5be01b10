"""How many errors a set of machine labels can hold, given those found in a random audit.

Go through the items from the safest on. Each error falls into the audit with a known chance and otherwise stays in the
set, whatever made people label other items. A bet that multiplies by `up` at an error in the set and by `down` at one
in the audit is fair, so by Ville's inequality it reaches 20 with a chance of 5% at most, over all sizes of the set at
once. This is Learn-then-Test (Angelopoulos et al. 2021), with that inequality to control the family of tests.

People try again after more labels, and stop when they like the result. So the 5% is shared among all of a project's
attempts: the k-th model that is tested gets 1 / (k (k + 1)) of it, and these parts add up to one.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from recommender.domain.arrays import Floats

USUAL_BOUNDS = 0.01, 0.02, 0.05, 0.1, 0.2
_RISK = 0.05
# The stake is split over these values of `down`: the low ones suit a few errors, and the high ones many.
_DOWNS = np.array([0.1, 0.4, 0.6, 0.8])


def risk_of(attempt: int) -> float:
    """Return the chance that the bound of a project's first, second… attempt may fail."""
    return _RISK / (attempt * (attempt + 1))


@lru_cache(maxsize=4096)
def most_errors(found: float, audit_share: float, risk: float = _RISK) -> float:
    """Return the bound on a set's errors, where the audit has `found` among the items at least as safe.

    It also holds where an item's error is a share, such as that of a document's sentences.
    """
    if not audit_share:
        return math.inf
    ups = np.log((1 - audit_share * _DOWNS) / (1 - audit_share))
    goal = math.log(len(_DOWNS) / risk)
    reach = float(((goal - found * np.log(_DOWNS)) / ups).min())

    def excess(errors: float) -> float:
        return float(scipy.special.logsumexp(errors * ups + found * np.log(_DOWNS))) - goal

    return float(scipy.optimize.brentq(excess, 0, reach + 1))


@dataclass(frozen=True)
class Audit:
    """The outcome of an audit.

    `risks` orders the open items, safest first when sorted. The audited ones have risks too, and their errors. `share`
    is each item's chance of being audited, and `risk` the chance that a bound may fail.
    """

    risks: Floats
    audited_risks: Floats
    audited_errors: Floats
    share: float
    risk: float = _RISK

    def bounds(self, *, scale: float = 1) -> Floats:
        """Return the bound on the error rate of the safest 1, 2, 3… open items.

        With a `scale`, what to expect of an audit that many times as large.
        """
        order = np.argsort(self.audited_risks)
        found = np.r_[0, np.cumsum(self.audited_errors[order])] * scale
        distinct, where = np.unique(
            found[np.searchsorted(self.audited_risks[order], np.sort(self.risks), "right")], return_inverse=True
        )
        share = min(self.share * scale, 0.99)
        errors = np.array([most_errors(float(count), share, self.risk) for count in distinct])
        return np.asarray(np.minimum(errors[where] / np.arange(1, len(self.risks) + 1), 1))

    def largest(self, max_error: float, *, scale: float = 1) -> int:
        """Return how many of the safest open items may be machine-labelled."""
        return int(np.flatnonzero(np.r_[True, self.bounds(scale=scale) <= max_error])[-1])

    def largest_by_bound(self) -> tuple[tuple[float, int], ...]:
        return tuple((bound, self.largest(bound)) for bound in USUAL_BOUNDS)

    def advice(self, max_error: float) -> tuple[int, int, float]:
        """Return how many more audits would pay, how many items they would free, and their share. Or return zeros."""
        now, best = self.largest(max_error), (0, 0, 0.0)
        for scale in (1.5, 2, 3, 5, 10):
            more = round(len(self.risks) * self.share * (scale - 1) / (1 - self.share))
            # The items that go to the audit leave the set.
            freed = round(self.largest(max_error, scale=scale) * (1 - more / max(len(self.risks), 1))) - now
            if self.share * scale <= 0.5 and freed > best[1]:
                best = more, freed, self.share * scale
        return best
