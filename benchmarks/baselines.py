"""The models of today's backends, rebuilt with their settings. Each maps labelled items and new ones to answers."""

from functools import cache

from sentence_transformers import SentenceTransformer
from sklearn_crfsuite import CRF

from benchmarks.items import text_of
from recommender.encoders.catalogue import ENGLISH
from recommender.evaluation.usual import fit_tfidf
from recommender.tasks.kinds import target_of


def tfidf(seen, asked):
    """Label Studio's scikit-learn example."""
    return fit_tfidf(seen, target_of("text"))(asked)


def crf(seen, asked):
    """ariadne's mention detector, but with labels."""
    model = CRF(c1=0.1, c2=0.1, max_iterations=100).fit([*map(_features, seen)], [*map(_tags, seen)])
    return [_spans(entry.document.tokens, model.predict_single(_features(entry))) for entry in asked]


@cache
def sentence_transformer(checkpoint=ENGLISH[0]):
    model = SentenceTransformer(checkpoint.name, revision=checkpoint.revision, device="cpu")
    model.encode("The first call is slower.")
    return model


def _features(entry):
    words = [text_of(entry)[start:end] for start, end in entry.document.tokens]

    def around(at, step):
        if not 0 <= at + step < len(words):
            return {f"{step} edge": True}
        word = words[at + step]
        return {f"{step} word": word.lower(), f"{step} title": word.istitle(), f"{step} upper": word.isupper()}

    own = [{"bias": 1.0, "last 3": word[-3:], "last 2": word[-2:], "digits": word.isdigit()} for word in words]
    return [one | around(at, -1) | around(at, 0) | around(at, 1) for at, one in enumerate(own)]


def _tags(entry):
    marks = [mark for mark in entry.marks if mark.span]
    return [
        next(
            (f"{'I' if start > m.span[0] else 'B'}{m.labels[0]}" for m in marks if m.span[0] <= start < m.span[1]), "O"
        )
        for start, _ in entry.document.tokens
    ]


def _spans(tokens, tags):
    spans = []
    for (start, end), tag, before in zip(tokens, tags, ["O", *tags], strict=False):
        if tag != "O":
            continues = tag[0] == "I" and before[1:] == tag[1:]
            spans.append(((spans.pop()[0][0] if continues else start, end), None, tag[1:]))
    return set(spans)
