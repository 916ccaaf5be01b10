"""Reads a labelling config: what is on show, which controls to learn, and where the flag and the explanation go."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from recommender.domain.documents import FLAG, Target
from recommender.errors import UnsupportedError, shorten
from recommender.platforms.label_studio.control import CONTROL_TAGS, TYPED_TAGS, Control, labels_of, read_control
from recommender.platforms.label_studio.elements import Element, attribute, is_on, repeaters_around, tag_of
from recommender.platforms.label_studio.sources import OBJECT_TAGS, VARIABLE, Source
from recommender.platforms.parsing import parse_xml

# A choice that no control offers. Whatever waits for it counts as hidden.
NEVER = "never"
EXPLANATION = "explanation"

_MEDIA_TAGS = ("image", "audio", "audioplus", "video", "timeseries", "pdf")
_ON_MEDIA = "is on an image, audio, video or other data that is no text"
_MARKABLE_TAGS = ("text", "hypertext", "paragraphs")
_TYPED: dict[str, Literal["number", "date"]] = {"number": "number", "datetime": "date"}
_QUESTION = re.compile(r"question|query|(?<![a-z])q(?![a-z])|frage|pregunta|domanda|vraag", re.IGNORECASE)
_ANSWER = re.compile(r"answer|(?<![a-z])ans(?![a-z])|antwort|respuesta|réponse|risposta", re.IGNORECASE)


@dataclass(frozen=True)
class LabellingConfig:
    """What a labelling config says.

    `controls` lists those that others rest on first. `flags` are the controls that offer the flag, each with that as
    its only label. The machine's flag goes in the first, and a person may tick any. `refusals` says for each
    unsupported control why it is left alone. `media` names the objects on show that cannot be read.
    """

    sources: dict[str, Source]
    controls: tuple[Control, ...]
    flags: tuple[Control, ...]
    explanation: Control | None
    refusals: dict[str, str]
    media: tuple[str, ...] = ()

    @property
    def flag(self) -> Control | None:
        return self.flags[0] if self.flags else None

    @property
    def submits_explanation(self) -> bool:
        """False where the editor takes the explanation for hidden, and so leaves it out of annotations."""
        return not (self.explanation and any(NEVER in one.values for one in self.explanation.conditions))

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields on show. Labels that come from the task are no part of what is labelled."""
        shown = (source for source in self.sources.values() if not source.tag.endswith("labels"))
        return tuple(dict.fromkeys(source.field for source in shown))

    @property
    def targets(self) -> list[Target]:
        return [self._target(control) for control in self.controls]

    def may_be_comment(self, control: Control) -> bool:
        return control.type == "textarea" and not control.rules.is_required and len(self.controls) > 1

    def field_of(self, control: Control) -> str:
        """Return the field in which a control's spans, parts or options lie."""
        if control.type == "pairwise":
            return f"sides of {control.name}"
        return self.sources[control.name if control.kind == "option" else control.item or control.to_name].field

    def _target(self, control: Control) -> Target:
        own = () if control.kind == "text" else (self.field_of(control),)
        sides = [self.sources[name].field for name in control.objects] if control.type == "pairwise" else []
        others = tuple(field for field in self.fields if field not in (*own, *sides))
        reads_all = control.kind in ("text", "part", "option", "ranking")
        question = _question_of(control, self.sources) if control.kind == "answer" else None
        fields = (*own, *others) if reads_all else (*own, *([question.field] if question else []))
        repeated = {source.field for source in self.sources.values() if source.over}
        spans = tuple(one.name for one in self.controls if (one.kind, one.to_name) == ("span", control.to_name))
        shown: Literal["sometimes shown", "always shown"] = (
            "sometimes shown" if control.conditions or control.region_conditions else "always shown"
        )
        has_labels = control.type not in TYPED_TAGS and control.kind not in ("option", "ranking")
        return Target(
            control.name,
            control.kind,
            fields,
            control.labels if has_labels else None,
            several=control.several,
            hosts=spans if control.kind in ("region", "relation") else (),
            partners=spans if control.kind == "relation" else (),
            free_text="always" if control.type in TYPED_TAGS else "",
            optional=shown if self.may_be_comment(control) else "",
            typed=_TYPED.get(control.type, ""),
            context=tuple(field for field in others if field not in fields),
            listed=tuple(f for f in fields if f in repeated) if control.kind == "part" else own if reads_all else (),
            is_open=control.is_open,
            needs_example=control.needs_example,
            rules=control.rules,
        )


@lru_cache(maxsize=256)
def read_config(xml: str) -> LabellingConfig:
    """Read the supported controls. If there is none, raise an error that says what is wrong with each of the others."""
    root = parse_xml(xml, "The labelling config")
    bound = [e for e in root.iter() if VARIABLE.search(e.get("value", "") or attribute(e, "valueList"))]
    objects = {e.get("name") or e.get("value", ""): e for e in bound if tag_of(e) in OBJECT_TAGS}
    sources = {name: Source.of(element) for name, element in objects.items()}
    media = [e.get("name", "") for e in bound if tag_of(e) in _MEDIA_TAGS]
    controls, refusals, flags, explanation = [], {}, [], None
    for element in root.iter():
        name, to_name = element.get("name", ""), attribute(element, "toName")
        if name and not to_name and tag_of(element) in CONTROL_TAGS:
            refusals[name] = "has no toName, so Label Studio stores no answer for it"
        if not name or not to_name or tag_of(element) in OBJECT_TAGS:
            continue
        control = _control(element, name, to_name, objects)
        if control.type == "choices" and (offered := tuple(label for label in control.labels if label.name == FLAG)):
            if control.kind == "text":
                flags.append(Control(name, to_name, "choices", offered))
            if len(control.labels) > 1:
                refusals[name] = f"offers {FLAG!r}, which needs a Choices control of its own"
        elif control.type == "textarea" and name == EXPLANATION:
            explanation = control
        elif reason := _ON_MEDIA if set(control.objects) <= set(media) else _refusal(element, control, objects, xml):
            refusals[name] = reason
        else:
            sources |= {name: Source.of(element, control.labels)} if control.is_dynamic else {}
            controls.append(control)

    if (
        media
        and (written := [one.name for one in controls if one.type == "textarea"])
        and all(one.type == "textarea" or one.kind != "text" for one in controls)
    ):
        reason = f"belongs to questions about {shorten(media[0])!r}, and images, audio and video cannot be read"
        controls, refusals = [], refusals | dict.fromkeys([*written, *(one.name for one in controls)], reason)
    controls = [replace(one, kind="answer") if _is_answer(one, controls, sources) else one for one in controls]
    controls = _with_regions(controls, root, refusals)
    if not controls:
        named = [f"{shorten(name)!r} {reason}" for name, reason in refusals.items()]
        reasons = f": {'; '.join(named[:3])}" if named else ""
        raise UnsupportedError(
            f"The labelling config has no control to suggest for{reasons}. "
            "Add one such as Choices, Labels or TextArea on a text of the task's data; docs/tasks.md lists them all."
        )
    return LabellingConfig(sources, tuple(controls), tuple(flags), explanation, refusals, tuple(media))


def _control(element: Element, name: str, to_name: str, objects: dict[str, Element]) -> Control:
    shown = objects.get(to_name)
    control = read_control(element, name, to_name, "" if shown is None else attribute(shown, "granularity"))
    if shown is not None and control.kind == "region" and tag_of(shown) == "chat":
        # The messages of a task's data are no regions. Only answers that people give without a message can be followed.
        return replace(control, kind="text", region_conditions=(), needs_example=True)
    if control.kind == "part" and (shown is None or control.index_flag not in shown.get("value", "")):
        # The control is repeated and its object is not, so it is about the first object that is.
        siblings = (name for name, one in objects.items() if control.index_flag in one.get("value", ""))
        return replace(control, item=next(siblings, ""))
    return control


def _refusal(element: Element, control: Control, objects: dict[str, Element], xml: str) -> str | None:
    on = [objects[name] for name in (control.item or control.to_name).replace(" ", "").split(",") if name in objects]
    on = on or ([objects[control.to_name]] if control.to_name in objects else [])
    tags, reads_all = {tag_of(one) for one in on}, control.kind not in ("span", "region")
    by_url = (attribute(one, "valueType").lower() == "url" for one in (objects.values() if reads_all else on))
    has_options = control.labels or control.is_open or control.type in (*TYPED_TAGS, "pairwise", "ranker")
    options = [Source.of(one) for one in ([element] if control.is_dynamic else on if control.kind == "ranking" else [])]
    reasons = {
        f"is a {shorten(str(element.tag))} control": control.type not in CONTROL_TAGS,
        "applies to the items of a list of images": is_on(element, "perItem"),
        "lies in a Repeater within another": len(repeaters_around(element)) > 1,
        "has no choices": not (has_options or is_on(element, "allowEmpty")),
        "is not on a text of the task's data": not on,
        "needs two texts of the task's data": control.type == "pairwise" and len(on) != 2,
        "needs a List": control.kind == "ranking" and tags != {"list"},
        "cannot be served inside a Repeater": bool(control.index_flag)
        and (control.kind in ("option", "ranking") or (not reads_all and tags != {"text"})),
        "needs a Text, HyperText or Paragraphs object": not reads_all and tags.isdisjoint(_MARKABLE_TAGS),
        "marks stretches of audio, which cannot be read": not reads_all
        and any(attribute(one, "audioUrl") for one in on),
        "reads a text given as a URL, which the server does not fetch": any(by_url),
        "chooses among images, which cannot be read": any(
            one.read(data).has_media for one in options for data in _examples_in(xml)
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _examples_in(xml: str) -> Iterator[dict[str, Any]]:
    """Yield the data of the example task that a config may hold in a comment."""
    for comment in xml.split("<!--")[1:]:
        with suppress(RecursionError, ValueError):
            task = json.loads(comment.partition("-->")[0], strict=False)
            task = task[0] if isinstance(task, list) and task else task
            if isinstance(task, dict) and isinstance(data := task.get("data", task), dict):
                yield data


def _is_answer(control: Control, controls: Sequence[Control], sources: dict[str, Source]) -> bool:
    """Return whether a control marks the one span that answers a question on show."""
    is_alone = not any(one.kind == "region" and one.to_name == control.to_name for one in controls)
    is_single = control.kind == "span" and len(control.labels) == 1 and not (control.is_open or control.index_flag)
    return is_alone and is_single and _question_of(control, sources) is not None


def _question_of(control: Control, sources: dict[str, Source]) -> Source | None:
    """Go by the names: of the other text, or else of the control and its label."""
    others = [one for one in sources.values() if one.field != sources[control.to_name].field]
    asking = [one for one in others if _QUESTION.search(f"{one.name} {one.field}")]
    is_named_answer = _ANSWER.search(f"{control.name} {control.labels[0].name}")
    return next(iter(asking or (others if is_named_answer else ())), None)


def _with_regions(controls: Sequence[Control], root: Element, refusals: dict[str, str]) -> list[Control]:
    """Return the controls with those on regions last, and with relations. Those that have no regions are refused."""
    marked = list(dict.fromkeys(control.to_name for control in controls if control.kind == "span"))
    on_regions = {control.name for control in controls if control.kind == "region"}
    kept = [control for control in controls if control.name not in on_regions]
    for control in (control for control in controls if control.name in on_regions):
        if control.to_name in marked:
            on_task = tuple(one for one in control.conditions if one.control not in on_regions)
            on_region = (*control.region_conditions, *(one for one in control.conditions if one not in on_task))
            kept.append(replace(control, conditions=on_task, region_conditions=on_region))
        else:
            refusals[control.name] = "applies to regions, which no Labels control marks"
    # Relations have no control of their own in results, and join regions of any object.
    if (relations := next((e for e in root.iter() if tag_of(e) == "relations"), None)) is not None:
        labels, several = labels_of(relations), attribute(relations, "choice").lower() != "single"
        kept += [Control(f"relations in {name}", name, "relation", labels, "relation", several) for name in marked]
    return kept
