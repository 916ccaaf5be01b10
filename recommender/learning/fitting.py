"""One coordinate-wise update (Araida, equation 3): the base, the metric, then the gate and the error estimator on both.

Every fit starts from scratch, so an edited or deleted label leaves no trace.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.domain.arrays import Arrays, Ints, answers_of
from recommender.domain.units import NOTHING, Batch, Example, Labels, Space
from recommender.learning.correspondence import fit_correspondence
from recommender.learning.evidence import Evidence
from recommender.learning.gate import fit_cutoff
from recommender.learning.heads.protocol import Fitted
from recommender.learning.metric import fit_metric
from recommender.learning.model import Method, Model
from recommender.learning.networks import mean_of
from recommender.learning.snapshot import Header, Snapshot, method_of

_CENTRED = 2_000
# The probabilities of "nothing" from which an unmarked unit is plain, and one in how many of those is judged still.
_PLAINLY, _PLAIN_KEPT = {"head": 0.999, "wrapped": 0.8}, 20
# A snapshot holds a held-out probability for each label of each unit that the head has learnt.
_MOST_HELD_OUT = 12_000_000
_AT_ONCE = 512
# A task's samples are learnt beside the project's own examples, until there are this many of those.
_SAMPLED_UNTIL = 5_000


@dataclass(frozen=True)
class Taught:
    """The latest examples, oldest first, with the head that has learnt them. The paper's preset may need no head."""

    examples: Sequence[Example]
    batch: Batch
    answers: Ints
    fitted: Fitted | None


def within_capacity(method: Method, labels: Labels, examples: Sequence[Example]) -> Sequence[Example]:
    """Return as many of the latest examples as the head can learn."""
    return examples[-min(method.head.capacity, _MOST_HELD_OUT // len(labels)) :]


def teach_head(method: Method, space: Space, labels: Labels, examples: Sequence[Example] = ()) -> Taught:
    """Fit the head. `examples` holds one decision per unit, oldest first."""
    latest = within_capacity(method, labels, examples)
    samples = method.samples(labels.values) if len(latest) < _SAMPLED_UNTIL else ()
    units = [example.unit for example in (*samples, *latest)]
    batch, own = Batch(units, space.vectors(units)), slice(len(samples), None)
    answers = answers_of([example.labels for example in (*samples, *latest)], labels.values)
    if method.wrapped and method.settings.follows_paper:
        return Taught(latest, batch, answers, None)
    fitted = method.head.fit(batch, answers, labels, space.layout)
    return Taught(latest, batch[own], answers[own], Fitted(fitted.state, fitted.held_out[own]))


def fit_model(
    method: Method,
    space: Space,
    labels: Labels,
    taught: Taught,
    *,
    remembered: Sequence[Example] = (),
    is_typical: Callable[[Example], bool] = bool,
    repeat_agreement: float,
) -> Model:
    """Return a new model around a head. The memory gets `remembered`, and the gate learns from the typical examples."""
    settings, batch, answers, units = method.settings, taught.batch, taught.answers, taught.batch.units
    keys = tuple(unit.key for unit in units)
    header = Header(method_of(settings), space.name, labels.values, labels.several, 0, len(keys), keys)
    parts: dict[str, Arrays] = {"repeats": {"agreement": np.array([repeat_agreement])}, "held_out": {}}
    if taught.fitted:
        parts["head"], parts["held_out"]["head"] = taught.fitted.state, taught.fitted.held_out
    if wrapped := method.wrapped:
        learnt, parts["held_out"]["wrapped"] = fit_correspondence(wrapped, wrapped.opinions(units), answers, labels)
        parts["wrapped"], header = {"counts": learnt.counts}, replace(header, vocabulary=learnt.vocabulary)
    centre = mean_of(np.concatenate([labels.vectors, batch.vectors[-_CENTRED:]]))
    parts["metric"] = fit_metric(batch.vectors, answers, centre, space.layout, printed=settings.follows_paper)

    model = Model(method, space, labels, Snapshot(header, parts))
    for start in range(0, len(remembered), _AT_ONCE):
        some = remembered[start : start + _AT_ONCE]
        model.remember(some, space.vectors([example.unit for example in some]))

    typical = np.flatnonzero([*map(is_typical, taught.examples)])
    held_out = {part: probabilities[typical] for part, probabilities in parts["held_out"].items()}
    rows = typical[_telling([taught.examples[row] for row in typical.tolist()], held_out, labels, method.head.judged)]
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
