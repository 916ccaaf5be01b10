"""What hints gain over a project's first 100 items, in rounds of 10.

The examples are three other items of each label. The keywords are the five words that tell each label best in 2,000
other items, and stand for what a team knows. The descriptions are the labels' names, in a project that has only codes.
"""

from dataclasses import replace
from statistics import mean

from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import label_of, read, text_of
from recommender.config import Settings
from recommender.evaluation.simulation import replay
from recommender.projects.offline import OfflineProject
from recommender.tasks.scoring import total

_ITEMS, _STARTS, _OTHERS = 100, (0, 100, 200), slice(1000, 3000)


def keywords_of(entries, labels):
    vectorizer = CountVectorizer(binary=True, min_df=3)
    present, words = vectorizer.fit_transform(map(text_of, entries)).toarray(), vectorizer.get_feature_names_out()
    for label in labels:
        precision = present[[label_of(one) == label for one in entries]].sum(0) / (present.sum(0) + 5)
        yield label, words[precision.argsort()[-5:]].tolist()


def score(options, target, entries, hints):
    scores = []
    for start in _STARTS:
        with OfflineProject(Settings(hints=hints), target, encoders=cached_encoders(options)) as project:
            scores.append(total(replay(project, entries[start : start + _ITEMS], size=10, weights=()).combined).score)
    return mean(scores)


parser = arguments(__doc__)
parser.add_argument("--names", nargs="+", default=["trec", "banking77", "tweet_emotion"])
options = parser.parse_args()
print_row("Data", "No hint", "Examples", "Keywords", "Both", "Both, for wrong labels", "Codes", "Codes, described")
for name in options.names:
    dataset = read(options, name)
    target, others = dataset.target, dataset.entries[_OTHERS]
    labels = [label.value for label in target.labels]
    examples = {label: {"examples": [text_of(one) for one in others if label_of(one) == label][:3]} for label in labels}
    keywords = {label: {"keywords": words} for label, words in keywords_of(others, labels)}
    both = {label: examples[label] | keywords[label] for label in labels}
    wrong = dict(zip([*labels[1:], labels[0]], both.values(), strict=True))
    coded = replace(target, labels=tuple(replace(one, name=f"K{n}") for n, one in enumerate(target.labels)))
    described = {one.value: {"description": one.in_words} for one in target.labels}
    runs = [*((target, hints) for hints in ({}, examples, keywords, both, wrong)), (coded, {}), (coded, described)]
    print_row(name, *(score(options, one, dataset.entries, hints) for one, hints in runs))
