"""Loads each model once, when it is first needed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from loky import cpu_count

from recommender.encoders.cache import VectorCache
from recommender.encoders.catalogue import READER, Checkpoint, checkpoints_of, word_checkpoints_of
from recommender.encoders.encoder import Encoder
from recommender.encoders.reader import Reader
from recommender.encoders.transformer import Transformer
from recommender.encoders.words import WordEncoder


class Models:
    """What all workspaces share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(cpu_count(), "encoder")
        self._models: dict[Checkpoint, Transformer] = {}
        self._locks: dict[Checkpoint, threading.Lock] = {}

    def get(self, checkpoint: Checkpoint) -> Transformer:
        with self._locks.setdefault(checkpoint, threading.Lock()):
            if checkpoint not in self._models:
                self._models[checkpoint] = Transformer(checkpoint)
            return self._models[checkpoint]


class Encoders:
    """The models with one cache of vectors."""

    def __init__(self, vectors: VectorCache, models: Models) -> None:
        self.models = models
        self.get = cache(lambda name: Encoder([*map(models.get, checkpoints_of(name))], vectors, models.pool))
        self.words = cache(
            lambda name: WordEncoder([*map(models.get, word_checkpoints_of(name))], vectors, models.pool)
        )
        self.reader = cache(lambda: Reader(models.get(READER), vectors, models.pool))
