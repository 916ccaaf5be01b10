"""Reads one control of a labelling config: its labels, its rules, and when it is shown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

from recommender.domain import limits
from recommender.domain.documents import Granularity, Kind, Label, Rules
from recommender.platforms.label_studio.elements import Element, attribute, index_flag, is_on, listed_in, tag_of
from recommender.platforms.label_studio.sources import VARIABLE, path_label

SPAN_TAGS = ("labels", "paragraphlabels", "hypertextlabels")
TYPED_TAGS = ("textarea", "number", "datetime")
CONTROL_TAGS = (*SPAN_TAGS, *TYPED_TAGS, "choices", "taxonomy", "rating", "pairwise", "ranker")
SIDES = ("left", "right")
_USUAL_STARS = 5


@dataclass(frozen=True)
class Condition:
    """A control is shown only while the named choices or labels are selected, or only while they are not."""

    selected: bool
    control: str | None
    values: frozenset[str]


@dataclass(frozen=True)
class Control:
    """A control of a labelling config.

    `type` is that of its results. `conditions` are on the task's choices, and `region_conditions` on a region's. With
    `is_tree`, its labels are paths. With `is_dynamic`, it takes labels from the task, and with `is_open` from anywhere.
    Inside a Repeater, the `index_flag` in its names stands for the number of an item. A Ranker's labels are buckets.
    """

    name: str
    to_name: str
    type: str
    labels: tuple[Label, ...] = ()
    kind: Kind = "text"
    several: bool = False
    conditions: tuple[Condition, ...] = ()
    region_conditions: tuple[Condition, ...] = ()
    rules: Rules = field(default_factory=Rules)
    is_tree: bool = False
    is_dynamic: bool = False
    is_open: bool = False
    index_flag: str = ""
    needs_example: bool = False
    # The repeated object that the control is about, where that is not the one which it is attached to.
    item: str = ""

    @property
    def objects(self) -> list[str]:
        return [part.strip() for part in self.to_name.split(",")]

    def numbered(self, name: str, number: int) -> str:
        return name.replace(self.index_flag, str(number)) if self.index_flag else name

    def number_in(self, name: str) -> int | None:
        """Return the item for which a result has this control's name, or None if it is another control's."""
        pattern = r"(\d{1,9})".join(map(re.escape, self.name.split(self.index_flag)))
        return int(match[1]) if (match := re.fullmatch(pattern, name)) and match.lastindex else None


def read_control(element: Element, name: str, to_name: str, granularity: str) -> Control:
    """`granularity` is that of the object which the control is on."""
    tag, flag = tag_of(element), index_flag(element)
    is_dynamic = bool(VARIABLE.search(element.get("value", ""))) and tag in (*SPAN_TAGS, "choices", "taxonomy")
    is_tree = tag == "taxonomy" or (tag == "choices" and is_on(element, "allowNested"))
    several = (
        attribute(element, "maxUsages") != "1"
        if tag == "taxonomy"
        else attribute(element, "choice").lower() == "multiple"
    )
    kinds: dict[Kind, bool] = {
        "span": tag in SPAN_TAGS or (tag == "taxonomy" and is_on(element, "labeling")),
        "region": is_on(element, "perRegion"),
        "ranking": tag == "ranker",
        "option": tag == "pairwise" or (is_dynamic and not flag),
        "part": bool(flag),
    }
    kind: Kind = next((kind for kind, applies in kinds.items() if applies), "text")
    is_open = is_dynamic or (tag == "taxonomy" and (is_on(element, "legacy") or bool(attribute(element, "apiUrl"))))
    return Control(
        name,
        to_name,
        tag,
        labels_of(element, is_tree=is_tree),
        kind,
        several,
        *_conditions(element),
        _rules(element, granularity if kind == "span" else "", is_tree=is_tree),
        is_tree,
        is_dynamic,
        is_open,
        flag,
        # Nothing says beforehand which of two texts is the better, or how deep in a tree people choose.
        needs_example=kind == "option" and (tag == "pairwise" or is_tree),
    )


def labels_of(control: Element, *, is_tree: bool = False) -> tuple[Label, ...]:
    """Return a control's labels. Results hold a choice's alias where it has one."""
    if tag_of(control) == "rating":
        most = attribute(control, "maxRating")
        stars = min(int(most[:9]), limits.LABELS + 1) if most.isdecimal() else _USUAL_STARS
        return tuple(Label(str(star), f"{star} of {stars} stars") for star in range(1, stars + 1))
    if tag_of(control) == "ranker":
        buckets = [one for one in control if tag_of(one) == "bucket"]
        rest = ["_"] if buckets and not any(is_on(one, "default") for one in buckets) else []
        return tuple(Label(name, name) for name in (*rest, *(one.get("name", "") for one in buckets)))
    if is_tree:
        labels = list(_paths(control, (), (), leaves_only=is_on(control, "leafsOnly")))
    else:
        labels = [
            Label(e.get("alias") or e.get("value", ""), e.get("value", ""), e.get("hint", ""))
            for e in _options(control)
        ]
    return tuple({label.value: label for label in labels}.values())


def _options(parent: Element) -> Iterator[Element]:
    """Yield the choices, also those inside a View. The editor shows one inside another only with `allowNested`."""
    for child in parent:
        if tag_of(child) not in ("choice", "label", "relation"):
            yield from _options(child)
        elif child.get("value"):
            yield child


def _paths(parent: Element, values: tuple[str, ...], names: tuple[str, ...], *, leaves_only: bool) -> Iterator[Label]:
    for choice in _options(parent):
        name = choice.get("value", "")
        path, shown = (*values, choice.get("alias") or name), (*names, name)
        if not (leaves_only and len(choice)):
            yield Label(path_label(path), " / ".join(shown), choice.get("hint", ""))
        yield from _paths(choice, path, shown, leaves_only=leaves_only)


def _rules(control: Element, granularity: str, *, is_tree: bool) -> Rules:
    limited = {"": control} | ({} if is_tree else {e.get("alias") or e.get("value", ""): e for e in _options(control)})
    usages = {name: attribute(element, "maxUsages")[:9] for name, element in limited.items()}
    only, is_date = listed_in(control, "only"), tag_of(control) == "datetime"
    usual_format = "%Y-%m-%d" if only and "time" not in only else "%Y-%m-%dT%H:%M"
    date_format = (
        "%H:%M" if only == {"time"} else "%Y" if only == {"year"} else attribute(control, "format") or usual_format
    )
    return Rules(
        is_on(control, "required"),
        {name: int(most) for name, most in usages.items() if most.isdecimal() and int(most)},
        next((one for one in get_args(Granularity) if one == granularity.lower()), ""),
        attribute(control, "min"),
        attribute(control, "max"),
        date_format if is_date else "",
    )


def _conditions(control: Element) -> tuple[tuple[Condition, ...], tuple[Condition, ...]]:
    on_task, on_region = [], []
    for element in (control, *control.iterancestors()):
        when, watched = attribute(element, "visibleWhen"), attribute(element, "whenTagName") or None
        if when in ("choice-selected", "choice-unselected"):
            on_task.append(Condition(when == "choice-selected", watched, listed_in(element, "whenChoiceValue")))
        elif when == "region-selected" or listed_in(element, "whenLabelValue"):
            on_region.append(Condition(True, watched, listed_in(element, "whenLabelValue")))
    return tuple(on_task), tuple(on_region)
