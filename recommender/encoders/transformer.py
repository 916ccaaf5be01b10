"""Runs one prepared model with ONNX Runtime."""

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from recommender.arrays import Floats, unit_length
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.prepared import prepare


class Transformer:
    """Reads one text per call, on the calling thread.

    Eight-bit models scale their activations over the whole batch, so in a batch a text's vector would depend on its
    companions. Single texts also need no padding, and threads keep every core busy.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        folder = prepare(checkpoint)
        self.name = folder.name
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

        # Every window gets the opening special tokens and the prefix, and the closing special token.
        frame = self._tokenizer.encode(checkpoint.prefix.strip()).ids
        self._opening, self._closing = frame[:-1], frame[-1:]
        self._room = checkpoint.window - len(frame)
        self.widths = tuple(len(layer) for layer in self.encode(""))

    def encode(self, text: str) -> Floats:
        """The mean token vector at each depth, of length one. A long text is read whole, in windows of equal size."""
        ids = np.array(self._tokenizer.encode(text, add_special_tokens=False).ids, np.int64)
        windows = np.array_split(ids, max(1, -(-len(ids) // self._room)))
        return unit_length(np.sum([self._run(window.tolist()).sum(1) for window in windows], axis=0))

    def _run(self, ids: list[int]) -> Floats:
        vectors: Floats = self._session.run(None, {"ids": np.array([self._opening + ids + self._closing])})[0]
        return vectors
