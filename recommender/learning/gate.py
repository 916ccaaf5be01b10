"""The gate: how far to trust the base on each unit, λ, and the joint prediction (Araida, section 3.2)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, mse_loss

from recommender.domain.arrays import Arrays, Floats, Ints, align, includes, multi_hot, to_scores
from recommender.learning.evidence import Evidence, choose, top_two
from recommender.learning.networks import Weights, descend, forward, new_network, seeded, settle, tensor, tensors
from recommender.learning.votes import tally

# Above this, a matrix of label by label has more numbers than any project has examples.
_MOST_MIXED_LABELS = 200
# Remoteness is the squared distance to the nearest neighbour, as a share of that to the farthest.
_USUAL_COPY_REMOTENESS, _COPY_STEEPNESS = 0.35, 12.0
_ALONE, _USUAL_OFFSET = 0.3, 2.0
# The weights of all the rest and of the strong model, until units that it has not learnt show better ones.
_USUAL_SHARES = (0.35, 0.7)
# Fewer judged units hardly move the balance of the two. From this many on, the strong model must also raise their
# log-likelihood by this much, or it is not asked.
PROOF_UNITS, _PROOF = 100, 3.0


@dataclass(frozen=True)
class GateOutput:
    probabilities: Floats
    base_weights: Floats


class Gate(Protocol):
    def fit(self, evidence: Evidence, answers: Ints) -> Arrays: ...

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        """Carry fitted weights over to another list of labels."""

    def without_label_preferences(self, weights: Arrays) -> Arrays:
        """Return weights that treat all labels alike, and so cannot give away one example's label."""

    def weigh(self, weights: Arrays, evidence: Evidence) -> GateOutput: ...


class PrintedGate:
    """Equation 1: λ·f + (1 − λ)·g, where λ learns by squared error whether the base is right."""

    def fit(self, evidence: Evidence, answers: Ints) -> Arrays:
        inputs = tensor(signed_distances(evidence))
        start = new_network(inputs.shape[1], 32, 1)
        if not len(answers):
            return start
        right, generator = tensor(includes(answers, evidence.base.argmax(1)).astype(np.float32)), seeded()

        def loss(weights: Weights) -> Tensor:
            return mse_loss(forward(weights, inputs, dropout=generator)[:, 0].sigmoid(), right)

        return descend(start, loss, steps=100, rate=0.01)

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        return weights

    def without_label_preferences(self, weights: Arrays) -> Arrays:
        return weights

    def weigh(self, weights: Arrays, evidence: Evidence) -> GateOutput:
        trust = forward(tensors(weights), tensor(signed_distances(evidence))).sigmoid().numpy()
        trust = np.where(evidence.graded[:, None], trust, trust >= 0.5) * evidence.answered[:, None]
        return GateOutput(trust * evidence.base + (1 - trust) * evidence.memory, trust[:, 0])


def signed_distances(evidence: Evidence) -> Floats:
    """Return the paper's input to λ: D ⊙ E − D ⊙ (1 − E)."""
    distances = np.where(np.isfinite(evidence.distances), evidence.distances, 0)
    return np.where(evidence.base_right, distances, -distances)


@dataclass(frozen=True)
class PooledGate:
    """Weighs scores in place of probabilities, and learns from the likelihood of the result, which calibrates it.

    Beside λ it learns how much the labels' names say, and which labels speak for which: a score for "very positive"
    is also evidence for "positive". It also learns how close a neighbour must be for its label to be copied whatever
    the scores say, so that one correction carries over to a rewording, and how much the decisions on the same word in
    other contexts say. Beside a wrapped base, the head's scores count on the memory's side. Each of several bases
    has a λ of its own.

    The strong model's weight is learnt last, so that the rest is as good as ever wherever that model has no opinion.
    """

    several: bool = False
    # The place of the label that most units are expected to have, if there is one.
    usual: int | None = None

    def fit(self, evidence: Evidence, answers: Ints) -> Arrays:
        inputs = self._inputs(evidence)
        _, label_count, name_count = evidence.names.shape
        base_count = evidence.bases.shape[1]
        wrapped = [5.0, 0.7, *[1.5 / base_count**0.5] * base_count]
        start = new_network(inputs["context"].shape[-1], 8, 1) | {
            "scales": np.log(wrapped if evidence.helper.shape[1] else [8.0, 1.0, 1.0]),
            # Where marks are rare, a keyword has long odds to overcome.
            "keywords": np.array([3.0 if self.usual is None else 7.0]),
            "level": np.array([-2.0 * self.several]),
            "alike": np.ones(1),
            "names": np.full(name_count, 3.0),
            "offsets": np.zeros(label_count),
            "near_copy": np.array([_COPY_STEEPNESS * _USUAL_COPY_REMOTENESS]),
        }
        if self.usual is not None:
            start["offsets"][self.usual] = _USUAL_OFFSET
        if label_count <= _MOST_MIXED_LABELS:
            start["mixing"] = np.zeros((label_count, label_count))
        if not len(answers):
            return start
        # Laplace's rule: n successes in a row do not make the next one certain.
        smoothing = 1 / (len(answers) + 2)
        targets = tensor((1 - smoothing) * multi_hot(answers, label_count) + smoothing / label_count)
        stiffness = {
            "": 10.0,
            "scales": 2.0,
            "names": 0.25,
            "keywords": 0.5,
            "level": 0.25,
            "alike": 1.0,
            "offsets": 2.0,
            "near_copy": 1.0,
            "mixing": 5.0 * label_count,
        }

        fitted = settle(start, lambda weights: self._loss(self._pool(weights, inputs)[0], targets), stiffness=stiffness)
        return fitted | self._fit_shares(tensors(fitted), inputs, targets)

    def _fit_shares(self, weights: Weights, inputs: Weights, targets: Tensor) -> Arrays:
        """Return the weights that bring the strong model in, or none if it does not help."""
        if not (judged := inputs["opined"].any(1)).any():
            return {}
        inputs, targets = {name: some[judged] for name, some in inputs.items()}, targets[judged]
        scores = self._scores(weights, inputs)[0]

        def shares(learnt: Weights) -> Weights:
            tilt = learnt["balance"] * tensor(np.array([-1.0, 1.0]))
            return {"shares": tensor(np.log(_USUAL_SHARES)) + learnt["sharpness"] + tilt}

        def loss(extra: Weights) -> Tensor:
            return self._loss(self._probabilities(scores, weights | extra, inputs), targets)

        is_early = len(targets) < PROOF_UNITS
        start: Arrays = {"sharpness": np.zeros(1), "balance": np.zeros(1)}
        stiffness = {"": 4.0, "balance": 30.0 if is_early else 4.0}
        best = shares(tensors(settle(start, lambda learnt: loss(shares(learnt)), stiffness=stiffness)))
        return {"shares": best["shares"].numpy()} if is_early or loss({}) - loss(best) > _PROOF else {}

    def _loss(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        if self.several:
            return binary_cross_entropy(probabilities.clamp(1e-7, 1 - 1e-6), targets, reduction="sum")
        return -(targets * probabilities.clamp(min=1e-12).log()).sum()

    def relabel(self, weights: Arrays, fitted: tuple[str, ...], wanted: tuple[str, ...]) -> Arrays:
        moved = weights | {"offsets": align(weights["offsets"], fitted, wanted)}
        if "mixing" in weights:
            moved["mixing"] = align(align(weights["mixing"], fitted, wanted).T, fitted, wanted).T
        return moved

    def without_label_preferences(self, weights: Arrays) -> Arrays:
        return {name: 0 * array if name in ("offsets", "mixing") else array for name, array in weights.items()}

    def weigh(self, weights: Arrays, evidence: Evidence) -> GateOutput:
        probabilities, trust = self._pool(tensors(weights), self._inputs(evidence))
        return GateOutput(probabilities.numpy(), trust[:, 0].numpy())

    def _inputs(self, evidence: Evidence) -> Weights:
        each, label_count = range(evidence.bases.shape[1]), evidence.base.shape[1]
        helper = {"helper": to_scores(evidence.helper, several=self.several)} if evidence.helper.shape[1] else {}
        memory = evidence.memory if self.several else evidence.memory - evidence.memory.mean(1, keepdims=True)
        likeness = evidence.alike * np.square(evidence.cosines)
        contexts = [
            np.column_stack(
                [
                    evidence.local_mean((2 * evidence.bases_right[:, one] - 1) * np.maximum(evidence.cosines, 0)),
                    evidence.local_mean(evidence.cosines),
                    top_two(evidence.bases[:, one]),
                    top_two(memory),
                ]
            )
            for one in each
        ]
        squared = np.square(np.where(np.isfinite(evidence.distances), evidence.distances, 0))
        return tensors(
            {
                "context": np.stack(contexts, axis=1),
                "bases": np.stack([to_scores(evidence.bases[:, one], several=self.several) for one in each], axis=1),
                "answered": evidence.bases_answered[..., None].astype(np.float32),
                "keywords": evidence.keywords,
                "strong": np.nan_to_num(evidence.strong),
                "opined": np.isfinite(evidence.strong).astype(np.float32),
                **helper,
                "memory": memory,
                "alike": tally(likeness / (likeness.sum(1, keepdims=True) + 0.3), evidence.answers, label_count),
                "names": evidence.names,
                "nearest": multi_hot(evidence.answers[:, 0], label_count),
                "remoteness": (squared[:, :1] + 1e-6) / (squared.max(1, keepdims=True) + 1e-6),
            }
        )

    def _pool(self, weights: Weights, inputs: Weights) -> tuple[Tensor, Tensor]:
        scores, trust = self._scores(weights, inputs)
        return self._probabilities(scores, weights, inputs), trust

    def _scores(self, weights: Weights, inputs: Weights) -> tuple[Tensor, Tensor]:
        """Return the scores without the strong model, and the trust in the most trusted base."""
        trusts, scales = forward(weights, inputs["context"]).sigmoid() * inputs["answered"], weights["scales"].exp()
        trust, is_alone = trusts.amax(1), 1 - inputs["answered"].amax(1)
        own = scales[0] * inputs["memory"] + (scales[1] * inputs["helper"] if "helper" in inputs else 0)
        # Without a base, the rest carries the weight that it has beside one, and not twice that.
        scores = (trusts * scales[2:, None] * inputs["bases"]).sum(1) + (1 - trust - _ALONE * is_alone) * own
        scores = scores + inputs["names"] @ weights["names"] + weights["alike"] * inputs["alike"]
        scores = scores + weights["keywords"] * inputs["keywords"]
        if "mixing" in weights:
            scores = scores + scores @ weights["mixing"]
        return scores + weights["offsets"] + weights["level"], trust

    def _probabilities(self, scores: Tensor, weights: Weights, inputs: Weights) -> Tensor:
        if "shares" in weights:
            shares, opined = weights["shares"].exp(), inputs["opined"] > 0
            both = shares[0] * scores + shares[1] * inputs["strong"]
            if not self.several:
                # The strong model only shares out the probability of the labels that it knows.
                known = scores.masked_fill(~opined, -1e4).logsumexp(1, keepdim=True)
                both = both.masked_fill(~opined, -1e4).log_softmax(1) + known
            scores = both.where(opined, scores)
        copied = (weights["near_copy"] - _COPY_STEEPNESS * inputs["remoteness"]).sigmoid()
        return copied * inputs["nearest"] + (1 - copied) * (scores.sigmoid() if self.several else scores.softmax(1))


def fit_cutoff(probabilities: Floats, answers: Ints) -> float:
    """Return the probability from which a further label is worth suggesting: that with the best F1.

    Ties go to the higher.
    """
    truth = multi_hot(answers, probabilities.shape[1])

    def f1(cutoff: float) -> float:
        chosen = choose(probabilities, cutoff)
        return float(2 * truth[chosen].sum() / max(float(chosen.sum() + truth.sum()), 1))

    # For calibrated probabilities the best cut-off is half the best F1, so never above 0.5 (Lipton et al. 2014).
    return float(max(np.linspace(0.5, 0.1, 17), key=f1))
