"""The structure of an XMI document: its text, and the annotations that are indexed for it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache

from lxml import etree

from recommender.domain.documents import Span
from recommender.errors import BadInputError, shorten
from recommender.platforms.offsets import Utf16
from recommender.platforms.parsing import parse_xml

XMI, CAS = "{http://www.omg.org/XMI}", "{http:///uima/cas.ecore}"
ID = f"{XMI}id"


@lru_cache(maxsize=1024)
def tag_of(type_name: str) -> str:
    package, _, name = type_name.rpartition(".")
    return f"{{http:///{(package or 'uima.noNamespace').replace('.', '/')}.ecore}}{name}"


class View:
    """The text and annotations of an XMI document.

    `what` names the document in errors. Deleted annotations may still be in the XMI, but are not indexed.
    """

    def __init__(self, root: etree._Element, what: str) -> None:
        sofa = next((one for one in root.iterchildren(f"{CAS}Sofa") if one.get("sofaID") == "_InitialView"), None)
        if sofa is None:
            raise ValueError("it has no text")
        self.text, self.sofa, self.root, self._what = sofa.get("sofaString", ""), sofa.get(ID, ""), root, what
        indexes = (view for view in root.iterchildren(f"{CAS}View") if view.get("sofa") == self.sofa)
        self.index = next(indexes, etree.Element(f"{CAS}View", sofa=self.sofa))
        self._members = set(self.index.get("members", "").split())
        self.offsets = Utf16(self.text)

    @cached_property
    def by_id(self) -> dict[str | None, etree._Element]:
        return {element.get(ID): element for element in self.root}

    def select(self, types: Iterable[str]) -> list[etree._Element]:
        tags = [tag_of(name) for name in types]
        return [one for one in self.root.iterchildren(*tags) if one.get(ID) in self._members] if tags else []

    def is_member(self, key: str) -> bool:
        return key in self._members

    def remove(self, element: etree._Element) -> None:
        self._members.discard(element.get(ID, ""))
        self.root.remove(element)

    def spans(self, elements: Iterable[etree._Element]) -> list[Span]:
        spans = self.offsets.to_spans([(int(one.get("begin", 0)), int(one.get("end", 0))) for one in elements])
        length = len(self.text)
        if outside := [(start, end) for start, end in spans if not 0 <= start <= end <= length]:
            start, end = outside[0]
            raise BadInputError(f"{self._what} has an annotation from {start} to {end}, which is outside its text.")
        return spans

    def span(self, element: etree._Element) -> Span:
        return self.spans([element])[0]

    def span_at(self, element: etree._Element, reference: str) -> Span | None:
        """Return the span of the annotation that a feature refers to, if it is still there."""
        return self.span(self.by_id[key]) if (key := element.get(reference)) in self._members else None


@contextmanager
def viewing(xmi: str | bytes, what: str) -> Iterator[View]:
    """Yield a view of an XMI document. A wrong reference or number inside the block raises BadInputError."""
    try:
        yield View(parse_xml(xmi.decode() if isinstance(xmi, bytes) else xmi, what), what)
    except UnicodeDecodeError as error:
        raise BadInputError(f"{what} is not in UTF-8. Export it again.") from error
    except (KeyError, ValueError) as error:
        raise BadInputError(f"{what} is not valid XMI for its type system: {shorten(repr(error), 120)}") from error
