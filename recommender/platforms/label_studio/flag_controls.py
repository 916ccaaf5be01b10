"""Adds the flag and the reason to a labelling config."""

import difflib
import re
from itertools import chain, count
from xml.sax.saxutils import quoteattr

from recommender.domain.documents import FLAG
from recommender.platforms.label_studio.config import EXPLANATION, NEVER, LabellingConfig, read_config
from recommender.platforms.parsing import parse_xml

_ATTACHABLE = ("text", "hypertext", "paragraphs", "chat", "table", "list")

# A Header bound to task data would need a call for each task, and Label Studio loads the task before it asks us.
# The editor leaves hidden controls out of an annotation. The inner View is always hidden to it, and the style shows it
# all the same. So the reason arrives with each prediction, and is never submitted. A TextArea inherits no condition.
_BLOCK = """\
  <View>
    <Style>
      .araida-reason {{ display: block !important; margin-top: 1em }}
      .araida-reason form {{ display: none }}
      .araida-reason [data-testid=htx-textbox-content] {{ background: none; border: 0; min-height: 0; padding: 0 }}
    </Style>
    <View className="araida-reason" visibleWhen="choice-selected" {never}>
      <Choices name="{flag}" toName={source} choice="multiple"><Choice value="{FLAG}"/></Choices>
      <TextArea name="{EXPLANATION}" toName={source} maxSubmissions="1" editable="false" {never}/>
    </View>
    <Choices name="{box}" toName={source} choice="multiple">
      <Choice value="{FLAG}" alias="A person asked for an expert"/>
    </Choices>
    <Header style="font-size: 13px; font-weight: normal; margin: 0" value="Unsure? Tick this box and submit, \
and an expert decides. To take that back, untick it and press Update."/>
  </View>
"""


def with_our_controls(xml: str, *, renew: bool = False) -> str:
    """Return the config with the flag and the reason. The rest of its text stays as it is.

    A config that has both as plain controls, which are submitted, is changed only with `renew`.
    """
    config = read_config(xml)
    if config.flag and config.explanation and not (renew and config.submits_explanation):
        return xml
    # The plain controls are replaced under their own names, because annotations may hold results for them.
    flag = config.flag.name if config.flag and config.flag.name not in config.refusals else None
    bare = _without(_without(xml, "Choices", flag), "TextArea", EXPLANATION)
    names = {element.get("name") for element in parse_xml(bare, "The config").iter()}
    flag = flag if flag and flag not in names else _unused(names, "review", "send_to_expert")
    box, source = _unused(names | {flag}, "ask"), quoteattr(_object_for_the_flag(config))
    never = f'whenTagName="{box}" whenChoiceValue="{NEVER}"'
    block = _BLOCK.format(flag=flag, box=box, source=source, never=never, FLAG=FLAG, EXPLANATION=EXPLANATION)
    if EXPLANATION in names:
        block = _without(block, "TextArea", EXPLANATION)
    if config.flag and flag == config.flag.name and (alias := config.flag.labels[0].value) != FLAG:
        block = block.replace(f'"{FLAG}"/>', f'"{FLAG}" alias={quoteattr(alias)}/>', 1)
    bare = re.sub(r'\s*<View style="margin-top: 1em">\s*</View>', "", bare)
    end = bare.lower().rindex("</view")
    is_complete = config.flag and EXPLANATION in names
    return xml if is_complete else f"{bare[:end].rstrip()}\n{block}{bare[end:]}"


def _object_for_the_flag(config: LabellingConfig) -> str:
    """Return the name of an object that is shown once. Where all are repeated, the first item's has to serve."""
    attached = (
        control.numbered(name, 0) for control in config.controls for name in control.objects if name in config.sources
    )
    single = [name for name, one in config.sources.items() if not one.over and one.tag in _ATTACHABLE]
    first = config.controls[0].objects[0]
    return first if first in single else next(chain(single, attached), first)


def difference(old: str, new: str) -> str:
    return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[2:])


def _without(xml: str, tag: str, name: str | None) -> str:
    """Cut an element out of the text. Parsing and writing the config would change how the team has laid it out."""
    if name is None:
        return xml
    start = rf"""\s*<{tag}\b[^<>]*?\sname\s*=\s*["']{re.escape(name)}["'][^<>]*?"""
    return re.sub(rf"{start}(?:/>|>.*?</{tag}\s*>)", "", xml, flags=re.IGNORECASE | re.DOTALL)


def _unused(names: set[str | None], *wanted: str) -> str:
    numbered = (f"araida_{number}" for number in count(1))
    return next(name for some in (wanted, numbered) for name in some if name not in names)
