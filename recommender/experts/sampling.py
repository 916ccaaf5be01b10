"""Which items to ask an expert about: active-learning scores, and their blend with the error (SANT, section 3.2)."""

from collections.abc import Callable

import numpy as np
import scipy

from recommender.config import Sampling
from recommender.domain.arrays import Floats, Ints, entropy, unit_length

_TEMPERATURE, _T0 = 1.5, 0.2
# From this cosine on, one answer settles both items.
_NEAR_DUPLICATE = 0.9
_CANDIDATES_AT_ONCE = 256


def informativeness(sampling: Sampling, probabilities: Floats, errors: Floats) -> Floats:
    """Return how much each unit's label would teach, from 0 to 1. Gradients are those of a last layer."""
    shares = np.maximum(probabilities, 1e-9)
    shares = shares / shares.sum(1, keepdims=True)
    most = np.log(max(shares.shape[1], 2))
    scores: Floats
    match sampling:
        case "entropy":
            scores = entropy(shares) / most
        case "calibrated-entropy":
            scores = entropy(scipy.special.softmax(np.log(shares) / _TEMPERATURE, axis=1)) / most
        case "ent-gn":
            scores = np.linalg.norm(shares * (np.log(shares) + entropy(shares)[:, None]), axis=1) / max(most, 1)
        case "exp-gn":
            distances = np.sqrt(np.maximum(np.square(shares).sum(1, keepdims=True) - 2 * shares + 1, 0))
            scores = (shares * distances).sum(1)
        case "error" | "random" | "dart":
            scores = errors
    return scores


def bi_weighted(informative: Floats, errors: Floats, progress: float) -> Floats:
    """Blend informativeness with the error, as in equation 3. `progress` is the share that is labelled."""
    weighted: Floats = informative ** np.exp(progress - _T0) * errors
    return weighted


def choose_apart(order: Ints, count: int, points_of: Callable[[Ints], Floats], queued: Floats) -> list[int]:
    """Return the first `count` of `order` that are no near-duplicate of an earlier one, or of those `queued` already.

    Where none of some items has a place, their points have no columns.
    """
    chosen: list[int] = []
    taken = [unit_length(queued)]
    for start in range(0, len(order), _CANDIDATES_AT_ONCE):
        if len(chosen) >= count:
            break
        some = order[start : start + _CANDIDATES_AT_ONCE]
        points = unit_length(points_of(some))
        is_free = np.ones(len(some), bool)
        for earlier in (one for one in taken if one.size and points.size):
            is_free &= (points @ earlier.T).max(1) < _NEAR_DUPLICATE
        for row, near in enumerate(points @ points.T >= _NEAR_DUPLICATE):
            if is_free[row]:
                is_free[row + 1 :] &= ~near[row + 1 :]
        chosen += some[is_free].tolist()
        taken.append(points[is_free])
    return chosen[:count]
