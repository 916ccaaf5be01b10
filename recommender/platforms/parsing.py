"""Reads JSON and XML that came over the network."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import cache
from typing import Any

import msgspec
from lxml import etree
from msgspec import Raw
from pydantic import BaseModel, ValidationError

from recommender.domain import limits
from recommender.errors import BadInputError, LimitError, describe, shorten

Body = bytes | bytearray

# Escapes are matched from the left, so that a valid pair, or a backslash in the text, is passed over whole.
_SURROGATE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_CHUNK_BYTES = 2 * limits.MEGABYTE


def parse_json[Message: BaseModel](message: type[Message], body: Body | Raw, most: int = limits.PART_BYTES) -> Message:
    if len(body) > most:
        raise LimitError(f"A task or document is larger than the limit of {most // limits.MEGABYTE} MB. Split it.")
    try:
        return message.model_validate_json(bytes(body))
    except ValidationError as error:
        raise _unexpected(describe(error)) from error


def parse_request[Message: BaseModel](
    message: type[Message], body: Body, *lists: str, most: int = limits.PART_BYTES
) -> tuple[Message, dict[str, list[Raw]]]:
    """Return a message whose `lists` are left empty, and the items of each as views of the body.

    The items can then be parsed a few at a time. Parsing all at once would take many times the body's memory, hold up
    every other thread meanwhile, and lose all items to one bad one.
    """
    return _parse_request(message, body, lists, Raw, most)


def parse_request_of[Message: BaseModel, Item](
    message: type[Message], body: Body, name: str, item: type[Item]
) -> tuple[Message, list[Item]]:
    """Do what `parse_request` does for one list, and read each `item` in the same pass over the body."""
    request, lists = _parse_request(message, body, (name,), item, limits.PART_BYTES)
    return request, lists[name]


def _parse_request[Message: BaseModel](
    message: type[Message], body: Body, lists: tuple[str, ...], item: Any, most: int
) -> tuple[Message, dict[str, list[Any]]]:
    # A call on all of a large body holds up every other thread, so there is only one.
    commas = (body.count(b",", start, start + _CHUNK_BYTES) for start in range(0, len(body), _CHUNK_BYTES))
    if len(body) > limits.JSON_VALUES and sum(commas) > limits.JSON_VALUES:
        raise LimitError(f"The request holds more than the limit of {limits.JSON_VALUES:,} values. Send fewer tasks.")
    try:
        parts = decode(body, _envelope(message, lists, item))
    except BadInputError:
        parts = _decode_mended(message, _without_half_characters(body))
    given = {name: part for name, part in msgspec.structs.asdict(parts).items() if part is not msgspec.UNSET}
    items = {name: _items(given.get(name, []), item) for name in lists}
    rest: dict[str, Sized] = {name: [] if name in lists else part for name, part in given.items()}
    if sum(map(len, rest.values())) > most:
        raise LimitError(f"A part of the request is larger than the limit of {most // limits.MEGABYTE} MB. Split it.")
    return parse_json(message, msgspec.json.encode(rest), 2 * most), items


def parse_value[Message: BaseModel](message: type[Message], value: Any) -> Message:
    """Parse a part of a reply from a platform's API."""
    return parse_json(message, _without_half_characters(json.dumps(value).encode()))


def decode[T](body: Body | Raw, shape: type[T]) -> T:
    """Read only the keys that `shape` names, and copies nothing that it leaves `Raw`."""
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise _unexpected(shorten(str(error), 160)) from error
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise _unexpected(f"Invalid JSON: {shorten(str(error), 100)}") from error


def in_chunks[T: Sized](items: Iterable[T]) -> Iterator[Sequence[T]]:
    """Yield the items in lists of a few megabytes each."""
    chunk, size = list[T](), 0
    for item in items:
        chunk.append(item)
        if (size := size + max(len(item), 1000)) >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _decode_mended(message: type[BaseModel], body: Body) -> msgspec.Struct:
    try:
        return decode(body, _envelope(message, (), Raw))
    except BadInputError:
        if len(body) <= limits.PART_BYTES:
            # Pydantic's message gives the line, and names nesting that is too deep.
            parse_json(message, body)
        raise


@cache
def _envelope(message: type[BaseModel], lists: Sequence[str], item: Any) -> type[msgspec.Struct]:
    keys = (field.alias or name for name, field in message.model_fields.items())
    return msgspec.defstruct("Envelope", [(key, list[item] if key in lists else Raw, msgspec.UNSET) for key in keys])


def _items[Item](part: list[Item] | Raw, item: type[Item]) -> list[Item]:
    """Return a list's items. A webhook may hold either one object or a list under the same key."""
    if isinstance(part, list):
        return part
    first = bytes(memoryview(part)[:1])
    raws = [] if first == b"n" else decode(part, list[Raw]) if first == b"[" else [part]
    return [decode(raw, item) for raw in raws]


def _without_half_characters(body: Body) -> bytearray:
    """Replace each half of an emoji with the replacement character. Label Studio allows those in truncated texts."""
    mended = body if isinstance(body, bytearray) else bytearray(body)
    for match in _SURROGATE.finditer(mended):
        if match[1]:
            mended[slice(*match.span())] = rb"\ufffd"
    return mended


def _unexpected(problem: str) -> BadInputError:
    return BadInputError(f"The request is not what this route expects: {problem}. Check the URL's ending.")


def parse_xml(text: str, what: str) -> etree._Element:
    """Parse XML that has no DOCTYPE, and therefore no entities. `what` names the text in error messages."""
    if "<!DOCTYPE" in text:
        raise BadInputError(f"{what} has a DOCTYPE, which can define entities. Remove it.")
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(text.strip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise BadInputError(f"{what} is not well-formed XML: {shorten(error.msg, 160)}") from error
