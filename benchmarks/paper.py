"""The Araida paper's Tables 2 and 3 for our bases, and its sweeps of k, the datastore's size and eviction."""

import numpy as np

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import read
from recommender.config import Settings
from recommender.evaluation.simulation import WEIGHTS, replay
from recommender.learning.learner import BASE_ALONE, MEMORY_ALONE
from recommender.projects.offline import OfflineProject
from recommender.tasks.scoring import total

BASES = {"built in": {}, "TF-IDF": {"base": {"kind": "sklearn"}}}
SWEEPS = {"neighbours": (5, 20, 50), "memory_size": (100, 500, 2000), "eviction": ("class-fifo", "fifo")}


def run(dataset, options, weights=(), **settings):
    with OfflineProject(
        Settings.model_validate(settings), dataset.target, encoders=cached_encoders(options)
    ) as project:
        return replay(
            project, dataset.entries[: options.items], size=options.round, active=options.active, weights=weights
        )


def cumulative(tallies):
    """The machine cumulative accuracy after each thousand items, and their mean."""
    scores = [total(tallies[:count]).score for count in range(1000, len(tallies) + 1, 1000)]
    return *scores, float(np.mean(scores))


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", default=["wn18rr", "freebase", "imdb", "sst5"])
    parser.add_argument("--parts", nargs="+", default=["tables", "sweeps"], choices=["tables", "sweeps"])
    parser.add_argument("--bases", nargs="+", default=list(BASES), choices=BASES)
    parser.add_argument("--without-preset", action="store_true", help="leave the paper's preset out of the tables")
    parser.add_argument("--active", action="store_true", help="in the queue's order, as in Table 2's right half")
    parser.add_argument("--items", type=int, default=5000)
    parser.add_argument("--round", type=int, default=50)
    options = parser.parse_args()
    print_row("Data", "Base", "Method", *(f"{count:,}" for count in range(1000, options.items + 1, 1000)), "Mean")
    for name in options.names:
        dataset = read(options, name)
        for base in options.bases if "tables" in options.parts else ():
            ours = run(dataset, options, WEIGHTS, **BASES[base])
            for method, weight in (
                ("Base alone", BASE_ALONE),
                ("Memory alone", MEMORY_ALONE),
                ("Constant λ", ours.best_weight),
            ):
                print_row(name, base, method, *cumulative(ours.blends[weight]))
            print_row(name, base, "Default", *cumulative(ours.combined))
            if not options.without_preset:
                print_row(
                    name, base, "Paper", *cumulative(run(dataset, options, preset="paper", **BASES[base]).combined)
                )
        for key, value in ((k, v) for k, values in SWEEPS.items() for v in values if "sweeps" in options.parts):
            swept = run(dataset, options, preset="paper", **BASES["TF-IDF"], **{key: value})
            print_row(name, "TF-IDF", f"Paper, {key} = {value}", *cumulative(swept.combined))


if __name__ == "__main__":
    main()
