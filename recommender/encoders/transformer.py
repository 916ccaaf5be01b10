"""Runs one prepared model with ONNX Runtime."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from recommender.domain.arrays import Floats, Ints, unit_length
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.prepared import prepare
from recommender.encoders.tokens import FRAME, SEPARATOR, load_tokenizer

# What follows these in a long word, such as a URL, tells little and costs as much as a sentence.
_MOST_PIECES = 12


class Transformer:
    """Reads one text per call, on the calling thread.

    Eight-bit models scale their activations over the whole batch, so in a batch a text's vector would depend on its
    companions. Single texts also need no padding, and threads keep every core busy.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        folder = prepare(checkpoint)
        try:
            self._load(checkpoint, folder)
        except Exception:  # Each library has its own errors for a file that it cannot read.
            self._load(checkpoint, prepare(checkpoint, is_damaged=True))

    def _load(self, checkpoint: Checkpoint, folder: Path) -> None:
        import onnxruntime

        self.name, self.folder = folder.name, folder
        self._tokenize, self._unknown = load_tokenizer(folder)
        # Some vocabularies tell a word's first piece by the space before it.
        self._pieces = lru_cache(50_000)(lambda word: self._tokenize(f" {word[:100]}")[:_MOST_PIECES])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

        # Every window gets the opening special tokens and the prefix, and the closing special token.
        frame = np.load(folder / FRAME).tolist()
        self._opening, self._closing = frame[:-1], frame[-1:]
        self._room = checkpoint.window - len(frame)
        shapes = {one.name: one.shape for one in self._session.get_inputs()}
        self._neutral = {"adapter": np.zeros(shapes["adapter"], np.float32)} if "adapter" in shapes else {}
        self.widths = tuple(len(layer) for layer in self.encode(""))

    def encode(self, text: str) -> Floats:
        """Return the mean token vector at each depth, of length one. A long text is read whole, window by window."""
        return unit_length(np.sum([self._run(ids).sum(1) for ids in self._windows(self._tokenize(text))], axis=0))

    def encode_words(self, words: Sequence[str]) -> Floats:
        """Return each word's mean piece at the last depth, of length one. A word in unknown letters gets zeros."""
        pieces = [self._pieces(word) for word in words]
        ids = np.concatenate(pieces)
        # The vector of an unknown piece tells only its position, and that noise would drown the word's spelling.
        owners = np.where(ids == self._unknown, -1, np.repeat(np.arange(len(words)), [len(some) for some in pieces]))
        if (owners < 0).all():
            return np.zeros((len(words), self.widths[-1]), np.float32)
        vectors = [self._run(window)[-1, len(self._opening) : -1] for window in self._windows(ids)]
        return unit_length((owners == np.arange(len(words))[:, None]).astype(np.float32) @ np.concatenate(vectors))

    def read_beside(self, question: str, words: Sequence[str]) -> Floats:
        """Return the vectors of each word's first and last piece, as read after a question: (words, 2, width).

        A long text is read in windows that overlap by half. Each piece is taken from where it lies most central.
        """
        opening = [*self._opening, *self._tokenize(question)[: self._room // 4].tolist(), *self._closing]
        pieces = [some if len(some := self._pieces(word)) else [self._unknown or 0] for word in words]
        ids, room = np.concatenate(pieces).tolist(), self._room - len(opening)
        vectors = np.empty((len(ids), self.widths[-1]), np.float32)
        for start in range(0, max(len(ids) - room // 2 - 1, 1), room // 2):
            read = self.states([*opening, *ids[start : start + room], *self._closing])[-1, len(opening) : -1]
            skipped = room // 4 if start else 0
            vectors[start + skipped : start + len(read)] = read[skipped:]
        ends = np.cumsum([*map(len, pieces)])
        edges: Floats = vectors[np.column_stack([np.r_[0, ends[:-1]], ends - 1])]
        return edges

    def excerpt(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the tokens of a text, or of the first and the others as a pair. A long one loses its middle.

        The special tokens are included, so the parts only have to be joined.
        """
        parts = [self._tokenize(text).tolist() for text in [texts[0], " ; ".join(texts[1:])][: len(texts)]]
        half = self._room // len(parts) // 2 - 1
        first, *second = (some if len(some) <= 2 * half else some[:half] + some[-half:] for some in parts)
        cut = [self._opening + first, *(self._separator + some for some in second)]
        return [*cut[:-1], cut[-1] + self._closing]

    def states(self, ids: Sequence[int], adapter: Floats | None = None) -> Floats:
        """Return each token's vector at each depth. `ids` include the special tokens."""
        adapted = self._neutral if adapter is None else {"adapter": adapter}
        vectors: Floats = self._session.run(None, {"ids": np.array([ids]), **adapted})[0]
        return vectors

    @cached_property
    def _separator(self) -> list[int]:
        ids: list[int] = np.load(self.folder / SEPARATOR).tolist()
        return ids

    def _windows(self, ids: Ints) -> list[list[int]]:
        return [window.tolist() for window in np.split(ids, range(self._room, len(ids), self._room))]

    def _run(self, ids: list[int]) -> Floats:
        return self.states(self._opening + ids + self._closing)


class Blank(Transformer):
    """Stands in for a model that has not arrived yet. Only the hashed wording then tells texts apart."""

    def __init__(self) -> None:
        self.name, self.widths = "blank", (1,)

    def encode(self, text: str) -> Floats:
        return np.zeros((1, 1), np.float32)

    def encode_words(self, words: Sequence[str]) -> Floats:
        return np.zeros((len(words), 1), np.float32)
