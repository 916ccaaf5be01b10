"""Turns a model's prediction into suggestions: exact repeats, ranks, flags and the decisions to cite."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recommender.araida.model import Model, is_name
from recommender.arrays import Ints
from recommender.units import Batch, Example, Suggestion

_RANKED = 3
_CITED = 2
# With fewer labels than this, the units of the request itself show better what a usual error is.
_FEWEST_USUAL = 20


def suggest(model: Model, batch: Batch, repeats: Sequence[Sequence[Example]], *, impartial: bool) -> list[Suggestion]:
    """Unflagged suggestions. `repeats` holds, for each unit, the earlier decisions on that very unit, oldest first."""
    prediction, values = model.predict(batch, impartial=impartial), model.labels.values
    evidence, agreement = prediction.evidence, float(model.snapshot.parts["repeats"]["agreement"][0])
    suggestions = []
    for row, earlier in enumerate(repeats):
        probabilities, error, cited = prediction.probabilities[row], float(prediction.errors[row]), []
        if earlier:
            # Distance zero has no finite weight, so a repeat has its own rule: the latest decision wins, with less
            # confidence where people disagreed.
            label = earlier[-1].label
            trust = max(0.51, agreement * sum(example.label == label for example in earlier) / len(earlier))
            probabilities = (1 - trust) * probabilities
            probabilities[values.index(label)] += trust
            error, cited = 1 - float(probabilities.max()), [(batch.units[row].key, label)]
        best = np.argsort(-probabilities, kind="stable")[:_RANKED]
        found = np.isfinite(evidence.distances[row])
        cited += _citations(model, evidence.rows[row][found], evidence.answers[row][found], best)
        suggestions.append(
            Suggestion(
                ranked=tuple((values[answer], float(probabilities[answer])) for answer in best),
                error=error,
                flagged=False,
                neighbours=tuple(cited),
                base_label=values[evidence.base[row].argmax()],
                base_weight=float(prediction.base_weights[row]),
            )
        )
    return suggestions


def flag(model: Model, suggestions: Sequence[Suggestion], share: float) -> list[Suggestion]:
    errors, usual = np.array([suggestion.error for suggestion in suggestions]), model.snapshot.parts["usual"]["errors"]
    flags = model.eat.flags(errors, errors if len(usual) < min(_FEWEST_USUAL, len(errors)) else usual, share)
    return [replace(one, flagged=True) if flagged else one for one, flagged in zip(suggestions, flags, strict=True)]


def _citations(model: Model, rows: Ints, answers: Ints, best: Ints) -> list[tuple[str, str]]:
    """The nearest decisions, and the nearest one for each ranked label."""
    cited: list[tuple[str, str]] = []
    uncited = set(best.tolist())
    for row, answer in zip(rows.tolist(), answers.tolist(), strict=True):
        if (len(cited) < _CITED or answer in uncited) and not is_name(key := model.memory.keys[row]):
            cited.append((key, model.labels.values[answer]))
            uncited.discard(answer)
    return cited
