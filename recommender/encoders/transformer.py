"""Runs one prepared model with ONNX Runtime."""

import numpy as np
import onnxruntime

from recommender.arrays import Floats, unit_length
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.prepared import prepare
from recommender.encoders.tokens import FRAME, load_tokenizer


class Transformer:
    """Reads one text per call, on the calling thread.

    Eight-bit models scale their activations over the whole batch, so in a batch a text's vector would depend on its
    companions. Single texts also need no padding, and threads keep every core busy.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        folder = prepare(checkpoint)
        self.name = folder.name
        self._tokenize = load_tokenizer(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

        # Every window gets the opening special tokens and the prefix, and the closing special token.
        frame = np.load(folder / FRAME).tolist()
        self._opening, self._closing = frame[:-1], frame[-1:]
        self._room = checkpoint.window - len(frame)
        self.widths = tuple(len(layer) for layer in self.encode(""))

    def encode(self, text: str) -> Floats:
        """The mean token vector at each depth, of length one. A long text is read whole, window by window."""
        ids = self._tokenize(text)
        windows = np.split(ids, range(self._room, len(ids), self._room))
        return unit_length(np.sum([self._run(window.tolist()).sum(1) for window in windows], axis=0))

    def _run(self, ids: list[int]) -> Floats:
        vectors: Floats = self._session.run(None, {"ids": np.array([self._opening + ids + self._closing])})[0]
        return vectors
