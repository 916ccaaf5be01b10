"""DART's estimates of a corpus's diversity (section 2.3)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from scipy.stats import entropy

from recommender.learning.writing.descriptions import words_of

_SEGMENT = 50


def corpus_statistics(texts: Sequence[str], types: Iterable[object], all_types: Iterable[object]) -> dict[str, float]:
    """Return the figures by title. `types` are the attribute types of the labelled inputs, and `all_types` of all."""
    lines, covered = [words_of(text) for text in texts], set(types)
    if not (tokens := [word for line in lines for word in line]):
        return {}
    counts, bigrams = Counter(tokens), Counter(pair for line in lines for pair in pairwise(line))
    firsts = Counter(word for line in lines for word in line[:-1])
    segments = [tokens[start : start + _SEGMENT] for start in range(0, len(tokens) - _SEGMENT + 1, _SEGMENT)] or [
        tokens
    ]
    return {
        "Distinct tokens": len(counts),
        "Distinct trigrams": len({tuple(line[at : at + 3]) for line in lines for at in range(len(line) - 2)}),
        "Token entropy in bits": _bits(counts),
        "Conditional bigram entropy in bits": _bits(bigrams) - _bits(firsts),
        "Type–token ratio": len(counts) / len(tokens),
        "Mean segmental type–token ratio": sum(len(set(one)) / len(one) for one in segments) / len(segments),
        "Share of attribute types covered": len(covered) / len(covered.union(all_types)),
    }


def _bits(counts: Counter[str] | Counter[tuple[str, str]]) -> float:
    return float(entropy(list(counts.values()), base=2)) if counts else 0.0
