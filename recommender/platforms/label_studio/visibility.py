"""Which of a task's suggestions the editor would show, given the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from recommender.domain.documents import Advice, Document, Reply
from recommender.platforms.label_studio.config import LabellingConfig
from recommender.platforms.label_studio.control import Condition, Control
from recommender.platforms.label_studio.places import Places

Chosen = Mapping[str, set[str]]


def shown_of(config: LabellingConfig, replies: Mapping[str, Reply], document: Document) -> dict[str, Reply]:
    """Return the advice that would be shown. A choice in a hidden control would be submitted unseen, and learnt."""
    controls = {control.name: control for control in config.controls if control.name in replies}
    places = {name: Places(source, document) for name, source in config.sources.items() if source.over}

    def item_of(control: Control, advice: Advice) -> int | None:
        repeated = places.get(control.item or control.to_name)
        return repeated.number_at(advice.span) if repeated and advice.span else None

    def is_shown(control: Control, item: int | None, shown: Mapping[str, Reply]) -> bool:
        choices, labels = (defaultdict[str, set[str]](set) for _ in range(2))
        for other in (controls[name] for name in shown):
            for one in (one for one in shown[other.name].advice if item is None or item_of(other, one) in (None, item)):
                (choices if other.kind in ("text", "option", "part") else labels)[other.name] |= spellings(
                    other, one.labels
                )
        # A control for the whole task may be shown only while a region is selected, so there must be such a region.
        on_regions = () if control.kind == "region" else control.region_conditions
        return all(holds(one, choices) for one in control.conditions) and all(holds(one, labels) for one in on_regions)

    shown = {name: replies[name] for name in controls}
    while True:
        kept = dict(shown)
        for name in (name for name in shown if controls[name].conditions or controls[name].region_conditions):
            items = [item_of(controls[name], one) for one in shown[name].advice]
            visible = {item for item in set(items) or {None} if is_shown(controls[name], item, shown)}
            advice = tuple(one for one, item in zip(shown[name].advice, items, strict=True) if item in visible)
            kept[name] = replace(shown[name], advice=advice)
            if not visible:
                del kept[name]
        if kept == shown:
            return shown
        shown = kept


def spellings(control: Control, values: Iterable[str]) -> set[str]:
    chosen = set(values)
    return chosen.union(label.name for label in control.labels if label.value in chosen)


def holds(condition: Condition, chosen: Chosen) -> bool:
    watched = [spellings for name, spellings in chosen.items() if condition.control in (None, name)]
    return any(not condition.values or spellings & condition.values for spellings in watched) == condition.selected
