"""The backend that a team would otherwise use, as a yardstick for a simulation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from recommender.domain.documents import Answer, Entry, Target
from recommender.domain.segmentation import segment
from recommender.tasks.scoring import Tally, answers_of_marks
from recommender.tasks.task import Task

# In a large file it is fitted again only once there are this many times as many items, or it would take hours.
_GROWTH = 1.04

Predict = Callable[[Sequence[Entry]], list[set[Answer]]]


def usual_backend(
    task: Task, given: Sequence[Entry], true: Sequence[Entry], size: int
) -> tuple[str, list[Tally]] | None:
    """Return its name and its tally on each item, or None if the task has none. It learns the `given` labels."""
    target = task.target
    if target.free_text or target.kind not in ("text", "span", "token"):
        return None
    name, fit = ("Plain TF-IDF", fit_tfidf) if target.kind == "text" else ("String matching", _fit_matcher)
    tallies, fitted, predict = list[Tally](), 0, fit([], target)
    for start in range(0, len(true), size):
        if start > _GROWTH * fitted:
            fitted, predict = start, fit(given[:start], target)
        some = true[start : start + size]
        tallies += map(task.tally, predict(some), (answers_of_marks(one.marks, target) for one in some), strict=True)
    return name, tallies


def fit_tfidf(seen: Sequence[Entry], target: Target) -> Predict:
    """Logistic regression on word n-grams, with the settings of Label Studio's scikit-learn example.

    A set of labels is learnt as one example of each, and gets as many labels as sets usually have.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    pairs = [(_text_of(one), label) for one in seen for *_, label in sorted(answers_of_marks(one.marks, target))]
    if len(labels := {label for _, label in pairs}) < 2:
        return lambda asked: [{(None, None, label) for label in labels} for _ in asked]
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 3), token_pattern=r"\w+|^", max_features=3_000_000 // len(labels)),
        LogisticRegression(alpha=0.1, solver="newton-cg"),
    )
    model.fit(*zip(*pairs, strict=True))
    count = max(round(len(pairs) / len(seen)), 1)
    return lambda asked: [
        {(None, None, str(label)) for label in model.classes_[row.argsort()[-count:]]}
        for row in model.predict_proba([*map(_text_of, asked)])
    ]


def _fit_matcher(seen: Sequence[Entry], target: Target) -> Predict:
    """Marks each string as it was most often marked before, as INCEpTION's own first recommender does."""
    known = defaultdict[str, Counter[str]](Counter)
    for entry in seen:
        for span, _, label in answers_of_marks(entry.marks, target):
            known[_text_of(entry)[slice(*span or (0, 0))]][label] += 1
    longest = max((len(segment(words)) for words in known), default=0)

    def matches(entry: Entry) -> Iterator[Answer]:
        text, reached = _text_of(entry), 0
        tokens = entry.document.tokens or segment(text)
        for number, (start, _) in enumerate(tokens):
            ends = [end for _, end in tokens[number : number + longest] if text[start:end] in known]
            if ends and start >= reached:
                yield (start, reached := ends[-1]), None, known[text[start : ends[-1]]].most_common(1)[0][0]

    return lambda asked: [set(matches(entry)) for entry in asked]


def _text_of(entry: Entry) -> str:
    return " ".join(entry.document.texts.values())
