"""Plays an annotator over Label Studio's protocol. Each round is scored before it is learnt."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.harness import arguments, fresh_server, load, print_row
from tests.support.label_studio import LabelStudio, choices, config_of

ROUND = 50


def rounds(items):
    return [items[start : start + ROUND] for start in range(0, len(items), ROUND)]


def texts_of(item):
    return {"text": item["head"], "other": item["tail"]} if "head" in item else {"text": item["text"]}


def replay(url, items, labels):
    objects = "".join(f'<Text name="{key}" value="${key}"/>' for key in texts_of(items[0]))
    project, predictions = LabelStudio(url, config_of(choices(labels), objects=objects)), []
    for batch in rounds(items):
        tasks = [project.task(texts_of(item)) for item in batch]
        predictions += project.predict_all(tasks)
        project.teach(zip(tasks, (item["label"] for item in batch), strict=True))
    return predictions


def baseline(items):
    """TF-IDF and logistic regression, refitted after every round."""
    texts, labels = [" ".join(texts_of(item).values()) for item in items], [item["label"] for item in items]
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 3), token_pattern=r"\w+|\S"), LogisticRegression(C=10))
    guesses = [None] * ROUND
    for seen in range(ROUND, len(items), ROUND):
        guesses += model.fit(texts[:seen], labels[:seen]).predict(texts[seen : seen + ROUND]).tolist()
    return guesses


def calibration_error(scores, right):
    bins = np.minimum(scores * 10, 9).astype(int)
    return np.abs(np.bincount(bins, scores - right)).sum() / len(scores)


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", default=["sst5", "imdb", "trec", "banking77", "wn18rr", "freebase"])
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    print_row(
        "Data", "Accuracy", "Baseline", "Corrections ÷ baseline's", "Flagged", "Accuracy unflagged", "Calibration error"
    )
    with fresh_server(f'[recommenders.default]\npreset = "{options.preset}"') as server:
        for name in options.names:
            data = load(options.data, name)
            items = data[: options.items]
            predictions = replay(server.url, items, sorted({item["label"] for item in data}))
            truth = np.array([item["label"] for item in items])
            right, theirs = truth == [one.label for one in predictions], (truth == baseline(items)).mean()
            flagged, scores = (
                np.array([one.flagged for one in predictions]),
                np.array([one.score for one in predictions]),
            )
            ratio = f"{(1 - right.mean()) / (1 - theirs):.2f}"
            shares = flagged.mean(), right[~flagged].mean(), calibration_error(scores, right)
            print_row(name, 100 * right.mean(), 100 * theirs, ratio, *(100 * share for share in shares))


if __name__ == "__main__":
    main()
