"""DART's sampler: it goes round the attribute types and their sub-types, and takes the least certain input of each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers
from torch import Tensor, nn

from recommender.config import Tokens
from recommender.domain.arrays import Floats, Ints

_SUB_TYPES = 5
_WIDTH, _LONGEST, _STEPS, _STEP_SIZE = 48, 64, 120, 32
_PAD, _TO_TEXT, _TO_DATA = 0, 2, 3


def dart_order(
    inputs: Sequence[str], types: Sequence[object], labelled: Sequence[tuple[str, str]], tokens: Tokens
) -> Ints:
    """Return the inputs' indices in DART's order. `labelled` pairs earlier inputs with their texts."""
    losses = round_trip_losses(inputs, labelled, tokens) if labelled else np.zeros(len(inputs))
    bags, by_type = CountVectorizer(token_pattern=r"\w+|\S").fit_transform(inputs), defaultdict(list)
    for row in np.argsort(-losses, kind="stable").tolist():
        by_type[types[row]].append(row)
    turns = []
    for rows in by_type.values():
        count = min(_SUB_TYPES, len({inputs[row] for row in rows}))
        clusters = KMeans(count, n_init=1, random_state=0).fit_predict(bags[rows])
        turns.append(
            _in_turn([[row for row, own in zip(rows, clusters, strict=True) if own == one] for one in range(count)])
        )
    return np.array(_in_turn(turns))


def round_trip_losses(inputs: Sequence[str], labelled: Sequence[tuple[str, str]], tokens: Tokens) -> Floats:
    """Return how badly a small Transformer gets each input back from the text that it writes for it (equation 1a)."""
    tokenizer = _tokenizer([*inputs, *(text for pair in labelled for text in pair)], tokens)

    def ids(texts: Sequence[str]) -> Tensor:
        return torch.tensor([one.ids for one in tokenizer.encode_batch(list(texts))])

    torch.manual_seed(0)
    model, (data, texts) = _Translator(tokenizer.get_vocab_size()), map(ids, zip(*labelled, strict=True))
    optimiser = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(_STEPS):
        rows = torch.randint(len(data), (_STEP_SIZE,))
        optimiser.zero_grad()
        torch.autograd.backward(
            (model.loss(data[rows], texts[rows], _TO_TEXT) + model.loss(texts[rows], data[rows], _TO_DATA)).mean()
        )
        optimiser.step()
    distinct, where = np.unique(inputs, return_inverse=True)
    length = math.ceil((texts != _PAD).sum(1).float().mean())
    with torch.no_grad():
        parts = (ids(distinct[start : start + 256].tolist()) for start in range(0, len(distinct), 256))
        return np.asarray(
            torch.cat([model.loss(model.write(some, length), some, _TO_DATA) for some in parts]).numpy()[where]
        )


class _Translator(nn.Module):
    """One encoder and one decoder serve both directions. The first token says which."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, _WIDTH), nn.Embedding(_LONGEST + 1, _WIDTH)
        self.encoder = nn.TransformerEncoderLayer(_WIDTH, 2, 2 * _WIDTH, 0, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(_WIDTH, 2, 2 * _WIDTH, 0, batch_first=True)
        self.output = nn.Linear(_WIDTH, vocabulary)

    def loss(self, source: Tensor, goal: Tensor, way: int) -> Tensor:
        logits = self.output(
            self._decode(self.encoder(self._embed(source)), nn.functional.pad(goal[:, :-1], (1, 0), value=way))
        )
        losses = nn.functional.cross_entropy(logits.transpose(1, 2), goal, ignore_index=_PAD, reduction="none")
        return losses.sum(1) / (goal != _PAD).sum(1).clamp(min=1)

    def write(self, source: Tensor, length: int) -> Tensor:
        read, written = self.encoder(self._embed(source)), torch.full((len(source), 1), _TO_TEXT)
        for _ in range(length):
            written = torch.cat([written, self.output(self._decode(read, written)[:, -1:]).argmax(2)], 1)
        return written[:, 1:]

    def _decode(self, read: Tensor, written: Tensor) -> Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(written.shape[1])
        states: Tensor = self.decoder(self._embed(written), read, mask, tgt_is_causal=True)
        return states

    def _embed(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.words(ids) + self.places.weight[: ids.shape[1]]
        return vectors


def _tokenizer(texts: Sequence[str], tokens: Tokens) -> Tokenizer:
    model, trainer = (
        (models.BPE, trainers.BpeTrainer) if tokens == "bpe" else (models.WordLevel, trainers.WordLevelTrainer)
    )
    tokenizer = Tokenizer(model(unk_token="<unknown>"))
    tokenizer.pre_tokenizer = (
        pre_tokenizers.Split(Regex("."), "isolated") if tokens == "character" else pre_tokenizers.Whitespace()
    )
    specials = ["<pad>", "<unknown>", "<to text>", "<to data>"]
    tokenizer.train_from_iterator(texts, trainer(vocab_size=800, special_tokens=specials, show_progress=False))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(_LONGEST)
    return tokenizer


def _in_turn(groups: Sequence[Sequence[int]]) -> list[int]:
    return [row for turn in zip_longest(*groups) for row in turn if row is not None]
