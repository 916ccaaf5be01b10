"""Makes new texts from pieces of old ones. It may change over wherever two texts share two words in a row."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_BEAM, _BRANCHES, _LONGEST = 32, 5, 120
# What expressing one more attribute is worth, in log-probability.
_REWARD = 5.0


class Word(NamedTuple):
    """A word of a template.

    `text` has its leading space. A word that expresses an `attribute` may be used once. A slot has no text yet.
    """

    text: str
    attribute: str = ""
    is_slot: bool = False


_EDGE = Word("")


def splice(texts: Iterable[Sequence[Word | None]]) -> list[tuple[tuple[Word, ...], float]]:
    """Return the likeliest texts that express the most, with their mean log-probability.

    None is a word that must not be used.
    """
    following: defaultdict[tuple[Word | None, Word | None], Counter[Word]] = defaultdict(Counter)
    for text in texts:
        words = [_EDGE, _EDGE, *text, _EDGE]
        for first, second, third in zip(words, words[1:], words[2:], strict=False):
            if first and second and third:
                following[first, second][third] += 1
    steps = {
        context: [(word, math.log(count / (counts.total() + 0.5))) for word, count in counts.most_common()]
        for context, counts in following.items()
    }
    beam: list[tuple[float, tuple[Word, ...], frozenset[str]]] = [(0.0, (_EDGE, _EDGE), frozenset())]
    finished = []
    for _ in range(_LONGEST):
        best: dict[object, tuple[float, tuple[Word, ...], frozenset[str]]] = {}
        for score, path, said in beam:
            free = [step for step in steps.get((path[-2], path[-1]), ()) if step[0].attribute not in said]
            for word, chance in [*free[:_BRANCHES], *(step for step in free[_BRANCHES:] if step[0].attribute)]:
                if word == _EDGE:
                    finished.append((score + chance, path[2:], (score + chance - _REWARD * len(said)) / len(path)))
                elif word.attribute or (path[-1], word) not in zip(path[-12:], path[-11:], strict=False):
                    now = said | {word.attribute} if word.attribute else said
                    state, total = (path[-1], word, now), score + chance + _REWARD * bool(word.attribute)
                    if state not in best or total > best[state][0]:
                        best[state] = total, (*path, word), now
        beam = heapq.nlargest(_BEAM, best.values(), key=lambda one: one[0])
        if not beam or (len(finished) >= _BEAM and beam[0][0] + 2 * _REWARD < max(one[0] for one in finished)):
            break
    return [(path, fluency) for _, path, fluency in heapq.nlargest(_BEAM, finished, key=lambda one: one[0])]
