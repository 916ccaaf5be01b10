"""Fine-tunes a whole encoder on one project's lessons."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    DataCollatorForTokenClassification,
    DataCollatorWithPadding,
    get_linear_schedule_with_warmup,
)

from recommender.bases.hub_models import TextModel, TokenModel, device, load_tokenizer, text_inputs
from recommender.bases.protocol import Base, Brief, Guesses, Item, Lesson

_STEP_SIZE, _FEWEST_STEPS = 16, 40
_LATEST, _MOST_TOKENS = 20_000, 256
# Training starts from scratch and takes minutes, so it waits until this share of the lessons is new, or is withdrawn.
_NEW_SHARE, _WITHDRAWN_SHARE = 0.3, 0.02

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Finetuned:
    name: str
    epochs: int
    rate: float
    tokenizer: Any
    learnt: frozenset[Lesson] = frozenset()
    model: Base | None = None

    @classmethod
    def untrained(cls, name: str, epochs: int, rate: float) -> Finetuned:
        AutoConfig.from_pretrained(name)
        return cls(name, epochs, rate, load_tokenizer(name))

    def predict(self, items: Sequence[Item], brief: Brief) -> Sequence[Guesses]:
        return self.model.predict(items, brief) if self.model else [None] * len(items)

    def learn(self, lessons: Sequence[Lesson], brief: Brief) -> Base:
        lessons, known = lessons[-_LATEST:], len(self.learnt)
        held = frozenset(lessons)
        if len(held - self.learnt) <= _NEW_SHARE * known and len(self.learnt - held) <= _WITHDRAWN_SHARE * known:
            return self
        fewest_classes = 1 if brief.wants_spans else 2
        if len({name for lesson in lessons for name in lesson.classes}) < fewest_classes:
            return replace(self, learnt=frozenset(), model=None)
        # A tokenizer cannot be used by two threads at once.
        tokenizer = copy.deepcopy(self.tokenizer)
        train = self._train_on_tokens if brief.wants_spans else self._train_on_texts
        return replace(self, learnt=held, model=train(lessons, tokenizer))

    def _train_on_texts(self, lessons: Sequence[Lesson], tokenizer: Any) -> Base:
        classes = sorted({name for lesson in lessons for name in lesson.classes})
        several = any(len(lesson.classes) > 1 for lesson in lessons)
        rows = []
        for lesson in lessons:
            row = dict(tokenizer(*text_inputs(lesson.item), truncation=True, max_length=_MOST_TOKENS))
            own = lesson.classes
            row["labels"] = [float(name in own) for name in classes] if several else classes.index(own[0])
            rows.append(row)
        problem = "multi_label_classification" if several else "single_label_classification"
        model = self._new(AutoModelForSequenceClassification, classes, problem_type=problem)
        return TextModel(self._train(model, rows, DataCollatorWithPadding(tokenizer)), tokenizer)

    def _train_on_tokens(self, lessons: Sequence[Lesson], tokenizer: Any) -> Base:
        labels = sorted({guess.label for lesson in lessons for guess in lesson.answer})
        tags, rows = ["O", *(f"{role}-{label}" for label in labels for role in "BI")], []
        for lesson in lessons:
            row = dict(tokenizer(lesson.item.text, truncation=True, return_offsets_mapping=True))
            offsets = row.pop("offset_mapping")
            row["labels"] = [0 if start < end else -100 for start, end in offsets]
            for span, label in sorted((guess.span, guess.label) for guess in lesson.answer if guess.span)[::-1]:
                pieces = [i for i, (start, end) in enumerate(offsets) if start < span[1] and end > span[0]]
                for piece in pieces:
                    row["labels"][piece] = tags.index(f"{'B' if piece == pieces[0] else 'I'}-{label}")
            rows.append(row)
        model = self._new(AutoModelForTokenClassification, tags)
        return TokenModel(self._train(model, rows, DataCollatorForTokenClassification(tokenizer)), tokenizer)

    def _new(self, kind: Any, classes: Sequence[str], **options: str) -> Any:
        torch.manual_seed(0)
        names = {"id2label": dict(enumerate(classes)), "label2id": {name: i for i, name in enumerate(classes)}}
        return kind.from_pretrained(self.name, ignore_mismatched_sizes=True, dtype=torch.float32, **names, **options)

    def _train(self, model: Any, rows: Rows, collate: Any) -> Any:
        steps = max(_FEWEST_STEPS, self.epochs * math.ceil(len(rows) / _STEP_SIZE))
        optimiser = torch.optim.AdamW(model.to(device()).train().parameters(), self.rate, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)  # type: ignore[no-untyped-call]
        generator, batches = torch.Generator().manual_seed(0), list[list[int]]()
        while len(batches) < steps:
            order = torch.randperm(len(rows), generator=generator)
            batches += [some.tolist() for some in torch.split(order, _STEP_SIZE)]
        for batch in batches[:steps]:
            inputs = {name: values.to(device()) for name, values in collate([rows[i] for i in batch]).items()}
            model(**inputs).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        return model.eval()
