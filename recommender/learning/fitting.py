"""One coordinate-wise update (Araida, equation 3): the base, the metric, then the gate and the error estimator on both.

Every fit starts from scratch, so an edited or deleted label leaves no trace.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.domain.arrays import Arrays, Ints, answers_of, multi_hot
from recommender.domain.idle import give_way
from recommender.domain.segmentation import is_long
from recommender.domain.units import NOTHING, Batch, Example, Gain, Labels, Space, Unit
from recommender.learning.correspondence import fit_correspondence
from recommender.learning.evidence import Evidence, choose
from recommender.learning.gate import PROOF_UNITS, fit_cutoff
from recommender.learning.heads.protocol import Fitted
from recommender.learning.improving import can_improve
from recommender.learning.keywords import records_of
from recommender.learning.metric import fit_metric
from recommender.learning.model import Method, Model, parts_of
from recommender.learning.networks import mean_of
from recommender.learning.snapshot import Header, Snapshot, extras_of, method_of
from recommender.learning.strong import Strong

_CENTRED = 2_000
# The probabilities of "nothing" from which an unmarked unit is plain, and one in how many of those is judged still.
_PLAINLY, _PLAIN_KEPT = {"head": 0.999, "wrapped": 0.8}, 20
# A snapshot holds a held-out probability for each label of each unit that the head has learnt.
_MOST_HELD_OUT = 12_000_000
_AT_ONCE = 512
# A task's samples are learnt beside the project's own examples, until there are this many of those.
_SAMPLED_UNTIL = 5_000
# Once people have used its label this often, a sample goes if they make it under this share as likely as another.
_USES_TO_JUDGE, _UPHELD = 3, 0.2


@dataclass(frozen=True)
class Taught:
    """The latest examples, oldest first, with the head that has learnt them. The paper's preset may need no head.

    `phrases` holds the sum and the count of the vectors of each label's example phrases.
    """

    examples: Sequence[Example]
    batch: Batch
    answers: Ints
    fitted: Fitted | None
    phrases: Arrays


def within_capacity(method: Method, labels: Labels, examples: Sequence[Example]) -> Sequence[Example]:
    """Return as many of the latest examples as the head can learn."""
    return examples[-min(method.head.capacity, _MOST_HELD_OUT // len(labels)) :]


def teach_head(method: Method, space: Space, labels: Labels, examples: Sequence[Example] = ()) -> Taught:
    """Fit the head. `examples` holds one decision per unit, oldest first."""
    latest = within_capacity(method, labels, examples)
    samples = method.samples(labels.values) if len(latest) < _SAMPLED_UNTIL else ()
    taught, upheld = _teach(method, space, labels, samples, latest)
    return taught if len(upheld) == len(samples) else _teach(method, space, labels, upheld, latest)[0]


def _teach(
    method: Method, space: Space, labels: Labels, samples: Sequence[Example], latest: Sequence[Example]
) -> tuple[Taught, Sequence[Example]]:
    """Also return the samples that people have not contradicted. Only a team's own, for whole texts, are doubted."""
    units = [example.unit for example in (*samples, *latest)]
    batch, own = Batch(units, space.vectors(units)), slice(len(samples), None)
    answers = answers_of([example.labels for example in (*samples, *latest)], labels.values)
    # Only whole texts are like the names of their labels.
    given = multi_hot(answers[: len(samples) * bool(len(labels.vectors))], len(labels))
    phrases = {"sums": batch.vectors[: len(given)].T @ given, "counts": given.sum(0)} if len(given) else {}
    if method.wrapped and method.settings.follows_paper:
        return Taught(latest, batch[own], answers[own], None, phrases), samples
    fitted = method.head.fit(batch, answers, labels, space.layout)
    uses = multi_hot(answers[own], len(labels)).sum(0) if phrases else None
    upheld = [
        sample
        for sample, label, chances in zip(samples, answers[:, 0], fitted.held_out, strict=False)
        if uses is None or uses[label] < _USES_TO_JUDGE or chances[label] >= _UPHELD * chances.max()
    ]
    return Taught(latest, batch[own], answers[own], Fitted(fitted.state, fitted.held_out[own]), phrases), upheld


def fit_model(
    method: Method,
    space: Space,
    labels: Labels,
    taught: Taught,
    *,
    remembered: Sequence[Example] = (),
    is_typical: Callable[[Example], bool] = bool,
    repeat_agreement: float,
    strong: Strong | None = None,
) -> Model:
    """Return a new model around a head. The memory gets `remembered`, and the gate learns from the typical examples."""
    settings, batch, answers, units = method.settings, taught.batch, taught.answers, taught.batch.units
    keys = tuple(unit.key for unit in units)
    header = Header(method_of(settings), space.name, labels.values, labels.several, 0, len(keys), keys)
    parts: dict[str, Arrays] = {"repeats": {"agreement": np.array([repeat_agreement])}, "held_out": {}}
    parts["phrases"] = taught.phrases
    if taught.fitted:
        parts["head"], parts["held_out"]["head"] = taught.fitted.state, taught.fitted.held_out
    for part, base in parts_of(method.wrapped):
        learnt, parts["held_out"][part] = fit_correspondence(base, base.opinions(units), answers, labels)
        parts[part] = {"counts": learnt.counts}
        header = replace(header, vocabularies=(*header.vocabularies, learnt.vocabulary))
    if method.keywords_for:
        header = replace(header, keywords=records_of(method.keywords_for, taught.examples))
    centre = mean_of(np.concatenate([labels.vectors, batch.vectors[-_CENTRED:]]))
    parts["metric"] = fit_metric(batch.vectors, answers, centre, space.layout, printed=settings.follows_paper)

    model = Model(method, space, labels, Snapshot(header, parts), strong)
    for start in range(0, len(remembered), _AT_ONCE):
        give_way()
        some = remembered[start : start + _AT_ONCE]
        model.remember(some, space.vectors([example.unit for example in some]))

    typical = np.flatnonzero([*map(is_typical, taught.examples)])
    held_out = {part: probabilities[typical] for part, probabilities in parts["held_out"].items()}
    rows = typical[_telling([taught.examples[row] for row in typical.tolist()], held_out, labels, method.head.judged)]
    judged, answers = Batch([units[row] for row in rows], batch.vectors[rows]), answers[rows]
    evidence = _gather(model, judged, held_out=not settings.follows_paper)
    if strong:
        scores = strong.scores(judged.units, labels.values, encode=False)
        # It reads only the ends of a long text, so there it gets no benefit of the doubt.
        is_doubted = np.isfinite(scores).any(1).sum() < PROOF_UNITS and _are_long(judged.units)
        evidence = evidence if is_doubted else replace(evidence, strong=scores)
    gate_weights = model.gate.fit(evidence, answers)
    probabilities = model.gate.weigh(gate_weights, evidence).probabilities
    if labels.several:
        parts["sets"] = {"cutoff": np.array([fit_cutoff(probabilities, answers)])}
    eat_weights = model.eat.fit(evidence, probabilities, answers)
    usual: Arrays = {"errors": model.eat.errors(eat_weights, evidence, probabilities)}
    parts = parts | {"gate": gate_weights, "eat": eat_weights, "usual": usual}
    if strong:
        header = replace(header, strong=strong.header, gain=_gain(model, strong, gate_weights, evidence, answers))
        parts |= strong.parts
    header = replace(
        header,
        remembered=tuple(model.remembered()),
        extras=extras_of(settings),
        can_improve=can_improve(taught.examples),
    )
    model.snapshot = Snapshot(header, parts)
    return model


def _are_long(units: Sequence[Unit]) -> bool:
    return 2 * sum(is_long(unit.context) for unit in units) > len(units)


def _gain(model: Model, strong: Strong, weights: Arrays, evidence: Evidence, answers: Ints) -> Gain:
    judged, truth = np.isfinite(evidence.strong).any(1), multi_hot(answers, len(model.labels)) > 0

    def errors(some: Arrays) -> int:
        wrong = (choose(model.gate.weigh(some, evidence).probabilities, model.cutoff) != truth)[judged]
        return int((wrong if model.labels.several else wrong.any(1)).sum())

    without = errors({name: one for name, one in weights.items() if name != "shares"})
    title, header = strong.encoder.title, strong.header
    return Gain(
        title, header.version, len(header.learnt), int(judged.sum()), without, errors(weights), "shares" in weights
    )


def _telling(examples: Sequence[Example], held_out: Arrays, labels: Labels, most: int) -> Ints:
    """Return the latest rows worth judging. Most words are plainly unmarked, and would crowd out the telling ones."""
    is_plain = np.array([example.labels == (NOTHING,) for example in examples], bool)
    if len(examples) <= most or not is_plain.any():
        return np.arange(len(examples))[-most:]
    for part, probabilities in held_out.items():
        is_plain &= probabilities[:, labels.values.index(NOTHING)] > _PLAINLY[part.partition(" ")[0]]
    is_plain[::_PLAIN_KEPT] = False
    return np.flatnonzero(~is_plain)[-most:]


def _gather(model: Model, batch: Batch, *, held_out: bool) -> Evidence:
    starts = range(0, max(len(batch), 1), _AT_ONCE)
    model.expect(len(batch))
    parts = []
    for start in starts:
        give_way()
        parts.append(model.gather(batch[start : start + _AT_ONCE], held_out=held_out))
    model.expect(0)
    return Evidence.join(parts)
