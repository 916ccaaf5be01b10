"""Finds the annotators who often give a label without looking at the item.

A label that was given with care says something about its item: the model's held-out probability for it, and the other
annotators' labels on the same item, are higher than usual. A careless label says nothing. So someone who searches for
the items of one label is not suspected for giving it so often.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import scipy

from recommender.domain.arrays import Bools, Floats, Ints
from recommender.domain.units import Example

# Returns the target's label for one of the learner's, or None where that means that nothing is marked.
Plain = Callable[[str], str | None]

# The shares of careless labels that anyone may have, and those that make a suspect.
_TOLERATED, _CARELESS = np.array([0, 0.1, 0.2]), np.arange(0.35, 1, 0.1)
# The odds for carelessness from which labels are set aside. Labels that are merely lopsided, and tell no more about
# their items than guesses would, are enough for that. To name a suspect, the items must bear it out, or be many.
_DOUBTING_ODDS, _BEARING_OUT_ODDS, _MANY = 400, 20, 30
# A label is set aside if this share of the annotator's uses of it is careless.
_DISTRUSTED = 0.4
_MIXTURES = np.linspace(0, 0.9, 10)


@dataclass(frozen=True)
class Reliability:
    """What is known of one annotator.

    `careless` is the estimated share of their decisions that are made without looking, and `guesses` has the chance of
    each label being given in that way. The decisions with `distrusted` labels are not learnt.
    """

    careless: float
    guesses: dict[str, float]
    is_suspect: bool
    distrusted: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Observations:
    """One row per decision. `chances` is the held-out probability of its label, and `items` numbers the units."""

    authors: Ints
    items: Ints
    labels: Ints
    chances: Floats


def judge(
    given: Sequence[Example], rows: Mapping[str, int], chances: Floats, names: Sequence[str], plain: Plain
) -> dict[str, Reliability]:
    """Return each author's reliability. `chances` has each unit's held-out chance of each of the target's labels."""
    authors = sorted({example.author for example in given})
    if len(authors) < 2 or len(names) < 2:
        return {}
    # Where units are tokens, this asks which label a marked one has, and not whether it is marked.
    probabilities = chances / np.maximum(chances.sum(1, keepdims=True), 1e-12)
    seen = _observe(given, authors, rows, probabilities, names, plain)
    if len(np.unique(seen.authors)) < 2:
        return {}
    usual = np.maximum(probabilities[np.unique(seen.items)].mean(0, dtype=float), 1e-6)
    own = {authors[number]: seen.authors == number for number in np.unique(seen.authors)}

    # The model may be too sure of itself, and that is nobody's fault.
    excess = median_low(_best_mixture(seen.chances[rows], usual[seen.labels[rows]]) for rows in own.values())
    chances = (1 - excess) * seen.chances + excess * usual[seen.labels]

    def judged(chances: Floats) -> dict[str, Reliability]:
        return {name: _judge_one(seen.labels[rows], chances[rows], usual, names) for name, rows in own.items() if name}

    found = judged(chances)
    trust = np.array([_trust(found.get(authors[a]), names[y]) for a, y in zip(seen.authors, seen.labels, strict=True)])
    votes, has_votes = _votes_of_others(seen, trust)
    if has_votes.any():
        share = _best_mixture(chances[has_votes], votes[has_votes])
        found = judged(np.where(has_votes, (1 - share) * chances + share * votes, chances))
    return found


def _observe(
    given: Sequence[Example],
    authors: Sequence[str],
    rows: Mapping[str, int],
    probabilities: Floats,
    names: Sequence[str],
    plain: Plain,
) -> _Observations:
    columns, numbers = ({name: index for index, name in enumerate(some)} for some in (names, authors))
    found: dict[tuple[str, str, int], tuple[int, int, int]] = {}
    for example in given:
        labels = [columns[name] for name in map(plain, example.labels) if name in columns]
        if labels and (row := rows.get(example.unit.key)) is not None:
            # The labels of one set, and the tokens of one span, are not so many separate decisions.
            label = labels[row % len(labels)]
            found.setdefault((example.author, example.unit.group, label), (numbers[example.author], row, label))
    by, items, labels_given = np.array([*found.values()], int).reshape(-1, 3).T
    return _Observations(by, items, labels_given, probabilities[items, labels_given].astype(float))


def _judge_one(labels: Ints, chances: Floats, usual: Floats, names: Sequence[str]) -> Reliability:
    """Compare explanations of one annotator's labels. Each has a share of careless ones, and a way to choose those."""
    favourite = np.eye(1, len(usual), int(np.argmax(np.bincount(labels, minlength=len(usual)) / len(labels) - usual)))
    ways = np.stack([favourite[0], np.full(len(usual), 1 / len(usual)), usual])

    def likelihoods(shares: Floats, guesses: Floats, careful: Floats) -> Floats:
        mixed = (1 - shares)[:, None, None] * careful + shares[:, None, None] * guesses[:, labels]
        logs: Floats = np.log(np.maximum(mixed, 1e-9)).sum(2) - math.log(len(shares) * len(guesses))
        return logs

    fits = likelihoods(_CARELESS, ways, chances)
    lopsidedness = scipy.special.logsumexp(likelihoods(_CARELESS, ways, usual[labels])) - np.log(usual[labels]).sum()
    odds = scipy.special.logsumexp(fits) - scipy.special.logsumexp(likelihoods(_TOLERATED, ways[2:], chances))
    is_doubted = odds > max(math.log(_DOUBTING_ODDS), lopsidedness - 1)
    is_borne_out = odds - lopsidedness > (0 if len(labels) >= _MANY else math.log(_BEARING_OUT_ODDS))

    shares = _CARELESS if is_doubted else _MIXTURES[:4]
    fits = likelihoods(shares, ways, chances)
    guesses = np.einsum("sw,s,wl->l", np.exp(fits - scipy.special.logsumexp(fits)), shares, ways)
    careless = guesses / (guesses + (1 - guesses.sum()) * usual)
    distrusted = tuple(name for name, share in zip(names, careless, strict=True) if is_doubted and share >= _DISTRUSTED)
    by_name = dict(zip(names, guesses.round(5).tolist(), strict=True))
    return Reliability(round(float(guesses.sum()), 3), by_name, bool(is_doubted and is_borne_out), distrusted)


def _best_mixture(first: Floats, second: Floats) -> float:
    """Return the share of the second chances in the mixture that explains the labels best."""
    mixed = (1 - _MIXTURES[:, None]) * first + _MIXTURES[:, None] * second
    return float(_MIXTURES[np.log(np.maximum(mixed, 1e-9)).sum(1).argmax()])


def _trust(reliability: Reliability | None, label: str) -> bool:
    return reliability is None or label not in reliability.distrusted


def _votes_of_others(seen: _Observations, trust: Bools) -> tuple[Floats, Bools]:
    """Return the share of the other authors' trusted labels on its item that equal each label, and if there are any."""
    by_item: defaultdict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(trust).tolist():
        by_item[seen.items[row]].append(row)
    others = [
        [seen.labels[one] == label for one in by_item[item] if seen.authors[one] != author]
        for author, item, label in zip(seen.authors, seen.items, seen.labels, strict=True)
    ]
    return np.array([sum(some) / max(len(some), 1) for some in others]), np.array([bool(some) for some in others])
