"""Our 8-bit encoders against sentence-transformers with the same models: their speed, and what a classifier loses."""

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import cross_val_score

from benchmarks.baselines import sentence_transformer
from benchmarks.harness import print_row, timed
from benchmarks.items import label_of, read, text_of
from recommender.encoders.catalogue import ENGLISH, MULTILINGUAL
from recommender.encoders.loading import Models

# sentence-transformers cuts a text off where we read on, so both get what fits in the smallest window.
_WORDS, _SINGLY = 80, 50


def accuracy(vectors, entries):
    classifier = RidgeClassifierCV(alphas=np.logspace(-3, 1, 5))
    return 100 * cross_val_score(classifier, np.array(vectors), [*map(label_of, entries)]).mean()


def compare(checkpoint, models, entries):
    """How many times faster we are on a batch and on single texts, and the points of accuracy that we lose."""
    ours, theirs = models.get(checkpoint), sentence_transformer(checkpoint)
    texts = [" ".join(text_of(entry).split()[:_WORDS]) for entry in entries]
    prefixed = [checkpoint.prefix + text for text in texts]
    own, own_time = timed(lambda: [layers[0] for layers in models.threads.map(ours.encode, texts)])
    other, other_time = timed(lambda: theirs.encode(prefixed, normalize_embeddings=True))
    singly = timed(list, map(theirs.encode, prefixed[:_SINGLY]))[1] / timed(list, map(ours.encode, texts[:_SINGLY]))[1]
    return other_time / own_time, singly, accuracy(other, entries) - accuracy(own, entries)


def run(options):
    models, names = Models(), options.names or ("trec", "banking77", "sst5", "imdb")
    print_row("Model", "Times faster on a batch", "On one text", "Points lost", "By data set")
    for checkpoint in (*ENGLISH, *MULTILINGUAL):
        rows = np.array([compare(checkpoint, models, read(options, name).entries[: options.items]) for name in names])
        speeds = (f"{column.min():.1f} to {column.max():.1f}" for column in rows.T[:2])
        print_row(checkpoint.name, *speeds, f"{rows[:, 2].mean():.2f}", ", ".join(f"{one:.1f}" for one in rows[:, 2]))
