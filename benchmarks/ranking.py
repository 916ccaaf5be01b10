"""Times the ranking of many encoded short texts against one FAISS search of them in the memory."""

import faiss
import numpy as np

from benchmarks.harness import arguments, cached_encoders, print_row, timed
from benchmarks.items import read
from recommender.config import Settings
from recommender.experts.ranking import choose, rank
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question


def main():
    parser = arguments(__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=2000)
    options = parser.parse_args()
    dataset = read(options, "sst5")
    # Nothing is kept from one ranked text to the next, so repeating them saves only the hours of encoding.
    distinct = [Question.before(entry, dataset.target) for entry in dataset.entries[options.labels : 5000]]
    questions = (distinct * (options.texts // len(distinct) + 1))[: options.texts]
    with OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
        project.add(dataset.entries[: options.labels])
        project.fit()
        online = project.online
        units = [online.task.passages(one.document, (), None)[0].units()[0] for one in distinct]
        points = np.concatenate(online.learner.points(units))
        memory = np.concatenate(online.learner.points([one.unit for one in online.learner.in_force()]))
        index = faiss.IndexFlatL2(memory.shape[1])
        index.add(memory)
        search = timed(index.search, np.resize(points, (options.texts, points.shape[1])), Settings().neighbours)[1]
        ours = timed(lambda: choose(online, questions, np.argsort(-rank([online], questions, 0).priorities), 200))[1]
    print_row("Texts", "Labels", "Ranking s", "FAISS s", "Ratio")
    print_row(options.texts, options.labels, ours / 1000, search / 1000, ours / search)


if __name__ == "__main__":
    main()
