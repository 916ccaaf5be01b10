"""Text to a model's token ids."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from recommender.domain.arrays import Ints

TOKENIZER, PIECES, PIECE_IDS, FRAME = "tokenizer.json", "pieces.model", "piece_ids.npy", "frame.npy"
SENTENCEPIECE, ANSWER_HEAD = "sentencepiece.bpe.model", "answer_head.npy"
# The tokens between the two texts of a pair.
SEPARATOR = "separator.npy"


def load_tokenizer(folder: Path) -> tuple[Callable[[str], Ints], int | None]:
    """Return a tokenizer that adds no special tokens and cuts nothing off, and the id that it gives to unknown letters.

    A model that comes with a SentencePiece file is read with it. For a multilingual vocabulary `tokenizers` takes
    240 MB more, and stops every other thread for a second while it loads.
    """
    if (folder / PIECES).exists():
        pieces, ids = SentencePieceProcessor(model_file=str(folder / PIECES)), np.load(folder / PIECE_IDS)
        return lambda text: ids[pieces.encode(text)], int(ids[pieces.unk_id()])
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "")
    return lambda text: np.array(tokenizer.encode(text, add_special_tokens=False).ids, np.int64), unknown
