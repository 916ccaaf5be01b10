"""Long texts whose label hangs on one sentence, with and without the scoring of single sentences."""

import random
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import in_rounds, read, text_of
from recommender.config import Settings
from recommender.domain import segmentation
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question
from recommender.tasks.scoring import answers_of_marks, total


def buried(options):
    """Items of the three commonest labels, each somewhere in a run of another data set's sentences."""
    dataset, chance = read(options, options.needles), random.Random(options.seed)
    filler = [one for entry in read(options, "imdb").entries for one in segmentation.sentences_of(text_of(entry))]
    wanted = [label for (label,), _ in Counter(one.marks[0].labels for one in dataset.entries).most_common(3)]
    entries = []
    for entry in [one for one in dataset.entries if one.marks[0].labels[0] in wanted][: options.items]:
        around = filler[(start := chance.randrange(len(filler) - 50)) : start + 50]
        around.insert(chance.randrange(51), f"{text_of(entry).rstrip('.?! ')}.")
        entries.append(replace(entry, document=replace(entry.document, texts={"text": " ".join(around)})))
    labels = (one for one in dataset.target.labels if one.value in wanted)
    named = (replace(one, name=f"K{number}") if options.nameless else one for number, one in enumerate(labels))
    return replace(dataset.target, labels=tuple(named)), entries


def accuracies(options, target, entries):
    with OfflineProject(Settings(), target, encoders=cached_encoders(options)) as project:
        for some in in_rounds(entries):
            project.fit()
            replies = project.replies([Question(one.document, ()) for one in some])
            pairs = zip(replies, some, strict=True)
            yield total([project.task.tally(r.answers, answers_of_marks(one.marks, target)) for r, one in pairs]).score
            project.add(some)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--needles", default="banking77")
    parser.add_argument("--plain", help="score this data set as it is")
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nameless", action="store_true", help="call the labels K0, K1 and so on")
    options = parser.parse_args()
    plain = options.plain and read(options, options.plain)
    target, entries = (plain.target, plain.entries[: options.items]) if plain else buried(options)
    for name, length in (("whole texts only", 10**9), ("default", segmentation._LONG)):
        with patch.object(segmentation, "_LONG", length):
            scores = [*accuracies(options, target, entries)]
        print_row(name, f"{sum(scores) / len(scores):.1f}", "by round", *(f"{one:.0f}" for one in scores))
