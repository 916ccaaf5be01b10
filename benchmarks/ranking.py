"""Times the ranking of many encoded short texts against one FAISS search of them in the memory."""

import faiss
import numpy as np

from benchmarks.harness import arguments, cached_encoders, print_row, timed
from benchmarks.items import read
from recommender.config import Settings
from recommender.evaluation.simulation import question_of
from recommender.service.offline import Offline
from recommender.service.ranking import choose, rank


def main():
    parser = arguments(__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=2000)
    options = parser.parse_args()
    dataset = read(options, "sst5")
    # Nothing is kept from one ranked text to the next, so repeating them saves only the hours of encoding.
    distinct = [question_of(entry, dataset.target) for entry in dataset.entries[options.labels : 5000]]
    questions = (distinct * (options.texts // len(distinct) + 1))[: options.texts]
    with Offline(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
        project.record(dataset.entries[: options.labels])
        project.settle()
        follower = project.follower
        units = [follower.task.passages(one.document, (), None)[0].units()[0] for one in distinct]
        points = np.concatenate(follower.learner.points(units))
        memory = np.concatenate(follower.learner.points([one.unit for one in follower.learner.in_force()]))
        index = faiss.IndexFlatL2(memory.shape[1])
        index.add(memory)
        search = timed(index.search, np.resize(points, (options.texts, points.shape[1])), Settings().neighbours)[1]
        ours = timed(lambda: choose(follower, questions, np.argsort(-rank([follower], questions, 0).priorities), 200))[
            1
        ]
    print_row("Texts", "Labels", "Ranking s", "FAISS s", "Ratio")
    print_row(options.texts, options.labels, ours / 1000, search / 1000, ours / search)


if __name__ == "__main__":
    main()
