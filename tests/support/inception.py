"""Sends what INCEpTION sends. XMI is written and read without cassis, so that the offsets are a second opinion."""

import itertools
import re
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from tests.support.client import Client
from tests.support.marked import Marked

_SEGMENTATION = "de.tudarmstadt.ukp.dkpro.core.api.segmentation.type"
_INTERNAL = "de.tudarmstadt.ukp.clarin.webanno.api.type"
_PACKAGES = {"cas": "uima.cas", "seg": _SEGMENTATION, "meta": _INTERNAL, "custom": "webanno.custom"}
_LAYERS = {
    "Topic": {"value": "String", "review": "String", "type": "String", "count": "Integer", "done": "Boolean"},
    "Tone": {"value": "String"},
    "Review": {"value": "String"},
    "Entity": {"value": "String", "tags": "StringArray", "negated": "Boolean", "arguments": "FSArray"},
}


def type_system(*, predicting):
    link = "<elementType>webanno.custom.Role</elementType><multipleReferencesAllowed>false</multipleReferencesAllowed>"

    def describe(name, features, supertype="uima.tcas.Annotation"):
        listed = "".join(
            f"<featureDescription><name>{feature}</name><rangeTypeName>{kind if '.' in kind else 'uima.cas.' + kind}"
            f"</rangeTypeName>{link * (kind == 'FSArray')}</featureDescription>"
            for feature, kind in features.items()
        )
        supertype = f"<supertypeName>{supertype}</supertypeName>"
        return f"<typeDescription><name>{name}</name>{supertype}<features>{listed}</features></typeDescription>"

    def with_scores(features):
        added = {"inception_internal_predicted": "Boolean"}
        for name in features:
            added |= {f"{name}_score": "Double", f"{name}_score_explanation": "String"}
        return features | added if predicting else features

    relation = {"value": "String", "review": "String"} | dict.fromkeys(
        ["Governor", "Dependent"], "webanno.custom.Entity"
    )
    types = [
        describe(f"webanno.custom.{name}", with_scores(f)) for name, f in (_LAYERS | {"Relation": relation}).items()
    ]
    types += [describe("webanno.custom.Role", {"role": "String", "target": "uima.tcas.Annotation"}, "uima.cas.TOP")]
    types += [describe("webanno.custom.Overall", {"value": "String"}, "uima.cas.AnnotationBase")]
    types += [describe(f"{_SEGMENTATION}.Sentence", {}), describe(f"{_SEGMENTATION}.Token", {"order": "Integer"})]
    types += [describe(f"{_INTERNAL}.CASMetadata", {"lastChangedOnDisk": "Long"})]
    start = (
        '<?xml version="1.0" encoding="UTF-8"?><typeSystemDescription xmlns="http://uima.apache.org/resourceSpecifier">'
    )
    return f"{start}<types>{''.join(types)}</types></typeSystemDescription>"


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def xmi_of(sentences, *, marks=(), separator="\n", stamp=None, feature="value", links=False):
    """`sentences` holds texts, or texts with their `Topic` label. `marks` holds (layer, first, last, features).

    A `Marked` text brings an `Entity` for each span, labelled in `feature`, and a `Relation` or link for each relation.
    """
    pairs = [(one, None) if isinstance(one, str) else one for one in sentences]
    elements, roles, edges, position = [], [], [], 0

    def add(tag, begin, end, **features):
        items = "".join(f"<tags>{escape(label)}</tags>" for label in features.pop("tags", "").split("+") if label)
        values = "".join(f" {name}={quoteattr(str(value))}" for name, value in features.items() if value != "")
        elements.append(
            f'<{tag} xmi:id="{len(elements) + 2}" sofa="1" begin="{begin}" end="{end}"{values}>{items}</{tag}>'
        )
        return len(elements) + 1

    def add_marked(text):
        places = [[position + utf16_length(text[:edge]) for edge in span[:2]] for span in text.spans]
        ids = [len(elements) + 2 + number for number in range(len(places))]
        for number, (place, span) in enumerate(zip(places, text.spans, strict=True)):
            own = [
                f"9{ids[0]:06}{i:03}" for i, (source, _, _) in enumerate(text.relations) if links and source == number
            ]
            add("custom:Entity", *place, **{feature: span[2]}, arguments=" ".join(own))
        for i, (source, target, label) in enumerate(text.relations):
            if links:
                roles.append(f'<custom:Role xmi:id="9{ids[0]:06}{i:03}" role="{label}" target="{ids[target]}"/>')
            else:
                add("custom:Relation", *places[target], value=label, Governor=ids[source], Dependent=ids[target])

    for text, label in pairs:
        edges.append((position, position + utf16_length(text)))
        add("seg:Sentence", *edges[-1])
        for token in getattr(text, "tokens", ()) or (word.span() for word in re.finditer(r"\w+|\S", text)):
            add("seg:Token", *(position + utf16_length(text[:edge]) for edge in token), order=0)
        if label:
            add("custom:Topic", *edges[-1], value=label)
        if isinstance(text, Marked):
            add_marked(text)
        position += utf16_length(text + separator)
    for layer, first, last, features in marks:
        add(f"custom:{layer}", edges[first][0], edges[last][1], **features)
    if stamp is not None:
        add("meta:CASMetadata", 0, 0, lastChangedOnDisk=stamp)

    spaces = " ".join(f'xmlns:{prefix}="http:///{name.replace(".", "/")}.ecore"' for prefix, name in _PACKAGES.items())
    text = quoteattr(separator.join(text for text, _ in pairs))
    members = " ".join(str(number + 2) for number in range(len(elements)))
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI" {spaces} xmi:version="2.0">'
        f'<cas:NULL xmi:id="0"/>{"".join(elements + roles)}'
        f'<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" mimeType="text" sofaString={text}/>'
        f'<cas:View sofa="1" members="{members}"/></xmi:XMI>'
    )


@dataclass
class Suggested:
    text: str
    label: str
    score: float
    explanation: str

    @property
    def flagged(self):
        return self.explanation.startswith("Send to expert")


def read_reply(reply, feature="value"):
    """The suggestions by covered text, or by that of both ends, best first."""
    assert list(reply) == ["document"]
    root = ElementTree.fromstring(reply["document"])
    units = root.find("{*}Sofa").get("sofaString").encode("utf-16-le")
    found, by_id = {}, {element.get("{http://www.omg.org/XMI}id"): element for element in root}

    def covered(element):
        return units[2 * int(element.get("begin")) : 2 * int(element.get("end"))].decode("utf-16-le")

    for element in root.findall("*[@inception_internal_predicted='true']"):
        text, label = covered(element), element.get(feature, element.findtext(feature))
        if element.get("Governor"):
            text = covered(by_id[element.get("Governor")]), covered(by_id[element.get("Dependent")])
        elif feature == "arguments":
            text, label = (text, covered(by_id[by_id[label].get("target")])), by_id[label].get("role")
        score, explanation = float(element.get(f"{feature}_score", 0)), element.get(f"{feature}_score_explanation")
        found.setdefault(text, []).append(Suggested(text, label, score, explanation))
    return {text: sorted(some, key=lambda one: -one.score) for text, some in found.items()}


class Inception(Client):
    """One annotator and one recommender. With `tags` it sends tagsets, as releases from 41 do."""

    def __init__(
        self,
        url,
        tags=None,
        *,
        project=None,
        user="first",
        layer="Topic",
        feature="value",
        suffix="",
        anchoring="sentences",
        crossing=False,
    ):
        super().__init__(f"{url}/inception{suffix}", project)
        self.tags, self.user, self.feature = tags, user, feature
        self.metadata = {
            "layer": f"webanno.custom.{layer}",
            "feature": feature,
            "projectId": self.project,
            "anchoringMode": anchoring,
            "crossSentence": crossing,
        }
        self._ids = itertools.count()

    def document(self, sentences, number=None, **options):
        if isinstance(sentences, dict):
            return sentences
        number = next(self._ids) if number is None else number
        options |= {"links": True} if self.feature == "arguments" else {"feature": self.feature}
        return {"xmi": xmi_of(sentences, **options), "documentId": number, "userId": self.user}

    def train_body(self, documents):
        documents = [self.document(one) for one in documents]
        return {"typeSystem": type_system(predicting=False), "metadata": self.metadata, "documents": documents}

    def train(self, *documents):
        self.post("train", self.train_body(documents))
        return self

    def predict_body(self, document):
        body = {
            "typeSystem": type_system(predicting=True),
            "metadata": self.metadata,
            "document": self.document(document),
        }
        if self.tags:
            tags = [{"tag": tag, "description": None} for tag in self.tags]
            targets = [
                {"type": f"webanno.custom.{layer}", "feature": "value"} for layer in ("Topic", "Entity", "Relation")
            ]
            body["tagsets"] = [{"description": None, "tags": tags, "targets": targets}]
            body["metadata"] = self.metadata | {"range": {"begin": 0, "end": 0}}
        return body

    def predict(self, document):
        return read_reply(self.post("predict", self.predict_body(document)), self.feature)

    def labels(self, *sentences):
        """The best label at each place."""
        return {text: options[0].label for text, options in self.predict(sentences).items()}

    def best(self, text):
        return next(iter(self.predict([text]).get(text, [])), None)
