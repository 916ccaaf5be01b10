"""Reads the elements of a labelling config. The editor ignores the letter case of tags and attribute names."""

from lxml import etree

Element = etree._Element


def tag_of(element: Element) -> str:
    return str(element.tag).lower()


def attribute(element: Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.lower() == name.lower()), "")


def is_on(element: Element, name: str) -> bool:
    return attribute(element, name).lower() == "true"


def listed_in(element: Element, name: str) -> frozenset[str]:
    return frozenset(value.strip() for value in attribute(element, name).split(",")) - {""}


def repeaters_around(element: Element) -> list[Element]:
    return [one for one in element.iterancestors() if tag_of(one) == "repeater"]


def index_flag(element: Element) -> str:
    """Return what stands for an item's number inside a Repeater, or nothing outside one."""
    return next((attribute(one, "indexFlag") or "{{idx}}" for one in repeaters_around(element)), "")
