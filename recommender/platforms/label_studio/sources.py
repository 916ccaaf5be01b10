"""The objects that a labelling config puts on show, and what each shows of a task's data."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recommender.domain.documents import PARAGRAPH_BREAK, Label, joined
from recommender.platforms.label_studio.elements import Element, attribute, index_flag, is_on, repeaters_around, tag_of
from recommender.platforms.label_studio.html import Page, page_of

# Inside a Repeater, a star stands for the number of the item.
VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[(?:\d+|\*)\])*)")
OBJECT_TAGS = ("text", "header", "markdown", "hypertext", "paragraphs", "chat", "table", "list")
_DEEPEST_CHOICE = 20


@dataclass(frozen=True)
class Shown:
    """What an object shows of a task. The other fields are as in `Document`."""

    text: str
    speakers: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    markup: str = ""
    has_media: bool = False


@dataclass(frozen=True)
class Source:
    """An object, or a control that takes its choices from the task. `value` is its attribute, such as "$text".

    A dialogue has the `keys` of each turn's text and speaker. In a Repeater, an object is shown for each item `over` a
    list. A control offers its `listed` choices before those of the task.
    """

    name: str
    value: str
    tag: str = "text"
    keys: tuple[str, str] = ("text", "author")
    over: str = ""
    listed: tuple[Label, ...] = ()
    is_nested: bool = False

    @classmethod
    def of(cls, element: Element, listed: tuple[Label, ...] = ()) -> Source:
        tag, value, flag = tag_of(element), element.get("value", ""), index_flag(element)
        keys = attribute(element, "textKey") or "text", attribute(element, "nameKey") or "author"
        over = attribute(repeaters_around(element)[0], "on").lstrip("$") if flag and flag in value else ""
        return cls(
            element.get("name") or value,
            value.replace(flag, "*") if over else value,
            tag,
            ("content", "role") if tag == "chat" else keys,
            over,
            listed,
            is_on(element, "allowNested"),
        )

    @property
    def field(self) -> str:
        """Names the data on show, so that what is learnt outlasts any change to the wording around it."""
        return PARAGRAPH_BREAK.join(match[0] for match in VARIABLE.finditer(self.value))

    def read(self, data: dict[str, Any]) -> Shown:
        """A value that the task lacks is empty, as it is in the editor."""
        paths = VARIABLE.findall(self.value)
        if self.over:
            numbers = map(str, range(len(_items(_look_up(data, self.over)))))
            each = (
                Source(self.name, self.value.replace("[*]", f"[{n}]"), self.tag, self.keys).read(data) for n in numbers
            )
            parts = list(each)
            return Shown(joined(one.text for one in parts), has_media=any(one.has_media for one in parts))
        items = _items(_look_up(data, paths[0]))
        match self.tag:
            case "hypertext":
                markup = VARIABLE.sub(lambda match: _as_text(_look_up(data, match[1])), self.value)
                return Shown((page := page_of(markup)).text, markup=markup, has_media=page.has_media)
            case "paragraphs" | "chat":
                said, speakers = ([_look_up(turn, key) for turn in items] for key in self.keys)
                has_media = any(
                    isinstance(one, list) and not all(_look_up(part, "text") for part in one) for one in said
                )
                return Shown(joined(map(_message, said)), tuple(map(_as_text, speakers)), has_media=has_media)
            case "list":
                return _options(
                    [(_as_text(_look_up(one, "id")) or str(n), _entry_of(one), one) for n, one in enumerate(items)]
                )
            case tag if tag not in OBJECT_TAGS:
                listed = ((label.value, label.name, None) for label in self.listed)
                return _options([*listed, *self._choices(items, (), ())])
        texts = [_as_text(_look_up(data, path)) for path in paths]
        return Shown(texts[0] if len(texts) == 1 else joined(texts))

    def _choices(
        self, items: Sequence[Any], values: tuple[str, ...], names: tuple[str, ...]
    ) -> Iterator[tuple[str, str, Any]]:
        """Yield each choice's value in results, its name, and itself. A choice in a tree is its path."""
        is_tree = self.is_nested or self.tag == "taxonomy"
        for item in items:
            name = _as_text(_look_up(item, "value") if isinstance(item, dict) else item)
            path = (*values, _as_text(_look_up(item, "alias")) or name)
            yield path_label(path) if is_tree else path[-1], " / ".join((*names, name)), item
            if is_tree and len(path) < _DEEPEST_CHOICE:
                yield from self._choices(_items(_look_up(item, "children")), path, (*names, name))


def path_label(path: Sequence[object]) -> str:
    """Return the label for a path through a tree of choices."""
    return json.dumps([str(step) for step in path], ensure_ascii=False)


def _options(options: Sequence[tuple[str, str, Any]]) -> Shown:
    """Return a list's parts, given the id, the name and the data of each. One that has HTML shows that."""
    pages = [Page(_as_text(markup)) if (markup := _look_up(item, "html")) else None for _, _, item in options]
    texts = (f"{name} {page.text}".strip() if page else name for (_, name, _), page in zip(options, pages, strict=True))
    has_media = any(page and page.has_media and not page.text.strip() for page in pages)
    return Shown(joined(text or " " for text in texts), ids=tuple(key for key, _, _ in options), has_media=has_media)


def _entry_of(item: Any) -> str:
    return " ".join(filter(None, (_as_text(_look_up(item, key)) for key in ("title", "body"))))


def _message(content: Any) -> str:
    return (
        "\n".join(_as_text(_look_up(part, "text")) for part in content)
        if isinstance(content, list)
        else _as_text(content)
    )


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _look_up(data: Any, path: str) -> Any:
    """Return the value at `path`, which is a key, or keys and indexes such as `turns[0].text`."""
    for step in [path] if isinstance(data, dict) and path in data else re.findall(r"\w+", path):
        if isinstance(data, list):
            data = data[int(step)] if step.isdecimal() and len(step) < 9 and int(step) < len(data) else None
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
