"""Spends budgets of expert labels, and scores the final model on all that the experts leave."""

import random

import numpy as np

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import read
from recommender.config import Settings
from recommender.evaluation.simulation import spend
from recommender.projects.offline import OfflineProject

METHODS = {
    "default": {},
    "random": {"sampling": "random", "bi_weighting": False},
    "entropy": {"sampling": "entropy", "bi_weighting": False},
    "paper": {"preset": "paper"},
    "error": {"sampling": "error", "bi_weighting": False},
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", default=["imdb", "wn18rr", "sst5", "citeulike"])
    parser.add_argument("--methods", nargs="+", default=list(METHODS)[:4], choices=METHODS)
    parser.add_argument("--percents", nargs="+", type=int, default=[10, 30, 50, 70, 90])
    parser.add_argument("--items", type=int, default=5000)
    parser.add_argument("--orders", type=int, default=3)
    options = parser.parse_args()
    print_row("Data", "Method", *(f"{percent}%" for percent in options.percents), "Mean")
    for name in options.names:
        dataset = read(options, name)
        for method in options.methods:
            scores = []
            for order in range(options.orders):
                entries = random.Random(order).sample(dataset.entries[: options.items], options.items)
                settings = Settings.model_validate(METHODS[method])
                with OfflineProject(settings, dataset.target, encoders=cached_encoders(options)) as project:
                    spent = spend(project, entries, [len(entries) * percent // 100 for percent in options.percents])
                scores.append([tally.score for tally in spent.values()])
            print_row(name, method, *map(float, np.mean(scores, 0)), float(np.mean(scores)))


if __name__ == "__main__":
    main()
