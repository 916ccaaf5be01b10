"""Reads a labelling config: which controls to learn, and where the flag and the explanation go."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from lxml import etree

from recommender.domain import limits
from recommender.domain.documents import FLAG, PARAGRAPH_BREAK, Kind, Label, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.parsing import parse_xml

VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")
# A choice that no control offers. Whatever waits for it counts as hidden.
NEVER = "never"
EXPLANATION = "explanation"

_OBJECT_TAGS = ("text", "paragraphs", "table")
_SPAN_TAGS, _CHOICE_TAGS = ("labels", "paragraphlabels"), ("choices", "taxonomy", "rating", "textarea")
_USUAL_STARS = 5


@dataclass(frozen=True)
class Condition:
    """A control is shown only while the named choices or labels are selected, or only while they are not."""

    selected: bool
    control: str | None
    values: frozenset[str]


@dataclass(frozen=True)
class Source:
    """A Text or Paragraphs object. `value` is its attribute, such as "$text". Paragraphs have a `text_key`."""

    name: str
    value: str
    text_key: str | None = None

    @property
    def field(self) -> str:
        """Names the data on show, so that what is learnt outlasts any change to the wording around it."""
        return PARAGRAPH_BREAK.join(match[0] for match in VARIABLE.finditer(self.value))


@dataclass(frozen=True)
class Control:
    """A control of a labelling config.

    `type` is that of its results. `conditions` are on the task's choices, and `region_conditions` on a region's.
    """

    name: str
    to_name: str
    type: str
    labels: tuple[Label, ...] = ()
    kind: Kind = "text"
    several: bool = False
    conditions: tuple[Condition, ...] = ()
    region_conditions: tuple[Condition, ...] = ()
    is_required: bool = False


@dataclass(frozen=True)
class LabellingConfig:
    """What a labelling config says.

    `controls` lists those that others rest on first. `flags` are the controls that offer the flag, each with that as
    its only label. The machine's flag goes in the first, and a person may tick any. `refusals` says for each
    unsupported control why it is left alone.
    """

    sources: dict[str, Source]
    controls: tuple[Control, ...]
    flags: tuple[Control, ...]
    explanation: Control | None
    refusals: dict[str, str]

    @property
    def flag(self) -> Control | None:
        return self.flags[0] if self.flags else None

    @property
    def submits_explanation(self) -> bool:
        """False where the editor takes the explanation for hidden, and so leaves it out of annotations."""
        return not (self.explanation and any(NEVER in one.values for one in self.explanation.conditions))

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.field for source in self.sources.values()))

    @property
    def targets(self) -> list[Target]:
        return [self._target(control) for control in self.controls]

    def may_be_comment(self, control: Control) -> bool:
        return control.type == "textarea" and not control.is_required and len(self.controls) > 1

    def _target(self, control: Control) -> Target:
        fields = self.fields if control.kind == "text" else (self.sources[control.to_name].field,)
        spans = tuple(one.name for one in self.controls if (one.kind, one.to_name) == ("span", control.to_name))
        shown: Literal["sometimes shown", "always shown"] = (
            "sometimes shown" if control.conditions or control.region_conditions else "always shown"
        )
        return Target(
            control.name,
            control.kind,
            fields,
            None if control.type == "textarea" else control.labels,
            several=control.several,
            hosts=spans if control.kind in ("region", "relation") else (),
            partners=spans if control.kind == "relation" else (),
            free_text="always" if control.type == "textarea" else "",
            optional=shown if self.may_be_comment(control) else "",
        )


@lru_cache(maxsize=256)
def read_config(xml: str) -> LabellingConfig:
    """Read the supported controls. If there is none, raise an error that says what is wrong with each of the others."""
    root = parse_xml(xml, "The labelling config")
    objects = [e for e in root.iter() if _tag(e) in _OBJECT_TAGS and VARIABLE.search(e.get("value", ""))]
    sources = {source.name: source for source in map(_source, objects)}
    by_url = {e.get("name", "") for e in objects if _attribute(e, "valueType").lower() == "url"}
    controls, refusals, flags, explanation = [], {}, [], None
    for element in root.iter():
        name, to_name = element.get("name"), _attribute(element, "toName")
        if not name or not to_name:
            continue
        control = _control(element, name, to_name)
        if control.type == "choices" and (offered := tuple(label for label in control.labels if label.name == FLAG)):
            if control.kind == "text":
                flags.append(Control(name, to_name, "choices", offered))
            if len(control.labels) > 1:
                refusals[name] = f"offers {FLAG!r}, which needs a Choices control of its own"
        elif control.type == "textarea" and name == EXPLANATION:
            explanation = control
        elif reason := _refusal(element, control, sources, by_url):
            refusals[name] = reason
        else:
            controls.append(control)

    marked = list(dict.fromkeys(control.to_name for control in controls if control.kind == "span"))
    orphans = [control for control in controls if control.kind == "region" and control.to_name not in marked]
    refusals |= {control.name: "applies to regions, which no Labels control marks" for control in orphans}
    controls = sorted((one for one in controls if one not in orphans), key=lambda control: control.kind == "region")
    # Relations have no control of their own in results, and join regions of any object.
    if (relations := next((e for e in root.iter() if _tag(e) == "relations"), None)) is not None:
        labels, several = _labels(relations), _attribute(relations, "choice").lower() != "single"
        controls += [Control(f"relations in {name}", name, "relation", labels, "relation", several) for name in marked]
    if not controls:
        named = [f"{shorten(name)!r} {reason}" for name, reason in refusals.items()]
        reasons = f": {'; '.join(named[:3])}" if named else ""
        raise UnsupportedError(
            f"The labelling config has no control to suggest for{reasons}. "
            "Add Choices, Taxonomy, Rating, Labels or TextArea on a Text or Paragraphs object; "
            "docs/tasks.md has the details."
        )
    return LabellingConfig(sources, tuple(controls), tuple(flags), explanation, refusals)


def path_label(path: Sequence[object]) -> str:
    """Return the label for a path through a taxonomy."""
    return json.dumps([str(step) for step in path], ensure_ascii=False)


def _source(element: etree._Element) -> Source:
    text_key = (_attribute(element, "textKey") or "text") if _tag(element) == "paragraphs" else None
    return Source(element.get("name", ""), element.get("value", ""), text_key)


def _control(element: etree._Element, name: str, to_name: str) -> Control:
    tag = _tag(element)
    kind: Kind = "region" if _is_on(element, "perRegion") else "text"
    if tag in _SPAN_TAGS or (tag == "taxonomy" and _is_on(element, "labeling")):
        kind = "span"
    several = _attribute(element, "choice").lower() == "multiple"
    if tag == "taxonomy":
        several = _attribute(element, "maxUsages") != "1"
    return Control(
        name, to_name, tag, _labels(element), kind, several, *_conditions(element), _is_on(element, "required")
    )


def _refusal(element: etree._Element, control: Control, sources: dict[str, Source], by_url: set[str]) -> str | None:
    objects = [part.strip() for part in control.to_name.split(",")] if control.kind == "text" else [control.to_name]
    nested = any(_tag(child) == "choice" for choice in element.iter() if _tag(choice) == "choice" for child in choice)
    reasons = {
        f"is a {shorten(str(element.tag))} control": control.type not in (*_SPAN_TAGS, *_CHOICE_TAGS),
        "applies to the items of a list": _is_on(element, "perItem"),
        "takes its choices from the task": bool(VARIABLE.search(element.get("value", ""))),
        "has nested choices, which need a Taxonomy": nested and control.type == "choices",
        "has no choices": not (control.labels or control.type == "textarea" or _is_on(element, "allowEmpty")),
        "is not on a Text object of the task's data": not any(name in sources for name in objects),
        "reads a text given as a URL, which the server does not fetch": bool(
            by_url if control.kind == "text" else by_url.intersection(objects)
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _labels(control: etree._Element) -> tuple[Label, ...]:
    """Return a control's labels. Results hold a choice's alias where it has one."""
    if _tag(control) == "rating":
        most = _attribute(control, "maxRating")
        stars = min(int(most[:9]), limits.LABELS + 1) if most.isdecimal() else _USUAL_STARS
        return tuple(Label(str(star), f"{star} of {stars} stars") for star in range(1, stars + 1))
    if _tag(control) == "taxonomy":
        labels = list(_paths(control, (), (), leaves_only=_is_on(control, "leafsOnly")))
    else:
        options = [(e.get("value", ""), e) for e in control.iter() if _tag(e) in ("choice", "label", "relation")]
        labels = [Label(e.get("alias") or name, name, e.get("hint", "")) for name, e in options if name]
    return tuple({label.value: label for label in labels}.values())


def _paths(
    parent: etree._Element, values: tuple[str, ...], names: tuple[str, ...], *, leaves_only: bool
) -> Iterator[Label]:
    for choice in (child for child in parent if _tag(child) == "choice" and child.get("value")):
        name = choice.get("value", "")
        path, shown = (*values, choice.get("alias") or name), (*names, name)
        if not (leaves_only and len(choice)):
            yield Label(path_label(path), " / ".join(shown), choice.get("hint", ""))
        yield from _paths(choice, path, shown, leaves_only=leaves_only)


def _conditions(control: etree._Element) -> tuple[tuple[Condition, ...], tuple[Condition, ...]]:
    on_task, on_region = [], []
    for element in (control, *control.iterancestors()):
        when, watched = _attribute(element, "visibleWhen"), _attribute(element, "whenTagName") or None
        if when in ("choice-selected", "choice-unselected"):
            on_task.append(Condition(when == "choice-selected", watched, _values(element, "whenChoiceValue")))
        elif when == "region-selected" or _values(element, "whenLabelValue"):
            on_region.append(Condition(True, watched, _values(element, "whenLabelValue")))
    return tuple(on_task), tuple(on_region)


# The editor ignores the letter case of tags and attribute names.
def _tag(element: etree._Element) -> str:
    return str(element.tag).lower()


def _attribute(element: etree._Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.lower() == name.lower()), "")


def _is_on(element: etree._Element, name: str) -> bool:
    return _attribute(element, name).lower() == "true"


def _values(element: etree._Element, name: str) -> frozenset[str]:
    return frozenset(value.strip() for value in _attribute(element, name).split(",")) - {""}
