"""Finishes many simulated projects, and counts how often the true error of the machine's labels exceeds the bound.

Each model learns from the hardest items of its own pool, as an expert queue would have it. The audit is drawn afresh
for each project among the items that the queue did not take, since the queue is blind to it.
"""

import math
import random

import numpy as np

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import read
from recommender.config import Settings
from recommender.evaluation.scoring import answers_of_marks
from recommender.evaluation.simulation import question_of, spend
from recommender.service.finding import find
from recommender.service.offline import Offline
from recommender.service.ranking import rank
from recommender.triage.bound import Audit


def remainder(dataset, options, seed):
    """The risks and true errors of what is left after the experts."""
    entries, target = random.Random(seed).sample(dataset.entries[:5000], 4000), dataset.target
    with Offline(Settings(), target, encoders=cached_encoders(options)) as project:
        spend(project, entries, [options.budget], scored=False)
        taken = {change.key for change in project.log.changes()}
        left = [entry for entry in entries if entry.key not in taken]
        questions = [question_of(entry, target) for entry in left]
        outcomes = find(project.engine, project.follower, questions, math.inf)
        errors = [
            one.answers != answers_of_marks(entry.marks, target) for one, entry in zip(outcomes, left, strict=True)
        ]
        return rank([project.follower], questions, 1).risks, np.array(errors, float)


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "names", nargs="*", default=["imdb:0.05", "freebase:0.05", "wn18rr:0.2", "sst5:0.45"], help="NAME:BOUND"
    )
    parser.add_argument("--models", type=int, default=5)
    parser.add_argument("--audits", type=int, default=40, help="projects for each model")
    parser.add_argument("--budget", type=int, default=600)
    options, draw = parser.parse_args(), np.random.default_rng(0)
    print_row("Data", "Bound", "Projects", "Over the bound", "Machine-labelled % of the open", "Their true error %")
    for name, bound in (one.split(":") for one in options.names):
        dataset, shares, rates = read(options, name), [], []
        for risks, errors in (remainder(dataset, options, seed) for seed in range(options.models)):
            for audited in draw.random((options.audits, len(risks))) < 0.1:
                safe = Audit(risks[~audited], risks[audited], errors[audited], 0.1).largest(float(bound))
                chosen = errors[~audited][np.argsort(risks[~audited], kind="stable")[:safe]]
                shares.append(safe / (~audited).sum())
                rates.append(chosen.sum() / max(safe, 1))
        exceeded = sum(rate > float(bound) for rate in rates)
        print_row(
            name,
            bound,
            len(rates),
            exceeded,
            100 * float(np.mean(shares)),
            100 * float(np.average(rates, weights=np.add(shares, 1e-9))),
        )


if __name__ == "__main__":
    main()
