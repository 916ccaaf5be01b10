"""Scores and times the kinds of task whose items bring a question, options or values."""

import random
from itertools import islice

import numpy as np

from benchmarks.baselines import sentence_transformer
from benchmarks.harness import arguments, cached_encoders, load, print_row, timed
from recommender.api import Recommender
from recommender.config import Settings
from recommender.projects.offline import OfflineProject
from recommender.tasks.kinds import target_for_job

_ROUND, _TIMED = 25, 7


def answers(options):
    return "answer", [((one["text"], one["question"]), tuple(one["answer"])) for one in load(options.data, "xquad_en")]


def choices(options):
    """Each text offers its own intent among four others."""
    rows, draw = load(options.data, "banking77"), random.Random(0)
    names = sorted({one["label"].replace("_", " ") for one in rows})
    right = [one["label"].replace("_", " ") for one in rows]
    offered = (sorted([name, *draw.sample([other for other in names if other != name], 4)]) for name in right)
    return "option", [((some, one["text"]), name) for one, name, some in zip(rows, right, offered, strict=True)]


def _sentiments(options, count):
    """Lists of sentences with different sentiments, the warmest first."""
    order = ["very positive", "positive", "neutral", "negative", "very negative"]
    rows, draw = load(options.data, "sst5"), random.Random(0)
    by_label = [iter([one["text"] for one in rows if one["label"] == label]) for label in order]
    while all(texts := [next(by_label[number], None) for number in sorted(draw.sample(range(5), count))]):
        yield texts


def preferences(options):
    return "option", [((sorted(texts), "Which review is warmer?"), texts[0]) for texts in _sentiments(options, 2)]


def rankings(options):
    return "ranking", [((sorted(texts), "Order these by warmth."), texts) for texts in _sentiments(options, 3)]


def numbers(options):
    """The total among three numbers, after a customer's message."""
    draw, items = random.Random(0), []
    for one in load(options.data, "banking77"):
        total = draw.randrange(5, 900)
        parts = [
            f"Order {draw.randrange(1000, 9999)}.",
            f"Total {total} euros.",
            f"Sent {draw.randrange(2, 30)} days ago.",
        ]
        items.append((" ".join([one["text"], *draw.sample(parts, 3)]), total))
    return "number", items


def lengthened(texts):
    """The same item with ten times the text."""
    if isinstance(texts, str):
        return " ".join([texts] * 10)
    return [*map(lengthened, texts)] if isinstance(texts, list) else (lengthened(texts[0]), texts[1])


def flat(texts):
    return texts if isinstance(texts, str) else " ".join(map(flat, texts))


def row(options, job, items):
    target = target_for_job(job, None, Settings(), texts=1, several=False)
    with Recommender(project := OfflineProject(Settings(), target, encoders=cached_encoders(options))) as recommender:
        right, scores = [], []
        for start in range(0, options.items, _ROUND):
            some = items[start : start + _ROUND]
            for (texts, decision), reply in zip(
                some, recommender.suggest_all([texts for texts, _ in some]), strict=True
            ):
                marks = project.task.marks_of(decision, recommender._question(texts, ()).document)
                right.append(reply.answers == {(m.span, None, label) for m in marks for label in m.labels})
                scores.append(np.prod([one.score for one in reply.advice]) * bool(reply.advice))
            recommender.learn_all(some)
        project.fit()
        # A random number keeps these texts out of the cache of vectors.
        fresh = [
            with_suffix(texts, f" {random.random()}")
            for texts, _ in islice(items, options.items, options.items + _TIMED)
        ]
        times = []
        for asked in (fresh, [*map(lengthened, fresh)]):
            ours = np.median([timed(recommender.suggest, texts)[1] for texts in asked])
            theirs = np.median([timed(sentence_transformer().encode, flat(texts))[1] for texts in asked])
            times.append(f"{ours:.0f} ms, {ours / theirs:.1f} calls")
    return (*(f"{100 * np.mean(some):.1f}" for some in (right[:_ROUND], right, scores)), *times)


def with_suffix(texts, suffix):
    if isinstance(texts, str):
        return texts + suffix
    return type(texts)(with_suffix(one, suffix) for one in texts)


if __name__ == "__main__":
    parser, parts = (
        arguments(__doc__),
        {one.__name__: one for one in (answers, choices, preferences, rankings, numbers)},
    )
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--items", type=int, default=300)
    options = parser.parse_args()
    print_row("Task", "Right at first", "Right", "Mean score", "Short text", "Ten times the text")
    for name in options.parts:
        print_row(name, *row(options, *parts[name](options)))
