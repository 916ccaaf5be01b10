"""XMI in and out. cassis converts UIMA's UTF-16 offsets to code points and back."""

import re
from collections.abc import Sequence

from cassis import Cas, load_cas_from_xmi
from lxml import etree

from recommender.documents import Advice, Document, Entry, Mark, Span
from recommender.errors import BadInputError, shorten
from recommender.platforms.inception.features import TEXT, Feature, python_name
from recommender.platforms.inception.messages import XmiDocument
from recommender.platforms.parsing import checked_length, parse_xml

_SENTENCE = "de.tudarmstadt.ukp.dkpro.core.api.segmentation.type.Sentence"
_PREDICTED = "inception_internal_predicted"
_ID = "{http://www.omg.org/XMI}id"
_SOFA, _VIEW = "{http:///uima/cas.ecore}Sofa", "{http:///uima/cas.ecore}View"
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_entry(source: XmiDocument, features: Sequence[Feature]) -> Entry:
    """A document with the annotator's marks for these features. A mark without a label is an empty feature."""
    what = f"Document {source.document_id}"
    root = parse_xml(source.xmi.decode(), what)
    try:
        cas = load_cas_from_xmi(_needed_part(root, features), features[0].types)
        text = cas.sofa_string or ""
        sentences = sorted({(one.begin, one.end) for one in cas.select(_SENTENCE)})
        marks = [
            Mark(feature.key, (label,) if (label := one[python_name(feature.name)]) else (), (one.begin, one.end))
            for feature in features
            for one in cas.select(feature.layer)
        ]
        changed = root.find("{*}CASMetadata[@lastChangedOnDisk]")
        stamp = 0 if changed is None else 1000 * min(max(int(changed.get("lastChangedOnDisk", "")), 0), 10**15)
    except Exception as error:  # cassis raises whatever a malformed document happens to cause.
        raise BadInputError(f"{what} is not valid XMI for its type system: {shorten(repr(error), 120)}") from error
    for start, end in [*sentences, *(mark.span for mark in marks if mark.span)]:
        if not 0 <= start <= end <= len(text):
            raise BadInputError(f"{what} has an annotation from {start} to {end}, which is outside its text.")
        checked_length(text[start:end], f"A sentence in {what.lower()}")
    marks = sorted(set(marks), key=lambda mark: (mark.span, mark.target, mark.labels))
    return Entry(source.key, Document(source.key, {TEXT: text}, tuple(sentences)), tuple(marks), source.user_id, stamp)


def write_reply(document: Document, feature: Feature, advice: Sequence[Advice]) -> dict[str, str]:
    """The text and the suggestions, which is all that INCEpTION reads. Older releases reject any further key."""
    layer = feature.types.get_type(feature.layer)
    if advice and not layer.get_feature(_PREDICTED):
        raise BadInputError(f"The type system lacks {_PREDICTED}, so it is not that of a predict request.")
    cas = Cas(feature.types, sofa_string=document.texts[TEXT], sofa_mime="text")
    for one in advice:
        span: Span = one.span or document.extent
        for option in one.options:
            values = {
                _PREDICTED: True,
                python_name(feature.name): _ILLEGAL_IN_XML.sub(" ", option.label),
                f"{feature.name}_score": option.score,
                f"{feature.name}_score_explanation": _ILLEGAL_IN_XML.sub(" ", option.explanation),
            }
            known = {name: value for name, value in values.items() if layer.get_feature(name)}
            cas.add(layer(begin=span[0], end=span[1], **known))
    return {"document": cas.to_xmi()}


def _needed_part(root: etree._Element, features: Sequence[Feature]) -> str:
    """The XMI without its tokens and other layers, on which cassis would spend nearly all its time."""
    wanted: dict[str, set[str]] = {_tag(_SENTENCE): set()}
    for feature in features:
        for layer in feature.types.get_type(feature.layer).descendants:
            wanted.setdefault(_tag(layer.name), set()).add(feature.name)

    sofa = next((one for one in root.iterchildren(_SOFA) if one.get("sofaID") == "_InitialView"), None)
    if sofa is None:
        raise ValueError("it has no text")
    sofa_id = sofa.get(_ID, "")
    views = (view for view in root.iterchildren(_VIEW) if view.get("sofa") == sofa_id)
    members = {member for view in views for member in view.get("members", "").split()}

    part = etree.Element(root.tag)
    for element in root.iterchildren(*wanted):
        if element.get(_ID) in members:
            values = {name: value for name in wanted[element.tag] if (value := element.get(name)) is not None}
            edges = {name: element.get(name, "0") for name in ("begin", "end")}
            etree.SubElement(part, element.tag, {_ID: element.get(_ID, ""), "sofa": sofa_id, **edges, **values})
    kept = " ".join(element.get(_ID, "") for element in part)
    part.append(sofa)
    etree.SubElement(part, _VIEW, sofa=sofa_id, members=kept)
    return etree.tostring(part, encoding="unicode")


def _tag(type_name: str) -> str:
    package, _, name = type_name.rpartition(".")
    return f"{{http:///{(package or 'uima.noNamespace').replace('.', '/')}.ecore}}{name}"
