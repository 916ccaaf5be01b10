"""Where replacements for a word come from: WordNet, paraphrase tables, and a masked language model."""

import re
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache

from recommender.domain.arrays import Floats
from recommender.domain.documents import Span
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.threads import Threads
from recommender.encoders.transformer import Transformer
from recommender.errors import EncoderError
from recommender.files.text import read_text

# WordNet's own rules for finding a lemma, by part of speech.
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_FILES = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
# A broader term, a similar adjective, "see also", and a verb of the same group.
_POINTERS = ("@", "&", "^", "$")
_AROUND, _DRAWN = 48, 40


class WordNet:
    """Reads WordNet's database files. If the folder has none, it knows no word.

    NLTK's reader cannot open Debian's files, which lack `lexnames`. With that patched, it took 2.7 times as long to
    load, 3.7 times as long for each word, and 1.9 times the memory. The library `wn` reads another format.
    """

    def __init__(self, folder: Path) -> None:
        self._senses: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        self._irregular: defaultdict[str, list[str]] = defaultdict(list)
        self._data: dict[str, bytes] = {}
        for part in _ENDINGS if (folder / "index.noun").exists() else ():
            self._data[part] = (folder / f"data.{part}").read_bytes()
            for cells in (line.split() for line in read_text(folder / f"index.{part}").splitlines() if line[0] != " "):
                self._senses[cells[0].replace("_", " ")] += [(part, int(one)) for one in cells[-int(cells[2]) :]]
            for form, *lemmas in map(str.split, read_text(folder / f"{part}.exc").splitlines()):
                self._irregular[form] += lemmas

    def lemmas(self, word: str) -> list[str]:
        rules = ((part, *rule.split(":")) for part, some in _ENDINGS.items() for rule in some.split())
        cut = ((part, word.removesuffix(old) + new) for part, old, new in rules if word.endswith(old))
        regular = (lemma for part, lemma in cut if any(part == one for one, _ in self._senses.get(lemma, ())))
        return [one for one in dict.fromkeys([*self._irregular.get(word, ()), *regular, word]) if one in self._senses]

    def related(self, word: str) -> dict[str, tuple[float, float]]:
        """Return each related word's weight as a synonym and as a neighbour. Common senses weigh more."""
        weights: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for lemma in self.lemmas(word):
            ranks = defaultdict[str, int](int)
            for part, offset in self._senses[lemma]:
                ranks[part] += 1
                words, pointers = self._synset(part, offset)
                near = (one for pointer in pointers for one in self._synset(*pointer)[0])
                for column, some in enumerate((words, near)):
                    for one in some:
                        weights[one][column] += 1 / ranks[part]
        return {one: (synonym, near) for one, (synonym, near) in weights.items()}

    def _synset(self, part: str, offset: int) -> tuple[list[str], list[tuple[str, int]]]:
        cells = self._data[part][offset : self._data[part].index(b"|", offset)].decode().split()
        end = 4 + 2 * int(cells[3], 16)
        words = [re.sub(r"\(.*", "", one).replace("_", " ").lower() for one in cells[4:end:2]]
        pointers = (cells[at : at + 3] for at in range(end + 1, end + 1 + 4 * int(cells[end]), 4))
        return words, [(_FILES[kind], int(place)) for symbol, place, kind in pointers if symbol in _POINTERS]


@cache
def wordnet(folder: Path) -> WordNet:
    return WordNet(folder)


@cache
def paraphrase_table(path: Path) -> dict[str, dict[str, float]]:
    """Read a table in PPDB's format, `[TAG] ||| phrase ||| paraphrase ||| features`. Scores are scaled to about 1."""
    table: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for cells in ([cell.strip() for cell in line.split("|||")] for line in read_text(path).splitlines()):
        if len(cells) >= 3 and cells[-1] != "Exclusion":
            score = re.search(r"PPDB2\.0Score=(\d+\.?\d*)", cells[3] if len(cells) > 3 else "")
            table[cells[1].lower()].setdefault(cells[2].lower(), float(score[1]) / 5 if score else 1)
    return dict(table)


class LanguageModel:
    """A masked language model, as a thesaurus that knows the context.

    Its body runs as an 8-bit encoder, which is several times faster, and only its head in torch.
    """

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForMaskedLM

        from recommender.bases.hub_models import load_tokenizer

        try:
            self._tokenizer, self._model = load_tokenizer(name), AutoModelForMaskedLM.from_pretrained(name)
        except OSError as error:
            raise EncoderError(
                f"The language model {name} cannot be loaded. Set `language_model` to a folder."
            ) from error
        self._vectors = torch.nn.functional.normalize(self._model.get_input_embeddings().weight.detach())
        setattr(self._model, self._model.base_model_prefix, _NoBody())
        self._body, self._lock = Transformer(Checkpoint(name, depths=(1.0,))), threading.Lock()
        self._threads, self._read = Threads(), LRUCache[tuple[str, ...], torch.Tensor](400)

    def pieces(self, word: str) -> list[int]:
        with self._lock:
            return self._tokenizer.encode(f" {word}", add_special_tokens=False) or [self._tokenizer.unk_token_id]

    def nearness(self, word: str, others: Sequence[Sequence[int]]) -> list[float]:
        """Return the cosine between a word's vector and those of others, given by their pieces."""
        means = torch.nn.functional.normalize(
            torch.stack([self._vectors[list(one)].mean(0) for one in (self.pieces(word), *others)])
        )
        return (means[1:] @ means[0]).tolist()

    def likeliest(self, scores: torch.Tensor) -> list[str]:
        with self._lock:
            words = [self._tokenizer.decode([piece]).strip() for piece in scores.topk(_DRAWN).indices.tolist()]
        return [word.lower() for word in words if word.isalpha()]

    def surprising(self, text: str, among: Collection[Span]) -> list[Span]:
        """Return those of some words that the model would not put there, although it sees them."""
        with self._lock:
            inputs = self._tokenizer(text, truncation=True, return_offsets_mapping=True)
        ids, spans = inputs["input_ids"], [*map(tuple, inputs["offset_mapping"])]
        if not (rows := [row for row, span in enumerate(spans) if span in among]):
            return []
        own = self._predict(self._body.states(ids)[0, rows])[range(len(rows)), [ids[row] for row in rows]].exp()
        return [spans[row] for row, chance in zip(rows, own, strict=True) if chance < 0.01]

    def read(self, gaps: Sequence[tuple[str, ...]]) -> list[torch.Tensor]:
        """Return two rows of log-probabilities for each gap: what comes before a word, the word, and what follows.

        One is by the context alone, and one beside the original, which asks for the same meaning.
        """
        with self._lock:
            known = {gap: self._read[gap] for gap in gaps if gap in self._read}
        if missing := [gap for gap in dict.fromkeys(gaps) if gap not in known]:
            states = self._threads.map(self._state_of_mask, [one for gap in missing for one in self._masked(*gap)])
            # The head is larger than the processor's cache, so it is fetched once for all gaps.
            fresh = dict(zip(missing, torch.split(self._predict(np.stack([*states])).half(), 2), strict=True))
            known |= fresh
            with self._lock:
                self._read.update(fresh)
        return [known[gap] for gap in gaps]

    def _masked(self, before: str, word: str, after: str) -> list[list[str]]:
        # Half a word at the edge would cost more pieces than a whole one.
        before = before if len(before) <= _AROUND else before[-_AROUND:].split(" ", 1)[-1]
        after = after if len(after) <= _AROUND else after[:_AROUND].rsplit(" ", 1)[0]
        masked = f"{before} {self._tokenizer.mask_token} {after}"
        return [[masked], [f"{before} {word} {after}", masked]]

    def _state_of_mask(self, texts: Sequence[str]) -> Floats:
        with self._lock:
            ids = self._tokenizer(*texts, truncation=True)["input_ids"]
        state: Floats = self._body.states(ids)[0, np.equal(ids, self._tokenizer.mask_token_id)][-1]
        return state

    @torch.inference_mode()
    def _predict(self, states: Floats) -> torch.Tensor:
        """Return log-probabilities over the vocabulary for each token."""
        logits: torch.Tensor = self._model(inputs_embeds=torch.from_numpy(states)[None]).logits[0]
        return logits.log_softmax(1)


class _NoBody(torch.nn.Module):
    """Hands finished token vectors to the head, whose layers each architecture names in its own way."""

    def forward(self, *_: object, inputs_embeds: torch.FloatTensor, **__: object) -> object:
        from transformers.modeling_outputs import BaseModelOutput

        return BaseModelOutput(inputs_embeds)


@cache
def language_model(name: str) -> LanguageModel:
    return LanguageModel(name)
