"""One coordinate-wise update (Araida, equation 3): the base, the metric, then the gate and the error estimator on both.

Every fit starts from scratch, so an edited or deleted label leaves no trace.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from recommender.domain.arrays import Arrays, Ints, answers_of
from recommender.domain.units import NOTHING, Batch, Example, Labels, Space
from recommender.learning.correspondence import fit_correspondence
from recommender.learning.decisions import age
from recommender.learning.evidence import Evidence
from recommender.learning.gate import fit_cutoff
from recommender.learning.metric import fit_metric
from recommender.learning.model import Method, Model
from recommender.learning.networks import mean_of
from recommender.learning.reliability import distrusted_by, judge
from recommender.learning.snapshot import Header, Snapshot, method_of

_CENTRED = 2_000
# The probabilities of "nothing" from which an unmarked unit is plain, and one in how many of those is judged still.
_PLAINLY, _PLAIN_KEPT = {"head": 0.999, "wrapped": 0.8}, 20
# A snapshot holds a held-out probability for each label of each unit that the head has learnt.
_MOST_HELD_OUT = 12_000_000
_AT_ONCE = 512


def fit_on_trusted(
    method: Method,
    space: Space,
    labels: Labels,
    *,
    given: Sequence[Sequence[Example]],
    remembered: Collection[str],
    repeat_agreement: float,
    position: int,
) -> Model:
    """Return a model that has learnt the last trusted decision on each unit. The memory gets the `remembered` keys."""

    def fitted_on(decided: Iterable[Sequence[Example]]) -> Model:
        examples = sorted((some[-1] for some in decided if some), key=age)
        kept = [example for example in examples if example.unit.key in remembered]
        return fit_model(
            method,
            space,
            labels,
            examples=examples,
            remembered=kept,
            repeat_agreement=repeat_agreement,
            position=position,
        )

    model, annotators = fitted_on(given), {}
    if not method.settings.follows_paper:
        trained, held_out = model.snapshot.header.trained, model.snapshot.parts["held_out"]["head"]
        annotators = judge([one for some in given for one in some], trained, held_out, labels.values, method.plain)
    if is_distrusted := distrusted_by(annotators, method.plain):
        offered = set(labels.values)
        model = fitted_on([e for e in some if offered.issuperset(e.labels) and not is_distrusted(e)] for some in given)
    header = replace(model.snapshot.header, decisions=len(given), annotators=annotators)
    model.snapshot = Snapshot(header, model.snapshot.parts)
    return model


def fit_model(
    method: Method,
    space: Space,
    labels: Labels,
    *,
    examples: Sequence[Example] = (),
    remembered: Sequence[Example] = (),
    repeat_agreement: float,
    position: int = 0,
) -> Model:
    """Return a new model. `examples` holds one decision per unit, oldest first, and the memory gets `remembered`."""
    settings, latest = method.settings, examples[-min(method.head.capacity, _MOST_HELD_OUT // len(labels)) :]
    units = [example.unit for example in latest]
    batch = Batch(units, space.vectors(units))
    answers = answers_of([example.labels for example in latest], labels.values)

    header = Header(
        method_of(settings),
        space.name,
        labels.values,
        labels.several,
        position,
        len(examples),
        tuple(unit.key for unit in units),
    )
    parts: dict[str, Arrays] = {"repeats": {"agreement": np.array([repeat_agreement])}, "held_out": {}}
    if not (method.wrapped and settings.follows_paper):
        fitted = method.head.fit(batch, answers, labels, space.layout)
        parts["head"], parts["held_out"]["head"] = fitted.state, fitted.held_out
    if wrapped := method.wrapped:
        learnt, parts["held_out"]["wrapped"] = fit_correspondence(wrapped, wrapped.opinions(units), answers, labels)
        parts["wrapped"], header = {"counts": learnt.counts}, replace(header, vocabulary=learnt.vocabulary)
    centre = mean_of(np.concatenate([labels.vectors, batch.vectors[-_CENTRED:]]))
    parts["metric"] = fit_metric(batch.vectors, answers, centre, space.layout, printed=settings.follows_paper)

    model = Model(method, space, labels, Snapshot(header, parts))
    for start in range(0, len(remembered), _AT_ONCE):
        some = remembered[start : start + _AT_ONCE]
        model.remember(some, space.vectors([example.unit for example in some]))

    rows = _telling(latest, parts["held_out"], labels, method.head.judged)
    judged, answers = Batch([units[row] for row in rows], batch.vectors[rows]), answers[rows]
    evidence = _gather(model, judged, held_out=not settings.follows_paper)
    gate_weights = model.gate.fit(evidence, answers)
    probabilities = model.gate.weigh(gate_weights, evidence).probabilities
    if labels.several:
        parts["sets"] = {"cutoff": np.array([fit_cutoff(probabilities, answers)])}
    eat_weights = model.eat.fit(evidence, probabilities, answers)
    usual: Arrays = {"errors": model.eat.errors(eat_weights, evidence, probabilities)}
    parts = parts | {"gate": gate_weights, "eat": eat_weights, "usual": usual}
    model.snapshot = Snapshot(replace(header, remembered=tuple(model.remembered())), parts)
    return model


def _telling(examples: Sequence[Example], held_out: Arrays, labels: Labels, most: int) -> Ints:
    """Return the latest rows worth judging. Most words are plainly unmarked, and would crowd out the telling ones."""
    is_plain = np.array([example.labels == (NOTHING,) for example in examples], bool)
    if len(examples) <= most or not is_plain.any():
        return np.arange(len(examples))[-most:]
    for part, probabilities in held_out.items():
        is_plain &= probabilities[:, labels.values.index(NOTHING)] > _PLAINLY[part]
    is_plain[::_PLAIN_KEPT] = False
    return np.flatnonzero(~is_plain)[-most:]


def _gather(model: Model, batch: Batch, *, held_out: bool) -> Evidence:
    starts = range(0, max(len(batch), 1), _AT_ONCE)
    model.expect(len(batch))
    parts = [model.gather(batch[start : start + _AT_ONCE], held_out=held_out) for start in starts]
    model.expect(0)
    return Evidence.join(parts)
