"""Plays annotators of spans whose marks are all right, but who do not work tidily. No document is finished."""

import random
from collections import Counter
from dataclasses import replace
from itertools import accumulate

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import in_rounds, joined, read, text_of
from recommender.config import Settings
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question
from recommender.tasks.scoring import answers_of_marks, total


def document(entries):
    """One document as INCEpTION sends it, with a sentence for each item."""
    whole, starts = joined(entries), accumulate((len(text_of(one)) + 1 for one in entries), initial=0)
    sentences = tuple((start, start + len(text_of(one))) for start, one in zip(starts, entries, strict=False))
    marks = sorted((mark for mark in whole.marks if mark.span), key=lambda mark: mark.span)
    return replace(whole, document=replace(whole.document, sentences=sentences), marks=tuple(marks))


def keeping(documents, is_kept):
    return [replace(one, marks=tuple(mark for mark in one.marks if is_kept(one, mark))) for one in documents]


def commonest(documents, key_of, count):
    counts = Counter(key_of(one, mark) for one in documents for mark in one.marks)
    wanted = {key for key, _ in counts.most_common(count)}
    return keeping(documents, lambda one, mark: key_of(one, mark) in wanted)


def words(one, mark):
    return text_of(one)[slice(*mark.span)]


def sentence(one, mark):
    return max(start for start, _ in one.document.sentences if start <= mark.span[0])


# Each turns complete documents into what an annotator has marked in them.
HABITS = {
    "tidy": lambda documents: documents,
    "search": lambda documents: commonest(documents, words, 3),
    "wide search": lambda documents: commonest(documents, words, 30),
    "one label": lambda documents: commonest(documents, lambda _, mark: mark.labels, 1),
    "jumps": lambda documents: keeping(
        documents, lambda o, m: random.Random(f"{o.key} {sentence(o, m)}").random() < 0.25
    ),
    "a few": lambda documents: keeping(
        documents, lambda one, mark: random.Random(f"{one.key} {mark.span}").random() < 0.25
    ),
}


def opened(options, dataset):
    return OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options))


def tally(project, one, marked=()):
    project.fit()
    [reply] = project.replies([Question(one.document, marked)])
    return project.task.tally(reply.answers, answers_of_marks(one.marks[len(marked) :], project.target))


def partial(options, dataset):
    """F1 after 60 complete sentences, and after each habit on 240 more, in 20 other documents or in the same one."""
    entries = dataset.entries
    first, rest, unseen = document(entries[:60]), in_rounds(entries[60:300], 12), document(entries[800:950])

    def score(documents):
        with opened(options, dataset) as project:
            project.add([one for one in documents if one.marks])
            return tally(project, unseen).score

    yield "before", score([first])
    for name, habit in HABITS.items():
        yield name, score([first, *habit([*map(document, rest)])])
    whole = document(entries[:300])
    for name in ("wide search", "one label"):
        later = [mark for mark in HABITS[name]([whole])[0].marks if mark.span[0] > first.document.extent[1]]
        yield f"{name}, one document", score([replace(whole, marks=(*first.marks, *later))])


def first_minute(options, dataset):
    """The first spans of some new projects, marked one at a time. The rest of the document is scored each time."""
    tallies = []
    for start in options.starts:
        one = document(dataset.entries[start : start + 45])
        with opened(options, dataset) as project:
            for count in options.marks:
                project.add([replace(one, marks=one.marks[:count])])
                tallies.append(tally(project, one, one.marks[:count]))
    found = total(tallies)
    yield from (("precision", 100 * found.right / max(found.suggested, 1)), ("recall", 100 * found.right / found.true))


def steady(options, dataset):
    """A tidy annotator in documents of 10 sentences, each scored before it is learnt."""
    tallies = []
    with opened(options, dataset) as project:
        for some in in_rounds([*map(document, in_rounds(dataset.entries[: options.items], 10))], 5):
            tallies += [tally(project, one) for one in some]
            project.add([one for one in some if one.marks])
    yield "F1", total(tallies).score


if __name__ == "__main__":
    parser, parts = arguments(__doc__), {"partial": partial, "first-minute": first_minute, "steady": steady}
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--names", nargs="+", default=["wikigold", "wnut17", "germeval2014", "uner_en_pud"])
    parser.add_argument("--starts", nargs="+", type=int, default=[100, 400, 700])
    parser.add_argument("--marks", nargs="+", type=int, default=[1, 2, 4, 8])
    parser.add_argument("--items", type=int, default=400)
    parser.add_argument("--nameless", action="store_true", help="call the labels K0, K1 and so on")
    options = parser.parse_args()
    for name in options.names:
        dataset = read(options, name)
        if options.nameless:
            labels = (replace(one, name=f"K{number}") for number, one in enumerate(dataset.target.labels))
            dataset = replace(dataset, target=replace(dataset.target, labels=tuple(labels)))
        for part in options.parts:
            print_row(name, part, *(f"{what} {value:.1f}" for what, value in parts[part](options, dataset)))
