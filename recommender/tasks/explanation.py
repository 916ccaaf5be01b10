"""The short reason that goes with a suggestion."""

from collections.abc import Mapping, Sequence

from recommender.documents import FLAG
from recommender.errors import shorten
from recommender.units import Example, Suggestion, Unit

_CITED = 2


def explain(
    unit: Unit, suggestion: Suggestion, precedents: Sequence[Example], names: Mapping[str, str], *, rank: int = 0
) -> str:
    """Why the label at `rank` is offered. `precedents` come nearest first; `names` maps labels to what people read."""

    def name(label: str) -> str:
        return shorten(names.get(label, label))

    label, score = suggestion.ranked[rank]
    parts = [f"{FLAG}: among the least certain."] if suggestion.flagged else []
    parts.append(f"{name(label)}, {min(score, 0.99):.0%}.")
    if precedents and precedents[0].unit.key == unit.key:
        parts.append(f"The same text was labelled {name(precedents[0].label)}.")
    elif precedents:
        supporting = [example for example in precedents if example.label == label][:1]
        chosen = list(dict.fromkeys([*supporting, *precedents]))[:_CITED]
        quotes = [f"“{_quote(example.unit)}” ({name(example.label)})" for example in precedents if example in chosen]
        parts.append(f"Nearest decisions: {'; '.join(quotes)}.")
    else:
        parts.append("No human decision to cite yet; this rests on the labels' names.")
    return " ".join(parts)


def _quote(unit: Unit) -> str:
    return " | ".join(shorten(text, max(70 // len(unit.texts), 15)) for text in unit.texts[:4])
