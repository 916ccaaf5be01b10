"""Reads attribute–value pairs from the text of structured data."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

Pairs = dict[str, str]

_DEEPEST = 50


@lru_cache(maxsize=20_000)
def pairs_in(text: str, delimiters: tuple[str, str] = (",;\n|", ":=")) -> Pairs:
    """Return the pairs in JSON, `name[value]`, a bracketed tree, or a list with these delimiters. Plain text has none.

    An attribute that occurs again is numbered.
    """
    pairs, seen = {}, Counter[str]()
    for name, value in _read(text.strip(), *delimiters):
        seen[name] += 1
        pairs[name if seen[name] == 1 else f"{name} {seen[name]}"] = value.strip()
    return pairs


def _read(text: str, between: str, within: str) -> list[tuple[str, str]]:
    if text[:1] in "{[":
        try:
            return list(_flatten(json.loads(text), "", 0))
        except RecursionError, ValueError:
            return re.findall(r"\[([^\s\[\]]+)([^\[\]]*)", text)
    if text.rstrip(" .,;").endswith("]"):
        found = (part.partition("[") for part in text.split("]"))
        return [(name.strip(f" {between}"), value) for name, bracket, value in found if bracket]
    # A part without a name of its own, as in an address with a comma, belongs to the value before it.
    outer, inner = re.escape(between), re.escape(within)
    parts = [
        re.split(f"[{inner}]", one, maxsplit=1) for one in re.split(f"[{outer}](?=[^{outer}{inner}]*[{inner}])", text)
    ]
    is_list = len(parts) > 1 and all(len(part) == 2 for part in parts)
    return [(part[0].strip(), part[1].strip(f" {between}")) for part in parts] if is_list else []


def _flatten(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list) and depth < _DEEPEST:
        for key, inner in value.items() if isinstance(value, dict) else (("", one) for one in value):
            yield from _flatten(inner, f"{path} {key}".strip(), depth + 1)
    elif value is not None:
        yield path, str(value)
