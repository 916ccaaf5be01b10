"""Replays data sets with teams of four, of whom one may be careless, and ranks planted errors beside cleanlab."""

import random
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.harness import arguments, cached_encoders, held_out, print_row
from benchmarks.items import label_of, read
from recommender.config import Settings
from recommender.evaluation.simulation import replay
from recommender.projects.offline import OfflineProject
from recommender.tasks.scoring import total

_TEAM = ("first", "second", "third", "fourth")


def in_team(target, habit, seed, *, named=True):
    """Returns how four people annotate by turns. The fourth has the habit. Without names, nobody can be judged."""
    values = [label.value for label in target.labels]

    def annotate(entry):
        draw = random.Random(f"{seed} {entry.key}")
        author, given = draw.choice(_TEAM), None
        if habit == "searcher" and any(values[0] in mark.labels for mark in entry.marks) and draw.random() < 0.8:
            author = _TEAM[-1]
        elif habit == "searcher":
            author = draw.choice(_TEAM[:-1])
        elif habit == "everyone slips" and draw.random() < 0.1:
            given = draw.choice(values)
        elif author == _TEAM[-1] and draw.random() < 0.8:
            given = {"first label": values[0], "random label": draw.choice(values)}.get(habit)
        marks = (replace(mark, labels=(given,)) if given and mark.labels else mark for mark in entry.marks)
        return replace(entry, marks=tuple(marks), author=author if named else "")

    return annotate


def played(options, dataset, annotate):
    """The scores meanwhile and on the next items, and the number of labels at which each suspect was first named."""
    with OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
        named = {}

        def note(_):
            learner = project.online.learner
            for name in (name for name, one in learner.annotators.items() if one.is_suspect):
                named.setdefault(name, len(project.log.latest(options.items)))

        result = replay(project, dataset.entries[: options.items], weights=(), annotate=annotate, advance=note)
        afterwards = held_out(project, dataset.entries[options.items :][:1000]).score
    return f"{total(result.combined).score:.1f}, {afterwards:.1f}", named


def without_errors(annotate):
    """The best that any judge of annotators could do: every wrong label is left out, and every right one is kept."""
    return lambda entry: entry if annotate(entry).marks == entry.marks else replace(entry, marks=())


def teams(options):
    print_row(
        "Data", "Team", "Meanwhile, afterwards", "Nobody judged", "Errors left out", "Suspects, from how many labels"
    )
    for name in options.names:
        dataset = read(options, name)
        for habit in options.habits:
            scores, named = played(options, dataset, in_team(dataset.target, habit, options.seed))
            unjudged = in_team(dataset.target, habit, options.seed, named=False)
            others = (played(options, dataset, one)[0] if named else "" for one in (unjudged, without_errors(unjudged)))
            print_row(name, habit, scores, *others, named or "None")


def by_cleanlab(project, entries):
    """Its usual recipe, on our own vectors: a tuned logistic regression, out of fold. Both of its scores are given."""
    from cleanlab.rank import get_label_quality_scores

    units = [project.task.examples(entry.key, entry)[0].unit for entry in entries]
    vectors = project.online.learner.space_for(units).vectors(units).astype(np.float32)
    labels = np.unique([label_of(entry) for entry in entries], return_inverse=True)[1]
    folds = KFold(5, shuffle=True, random_state=0)
    tuned = LogisticRegressionCV(alphas=[0.001, 0.01, 0.1, 1], cv=KFold(3), scoring="neg_log_loss", max_iter=300)
    probabilities = cross_val_predict(tuned, vectors, labels, cv=folds, method="predict_proba")
    for method in ("self_confidence", "normalized_margin"):
        yield -get_label_quality_scores(labels, probabilities, method=method)


def mistakes(options):
    from recommender.projects.doubting import chances_of_error

    print_row("Data", "Errors", "Average precision", "cleanlab: self-confidence", "cleanlab: margin")
    for name in options.names:
        dataset = read(options, name)
        true = dataset.entries[: options.items]
        for habit in ("everyone slips", "first label"):
            given = [*map(in_team(dataset.target, habit, options.seed), true)]
            is_wrong = [label_of(one) != label_of(other) for one, other in zip(given, true, strict=True)]
            with OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
                project.add(given)
                project.fit()
                ours = {example.entry: chance for example, _, chance in chances_of_error(project.online.learner)}
                rankings = [[ours.get(entry.key, 0) for entry in given], *by_cleanlab(project, given)]
            print_row(name, habit, *(100 * average_precision_score(is_wrong, one) for one in rankings))


if __name__ == "__main__":
    parser, habits = arguments(__doc__), ["careful", "first label", "random label", "searcher", "everyone slips"]
    parser.add_argument("--parts", nargs="+", default=["teams", "mistakes"], choices=["teams", "mistakes"])
    parser.add_argument("--names", nargs="+", default=["trec", "banking77", "sst5", "tweet_emotion", "imdb", "wn18rr"])
    parser.add_argument("--habits", nargs="+", default=habits, choices=habits)
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for part in options.parts:
        {"teams": teams, "mistakes": mistakes}[part](options)
