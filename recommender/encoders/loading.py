"""Loads each model once, when it is first needed."""

import threading
from functools import cache

from recommender.encoders.cache import VectorCache
from recommender.encoders.catalogue import READER, STAND_IN, Checkpoint, checkpoints_of, word_checkpoints_of
from recommender.encoders.encoder import Encoder
from recommender.encoders.excerpts import ExcerptSpace
from recommender.encoders.fetching import Fetcher
from recommender.encoders.prepared import folder_of
from recommender.encoders.reader import Reader
from recommender.encoders.threads import Threads
from recommender.encoders.transformer import Blank, Transformer
from recommender.encoders.words import WordEncoder


class Models:
    """What all workspaces share. A server has a `fetcher`, so that no request waits for a download."""

    def __init__(self, fetcher: Fetcher | None = None) -> None:
        self.threads, self.fetcher = Threads(), fetcher
        self._models: dict[Checkpoint, Transformer] = {}
        self._locks: dict[Checkpoint, threading.Lock] = {}

    def is_ready(self, checkpoint: Checkpoint) -> bool:
        """Return whether a request should `get` a model. If not, it is fetched for later ones."""
        if self.fetcher is None or checkpoint in self._models or folder_of(checkpoint).is_dir():
            return True
        self.fetcher.fetch_later(checkpoint)
        return False

    def get(self, checkpoint: Checkpoint) -> Transformer:
        with self._locks.setdefault(checkpoint, threading.Lock()):
            if checkpoint not in self._models:
                self._models[checkpoint] = Blank() if checkpoint.name == STAND_IN else Transformer(checkpoint)
            return self._models[checkpoint]


class Encoders:
    """The models with one cache of vectors."""

    def __init__(self, vectors: VectorCache, models: Models) -> None:
        self.models, self._vectors = models, vectors
        self.get = cache(lambda name: Encoder([*map(models.get, checkpoints_of(name))], vectors, models.threads))
        self.words_of = cache(lambda checkpoints: WordEncoder([*map(models.get, checkpoints)], vectors, models.threads))
        self.reader = cache(lambda: Reader(models.get(READER), vectors, models.threads))

    def words(self, name: str) -> WordEncoder:
        return self.words_of(word_checkpoints_of(name))

    def excerpts(self, checkpoint: Checkpoint, parts: int) -> ExcerptSpace:
        return ExcerptSpace(self.models.get(checkpoint), self._vectors, parts)
