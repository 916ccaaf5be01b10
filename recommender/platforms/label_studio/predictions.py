"""Advice becomes a prediction."""

import math
from collections.abc import Mapping
from typing import Any

from recommender.documents import FLAG, Advice
from recommender.platforms.label_studio.config import Condition, Control, LabellingConfig


def write_prediction(config: LabellingConfig, advice: Mapping[str, Advice], version: str) -> dict[str, Any] | list[Any]:
    """One task's entry in a predict reply, from the advice by control name. An empty list abstains."""
    shown = _visible(config, advice)
    if not shown:
        return []
    best = {control: advice[control.name].options[0] for control in shown}
    results = [
        _result(
            control, "choices", {"choices": [option.label]}, score=option.score, meta={"text": [option.explanation]}
        )
        for control, option in best.items()
    ]
    flagged = [control for control in shown if advice[control.name].flagged]
    if config.flag and flagged:
        results.append(_result(config.flag, "choices", {"choices": [config.flag.labels[0].value]}))
    if config.explanation:
        lines = [option.explanation for option in best.values()]
        if len(config.controls) > 1:
            lines = [f"{control.name}: {line}" for control, line in zip(shown, lines, strict=True)]
            lines[:0] = [f"{FLAG}: {', '.join(control.name for control in flagged)}."] if flagged else []
        results.append(_result(config.explanation, "textarea", {"text": lines}, readonly=True))
    return {"result": results, "score": math.prod(option.score for option in best.values()), "model_version": version}


def _visible(config: LabellingConfig, advice: Mapping[str, Advice]) -> list[Control]:
    """A choice in a hidden control would be submitted unseen, and then learnt as a person's decision."""
    shown = [control for control in config.controls if control.name in advice]
    while True:
        chosen = {control.name: _spellings(control, advice[control.name].options[0].label) for control in shown}
        kept = [control for control in shown if all(_holds(condition, chosen) for condition in control.conditions)]
        if len(kept) == len(shown):
            return shown
        shown = kept


def _spellings(control: Control, value: str) -> set[str]:
    return {value, *(label.name for label in control.labels if label.value == value)}


def _holds(condition: Condition, chosen: Mapping[str, set[str]]) -> bool:
    watched = [spellings for name, spellings in chosen.items() if condition.control in (None, name)]
    return any(not condition.values or spellings & condition.values for spellings in watched) == condition.selected


def _result(control: Control, kind: str, value: dict[str, Any], **extras: Any) -> dict[str, Any]:
    return {"from_name": control.name, "to_name": control.to_name, "type": kind, "value": value, **extras}
