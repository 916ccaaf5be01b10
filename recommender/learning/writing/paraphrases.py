"""Proposes replacements for a word in its context, from several resources and from earlier decisions."""

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from recommender.config import Settings
from recommender.domain.arrays import Floats
from recommender.domain.documents import Span
from recommender.domain.units import Example, Unit
from recommender.learning.writing.descriptions import point_of, words_of
from recommender.learning.writing.resources import language_model, paraphrase_table, wordnet
from recommender.learning.writing.text_learner import Candidate

_OVERUSED, _SHORTEST, _MOST_POINTED_OUT = 3, 5, 5
_MOST_FROM_A_RESOURCE = 60
# Two threads would each load the model, and transformers cannot be imported by two at once.
_LOADING = threading.Lock()


class Paraphraser:
    """A unit's texts are what comes before the word, the word, and what follows."""

    # The paper keeps what two of three resources agree on. The context orders those, and filters the rest.
    prior: ClassVar = {
        "": -3.0,
        "votes": 1.5,
        "fits": 0.5,
        "means the same": 0.5,
        "accepted": 3.0,
        **dict.fromkeys(["synonym", "related", "table", "drawn", "near", "lemma", "phrase", "rare", "same stem"], 0.0),
    }
    record_prior: ClassVar = (0.0, 1.0, 0.0, 0.0)
    least_score, base_prior = 0.0, 0.5

    def __init__(self, settings: Settings) -> None:
        self._settings, self._is_ready = settings, False
        # For each word and each replacement, how often it was given on each unit.
        self._accepted: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def is_ready(self, *, wait: bool) -> bool:
        if wait:
            with _LOADING:
                wordnet(Path(self._settings.wordnet))
                language_model(self._settings.language_model)
        self._is_ready |= wait
        return self._is_ready

    def point(self, unit: Unit) -> Floats:
        return point_of(
            [(f"={unit.texts[1].lower()}", 3), *((word, 0.2) for word in set(words_of(" ".join(unit.texts))))]
        )

    def note(self, example: Example, sign: int) -> None:
        for label in example.labels:
            counts = self._accepted[example.unit.form][label.lower()]
            counts[example.unit.key] += sign
            if not counts[example.unit.key]:
                del counts[example.unit.key]

    def worth(self, text: str, answers: Sequence[str]) -> float:
        return float(text.lower() in (answer.lower() for answer in answers))

    def prepare(self, units: Sequence[Unit]) -> None:
        if self._is_ready:
            language_model(self._settings.language_model).read([unit.texts for unit in units])

    def propose(self, unit: Unit, neighbours: Sequence[Example], offered: Sequence[str]) -> list[Candidate]:
        if not self._is_ready:
            return []
        word, net = unit.form, wordnet(Path(self._settings.wordnet))
        model = language_model(self._settings.language_model)
        alone, beside = (scores.float() for scores in model.read([unit.texts])[0])
        lemmas, related = net.lemmas(word), net.related(word)
        related = dict(sorted(related.items(), key=lambda item: -3 * item[1][0] - item[1][1])[:_MOST_FROM_A_RESOURCE])
        tables = (
            paraphrase_table(path).get(form, {})
            for path in self._settings.paraphrase_tables
            for form in (*lemmas, word)
        )
        table = dict(
            sorted((item for one in tables for item in one.items()), key=lambda item: item[1])[-_MOST_FROM_A_RESOURCE:]
        )
        # Each form that the model draws also speaks for its lemma.
        drawn = {one: form for form in reversed(model.likeliest(beside)) for one in (form, *net.lemmas(form)[:1])}
        elsewhere = ((text, len(keys) - (unit.key in keys)) for text, keys in [*self._accepted.get(word, {}).items()])
        accepted = {text: count for text, count in elsewhere if count}
        texts = [
            text
            for text in dict.fromkeys([*offered, *accepted, *related, *table, *drawn])
            if text not in (word, *lemmas)
        ]
        pieces, candidates = [model.pieces(drawn.get(text, text)) for text in texts], []
        for text, own, near in zip(texts, pieces, model.nearness(word, pieces) if texts else (), strict=True):
            synonym, neighbour = related.get(text, (0, 0))
            features = {
                "votes": (text in related) + (text in table) + (text in drawn) >= 2,
                "fits": (float(alone[own].mean()) + 10) / 5,
                "means the same": (float(beside[own].mean()) + 10) / 5,
                "accepted": math.log1p(accepted.get(text, 0)),
                "synonym": math.log1p(3 * synonym),
                "related": math.log1p(3 * neighbour),
                "table": table.get(text, 0),
                "drawn": text in drawn,
                "near": 4 * near - 2,
                "lemma": text in related or net.lemmas(text)[:1] == [text],
                "phrase": " " in text,
                "rare": len(own) > 1,
                "same stem": text[:4] == word[:4],
            }
            candidates.append(
                Candidate(text.capitalize() if unit.texts[1].istitle() and text not in offered else text, features)
            )
        return candidates

    def point_out(self, text: str) -> list[Span]:
        """Return the words that are overused, from their second use on, and those that do not fit their context."""
        if not self._is_ready:
            return []
        words = {match.span(): match[0].lower() for match in re.finditer(rf"[^\W\d_]{{{_SHORTEST},}}", text)}
        net, counts = wordnet(Path(self._settings.wordnet)), Counter(words.values())
        first = {word: span for span, word in reversed(words.items())}
        most = max(_OVERUSED, len(words) / 50)
        overused = [
            span for span, word in words.items() if counts[word] >= most and span != first[word] and net.lemmas(word)
        ]
        odd = language_model(self._settings.language_model).surprising(text, {s for s in words if text[s[0]].islower()})
        return list(dict.fromkeys([*odd, *overused]))[:_MOST_POINTED_OUT]
