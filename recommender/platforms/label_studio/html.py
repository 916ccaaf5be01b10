"""The text that a HyperText shows, and where each of its characters lies in the browser's page."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from recommender.domain import limits
from recommender.domain.documents import PARAGRAPH_BREAK
from recommender.errors import LimitError
from recommender.platforms.offsets import Utf16

_BLOCK = re.compile(
    "address|article|aside|blockquote|caption|d[dlt]|details|div|figcaption|figure|footer|form|h[1-6r]|header|li|main"
    "|nav|[ou]l|p|pre|section|summary|t[dhr]|table"
)
_UNSEEN = frozenset(("style", "title", "template", "noscript", "textarea", "option"))
_MEDIA = frozenset(("img", "svg", "video", "audio", "canvas", "object", "embed"))
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SPACES = str.maketrans(f"\n\r\t{PARAGRAPH_BREAK}", "    ")
_DEEPEST = 256


@dataclass(frozen=True)
class _Node:
    """A text node. It starts at `start` in the page's text, and at `held` among the characters of all text nodes."""

    path: str
    start: int
    held: int
    length: int


class Page:
    """`text` has a paragraph break between blocks. The editor names places by XPath, with offsets in UTF-16 units."""

    def __init__(self, markup: str) -> None:
        self.has_media, self._nodes, self._by_path = False, list[_Node](), dict[str, int]()
        self._shown, self._all, self._length, self._held = list[str](), list[str](), 0, 0
        if len(markup) > limits.HTML_CHARACTERS:
            raise LimitError(f"The HTML is longer than the limit of {limits.HTML_CHARACTERS:,} characters. Split it.")
        if body := _as_in_the_editor(markup).body:
            self._walk(body, "", "", is_seen=True)
        self.text, self._offsets = "".join(self._shown).rstrip(PARAGRAPH_BREAK), Utf16("".join(self._all))
        self._starts, self._helds = [one.start for one in self._nodes], [one.held for one in self._nodes]

    def held_at(self, path: str, units: int) -> int:
        """Return a place among the characters of all text nodes, which is what the editor calls a global offset."""
        return self._offsets.to_code_points(self._offsets.to_units(self._by_path[path]) + units)

    def in_text(self, held: int, *, is_end: bool) -> int:
        node = self._nodes[max((bisect_left if is_end else bisect_right)(self._helds, held) - 1, 0)]
        return node.start + min(max(held - node.held, 0), node.length)

    def in_page(self, offset: int, *, is_end: bool) -> tuple[str, int]:
        node = self._nodes[max((bisect_left if is_end else bisect_right)(self._starts, offset) - 1, 0)]
        held = node.held + min(offset - node.start, node.length)
        return node.path, self._offsets.to_units(held) - self._offsets.to_units(node.held)

    def _walk(self, parent: LexborNode, numbered: str, named: str, *, is_seen: bool) -> None:
        """Note the nodes below one, each under a path by numbers and under one by tag names.

        Both are XPath, but the editor finds only the second.
        """
        if numbered.count("/") > _DEEPEST:
            raise LimitError(f"The HTML is nested more than {_DEEPEST} deep. Simplify it.")
        self._by_path |= dict.fromkeys((numbered, named), self._held)
        counts = Counter[str]()
        for node in parent.iter(include_text=True):
            if (tag := node.tag or "") == "-text":
                counts[tag] += 1
                self._add(
                    node.text_content or "", [f"{path}/text()[{counts[tag]}]" for path in (numbered, named)], is_seen
                )
            elif not tag.startswith("-"):
                counts.update([tag, "*"])
                is_hidden = (
                    tag in _UNSEEN or "hidden" in node.attributes or _HIDING.search(node.attributes.get("style") or "")
                )
                self.has_media |= tag in _MEDIA
                self._part(tag)
                paths = f"{numbered}/*[{counts['*']}]", f"{named}/{tag}[{counts[tag]}]"
                self._walk(node, *paths, is_seen=is_seen and not is_hidden)
                self._part(tag)

    def _add(self, text: str, paths: list[str], is_seen: bool) -> None:
        self._by_path |= dict.fromkeys(paths, self._held)
        if is_seen and (text.strip() or not self._is_parted):
            self._nodes.append(_Node(paths[1], self._length, self._held, len(text)))
            self._show(text.translate(_SPACES))
        self._all.append(text)
        self._held += len(text)

    def _part(self, tag: str) -> None:
        if not self._is_parted and (_BLOCK.fullmatch(tag) or tag == "br"):
            self._show("\n" if tag == "br" else PARAGRAPH_BREAK)

    @property
    def _is_parted(self) -> bool:
        return not self._shown or self._shown[-1] in (PARAGRAPH_BREAK, "\n")

    def _show(self, text: str) -> None:
        self._shown.append(text)
        self._length += len(text)


page_of = lru_cache(maxsize=64)(Page)


def _as_in_the_editor(markup: str) -> LexborHTMLParser:
    """Parse HTML without what the editor removes. Text on either side of that becomes one node."""
    tree = LexborHTMLParser(markup)
    nodes = tree.root.traverse(include_text=True) if tree.root else ()
    if not (removed := [node for node in nodes if node.tag in ("script", "iframe", "-comment")]):
        return tree
    for node in reversed(removed):
        node.decompose()
    return LexborHTMLParser(tree.html or "")
