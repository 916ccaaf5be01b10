"""Runs text, token and zero-shot classifiers of `transformers`, on a GPU if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    pipeline,
)
from transformers.utils import logging

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item
from recommender.errors import BaseError

_MOST_TOKENS, _OVERLAP = 512, 32
# Each label costs a zero-shot model one pass over the text.
_PAIRS_AT_ONCE = 16


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_tokenizer(name: str) -> Any:
    # A server's log has no use for a progress bar or a table of weights at each fit.
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.model_max_length = min(tokenizer.model_max_length, _MOST_TOKENS)
    return tokenizer


def load_model(name: str, task: str | None, hypothesis: str) -> Base:
    config, tokenizer = AutoConfig.from_pretrained(name), load_tokenizer(name)
    architecture = "".join(config.architectures or ())
    if "Classification" not in architecture:
        raise BaseError(f'{name} has no classification head; use kind = "finetune" to train one')
    if task == "token" or (task is None and "TokenClassification" in architecture):
        return TokenModel(AutoModelForTokenClassification.from_pretrained(name), tokenizer)
    model = AutoModelForSequenceClassification.from_pretrained(name).to(device())
    if task == "zero-shot" or (task is None and any(label.lower() == "entailment" for label in config.label2id)):
        classify = pipeline("zero-shot-classification", model, tokenizer=tokenizer, device=device())
        return ZeroShotModel(classify, hypothesis, TextModel(model, tokenizer) if task is None else None)
    return TextModel(model, tokenizer)


def text_inputs(item: Item) -> tuple[str, ...]:
    """Return the model's inputs. Two texts go in as a pair, as models for inference expect them."""
    return item.texts if len(item.texts) == 2 else (item.marked,)


@dataclass(frozen=True)
class TextModel:
    """A long text gets the mean of its windows' scores."""

    model: Any
    tokenizer: Any

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        brief.require("text", "region", "relation")
        return [self._classify(text_inputs(item)) for item in items]

    @torch.inference_mode()
    def _classify(self, texts: tuple[str, ...]) -> list[Guess]:
        config, is_single = self.model.config, len(texts) == 1
        windows = self.tokenizer(*texts, truncation=True, padding=True, return_overflowing_tokens=is_single)
        names, place = self.tokenizer.model_input_names, self.model.device
        inputs = {name: torch.tensor(windows[name], device=place) for name in names}
        # A pair comes as one window, without the axis of the windows.
        inputs = {name: values.view(-1, values.shape[-1]) for name, values in inputs.items()}
        lengths = inputs["attention_mask"].sum(1)
        rows = [self.model(**{n: v[row : row + 1] for n, v in inputs.items()}).logits[0] for row in range(len(lengths))]
        logits = (lengths / lengths.sum()) @ torch.stack(rows).float()
        is_open = config.problem_type == "multi_label_classification" or len(logits) == 1
        scores = logits.sigmoid() if is_open else logits.softmax(0)
        return [Guess(config.id2label[number], score) for number, score in enumerate(scores.tolist())]


class TokenModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._find: Any = pipeline(
            "token-classification",
            model,
            tokenizer=tokenizer,
            device=device(),
            aggregation_strategy="first",
            stride=_OVERLAP,
        )

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        brief.require("span", "token", "region")
        return [self._guesses(item.text) for item in items]

    def _guesses(self, text: str) -> list[Guess]:
        found = (one for one in self._find(text) if one["start"] < one["end"])
        return [Guess(one["entity_group"], one["score"], (one["start"], one["end"])) for one in found]


@dataclass(frozen=True)
class ZeroShotModel:
    """Classifies by testing a hypothesis for each label.

    `pairs` is the same model as a classifier, which is what a task on two texts wants of it.
    """

    classify: Any
    hypothesis: str
    pairs: TextModel | None

    def predict(self, items: Sequence[Item], brief: Brief) -> Sequence[Guesses]:
        brief.require("text", "region", "relation")
        if self.pairs and len(items[0].texts) == 2:
            return self.pairs.predict(items, brief)
        if not (values := {label.name.replace("_", " "): label.value for label in brief.labels}):
            return [None] * len(items)
        options = {"hypothesis_template": self.hypothesis, "multi_label": brief.several, "batch_size": _PAIRS_AT_ONCE}
        results = (self.classify(item.marked, candidate_labels=list(values), **options) for item in items)
        return [
            [Guess(values[name], score) for name, score in zip(one["labels"], one["scores"], strict=True)]
            for one in results
        ]
