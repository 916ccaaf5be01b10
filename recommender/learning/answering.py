"""Turns a model's prediction into suggestions: exact repeats, ranks, flags and the decisions to cite."""

from collections.abc import Sequence

import numpy as np

from recommender.domain.arrays import Bools, Floats, indices_of
from recommender.domain.units import Batch, Example, Suggestion
from recommender.learning.decisions import trust_in_latest
from recommender.learning.evidence import choose
from recommender.learning.model import Model, Prediction, is_name

_RANKED, _LEAST_RANKED = 8, 0.001
_CITED, _CITED_LABELS = 2, 3
# With fewer labels than this, the units of the request itself show better what a usual error is.
_FEWEST_USUAL = 20


def suggest(
    model: Model, batch: Batch, prediction: Prediction, repeats: Sequence[Sequence[Example]]
) -> list[Suggestion]:
    """Return each unit's suggestion. `repeats` holds the earlier decisions on each very unit, oldest first."""
    values = model.labels.values
    evidence, agreement = prediction.evidence, model.agreement
    probabilities, errors = prediction.probabilities, prediction.errors
    counts = choose(probabilities, model.cutoff).sum(1)
    for row, earlier in enumerate(repeats):
        if earlier:
            labels, trust = earlier[-1].labels, trust_in_latest(earlier, agreement)
            columns = indices_of(labels, values)
            probabilities[row] *= 1 - trust
            probabilities[row, columns] += trust
            counts[row], errors[row] = len(labels), 1 - probabilities[row, columns].min()

    ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, : counts.max(initial=0) + _RANKED - 1]
    scores, base_choices = np.take_along_axis(probabilities, ranks, 1).tolist(), choose(evidence.base, model.cutoff)
    suggestions = []
    for row, (best, count, earlier) in enumerate(zip(ranks.tolist(), counts.tolist(), repeats, strict=True)):
        ranked = [(values[a], score) for a, score in zip(best, scores[row], strict=True) if score >= _LEAST_RANKED]
        cited = [(batch.units[row].key, earlier[-1].labels)] if earlier else []
        wanted = set(best[: min(len(ranked), max(count, _CITED_LABELS))])
        suggestions.append(
            Suggestion(
                ranked=tuple(ranked[: count + _RANKED - 1]) or ((values[best[0]], scores[row][0]),),
                chosen=count,
                error=float(errors[row]),
                neighbours=(
                    *cited,
                    *_citations(model, evidence.rows[row].tolist(), evidence.answers[row].tolist(), wanted),
                ),
                base_labels=tuple(values[answer] for answer in base_choices[row].nonzero()[0]),
                base_weight=float(prediction.base_weights[row]),
                familiar=bool(earlier or evidence.alike[row].any()),
                unanswered=not evidence.answered[row],
                sentence="" if earlier else model.deciding_sentence(batch.units[row], values[best[0]]),
                keyword=model.keyword(batch.units[row], values[best[0]]) if evidence.keywords[row, best[0]] else "",
            )
        )
    return suggestions


def blend(prediction: Prediction, weight: float, *, several: bool) -> Prediction:
    """Return the prediction with a constant λ in place of the gate. 1 is the base alone, and 0 the memory."""
    evidence, votes = prediction.evidence, np.clip(prediction.evidence.memory, 1e-4, 1)
    memory = votes if several else votes / votes.sum(1, keepdims=True)
    probabilities = weight * evidence.base + (1 - weight) * memory
    return Prediction(evidence, probabilities, np.full(len(votes), weight), 1 - probabilities.max(1))


def lean_on_base(prediction: Prediction) -> Prediction:
    """Return the prediction with the base alone deciding the units whose form nobody has decided."""
    evidence = prediction.evidence
    alone = evidence.answered & ~evidence.alike.any(1) & ~evidence.keywords.any(1)
    return Prediction(
        evidence,
        np.where(alone[:, None], evidence.base, prediction.probabilities),
        np.where(alone, 1, prediction.base_weights),
        np.where(alone, 1 - evidence.base.max(1), prediction.errors),
    )


def flags(model: Model, errors: Floats, usual: Floats | None, share: float) -> Bools:
    usual = model.snapshot.parts["usual"]["errors"] if usual is None else usual
    return model.eat.flags(errors, errors if len(usual) < min(_FEWEST_USUAL, len(errors)) else usual, share)


def _citations(
    model: Model, rows: Sequence[int], answers: Sequence[Sequence[int]], uncited: set[int]
) -> list[tuple[str, tuple[str, ...]]]:
    """Return the nearest decisions, and the nearest one for each of some labels."""
    cited: list[tuple[str, tuple[str, ...]]] = []
    for row, answer in zip(rows, answers, strict=True):
        if len(cited) < _CITED or not uncited.isdisjoint(answer):
            if max(answer) >= 0 and not is_name(key := model.memory.keys[row]):
                cited.append((key, tuple(model.labels.values[one] for one in answer if one >= 0)))
                uncited.difference_update(answer)
        elif not uncited:
            break
    return cited
