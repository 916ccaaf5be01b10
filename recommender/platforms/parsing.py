"""Reads JSON and XML that came over the network."""

from lxml import etree
from pydantic import BaseModel, ValidationError

from recommender import limits
from recommender.errors import BadInputError, LimitError, describe, shorten


def parse_json[Message: BaseModel](message: type[Message], body: bytes) -> Message:
    try:
        return message.model_validate_json(body)
    except ValidationError as error:
        raise BadInputError(
            f"The request is not what this route expects: {describe(error)}. Check the URL's ending."
        ) from error


def parse_xml(text: str, what: str) -> etree._Element:
    """`what` names the text in errors. Neither platform sends a DOCTYPE, and entities need one."""
    if "<!DOCTYPE" in text:
        raise BadInputError(f"{what} has a DOCTYPE, which can define entities. Remove it.")
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(text.strip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise BadInputError(f"{what} is not well-formed XML: {shorten(error.msg, 160)}") from error


def checked_length(text: str, what: str) -> str:
    if len(text) > limits.TEXT_CHARACTERS:
        raise LimitError(f"{what} is longer than the limit of {limits.TEXT_CHARACTERS:,} characters. Split it.")
    return text
