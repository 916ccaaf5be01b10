"""Reads a labelling config: which controls to learn, and where the flag and the explanation go."""

import re
from dataclasses import dataclass
from functools import lru_cache

from lxml import etree

from recommender.documents import FLAG, Label, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.parsing import parse_xml

VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")


@dataclass(frozen=True)
class Condition:
    """A control is shown only while the named choices are selected, or only while they are not."""

    selected: bool
    control: str | None
    values: frozenset[str]


@dataclass(frozen=True)
class Control:
    name: str
    to_name: str
    labels: tuple[Label, ...] = ()
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class LabellingConfig:
    """`fields` holds each Text object's `value`, such as "$text". The flag control's only label is the flag."""

    fields: tuple[str, ...]
    controls: tuple[Control, ...]
    flag: Control | None
    explanation: Control | None

    @property
    def targets(self) -> list[Target]:
        return [Target(control.name, "text", self.fields, control.labels) for control in self.controls]


@lru_cache(maxsize=256)
def read_config(xml: str) -> LabellingConfig:
    """Unsupported controls are left alone. If there is no other, the error says what is wrong with each."""
    root = parse_xml(xml, "The labelling config")
    objects = {e.get("name"): e for e in root.iter() if e.get("name") and not _attribute(e, "toName")}
    texts = [e for e in objects.values() if _tag(e) == "text" and VARIABLE.search(e.get("value", ""))]
    controls, refusals, flag, explanation = [], [], None, None
    for element in root.iter():
        name, to_name = element.get("name"), _attribute(element, "toName")
        if not name or not to_name:
            continue
        labels = _labels(element) if _tag(element) == "choices" else ()
        if flags := tuple(label for label in labels if label.name == FLAG):
            flag = flag or Control(name, to_name, flags)
            if len(labels) > 1:
                refusals.append(f"{shorten(name)!r} offers {FLAG!r}, which needs a Choices control of its own")
        elif _tag(element) == "textarea" and name == "explanation":
            explanation = Control(name, to_name)
        elif reason := _refusal(element, [objects.get(part.strip()) for part in to_name.split(",")], texts):
            refusals.append(f"{shorten(name)!r} {reason}")
        else:
            controls.append(Control(name, to_name, labels, _conditions(element)))
    if not controls:
        raise UnsupportedError(
            f"The labelling config has no control to suggest for{': ' * bool(refusals)}{'; '.join(refusals[:3])}. "
            "Add a single-choice Choices control on a Text object."
        )
    return LabellingConfig(tuple(e.get("value", "") for e in texts), tuple(controls), flag, explanation)


def _refusal(control: etree._Element, objects: list[etree._Element | None], texts: list[etree._Element]) -> str | None:
    choices = [element for element in control.iter() if _tag(element) == "choice"]
    reasons = {
        f"is a {shorten(str(control.tag))} control": _tag(control) != "choices",
        "allows several choices": _attribute(control, "choice").lower() == "multiple",
        "applies to regions": any(_attribute(control, name).lower() == "true" for name in ("perRegion", "perItem")),
        "takes its choices from the task": bool(VARIABLE.search(control.get("value", ""))),
        "has nested choices": any(_tag(child) == "choice" for choice in choices for child in choice),
        "has no choices": not _labels(control),
        "is not on a Text object of the task's data": not any(element in texts for element in objects),
        "reads a text given as a URL, which the server does not fetch": any(
            _attribute(text, "valueType").lower() == "url" for text in texts
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _labels(control: etree._Element) -> tuple[Label, ...]:
    """Results hold a choice's alias where it has one."""
    choices = [(e.get("value", ""), e) for e in control.iter() if _tag(e) == "choice"]
    labels = [Label(e.get("alias") or name, name, e.get("hint", "")) for name, e in choices if name]
    return tuple({label.value: label for label in labels}.values())


def _conditions(control: etree._Element) -> tuple[Condition, ...]:
    conditions = []
    for element in (control, *control.iterancestors()):
        if (when := _attribute(element, "visibleWhen")) in ("choice-selected", "choice-unselected"):
            values = frozenset(value.strip() for value in _attribute(element, "whenChoiceValue").split(",")) - {""}
            conditions.append(Condition(when == "choice-selected", _attribute(element, "whenTagName") or None, values))
    return tuple(conditions)


# The editor ignores the letter case of tags and attribute names.
def _tag(element: etree._Element) -> str:
    return str(element.tag).lower()


def _attribute(element: etree._Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.lower() == name.lower()), "")
