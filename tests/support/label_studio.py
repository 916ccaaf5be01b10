"""Sends what Label Studio sends."""

import itertools
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.sax.saxutils import quoteattr

from tests.support.client import Client

FLAG = "Send to expert"
_TEXT = '<Text name="text" value="$text"/>'


def choices(labels, name="topic", attributes=""):
    options = "".join(f"<Choice value={quoteattr(label)}/>" for label in labels)
    return f'<Choices name="{name}" toName="text" {attributes}>{options}</Choices>'


def span_labels(labels, name="entity", attributes="", tag="Labels"):
    options = "".join(f"<Label value={quoteattr(label)}/>" for label in labels)
    return f'<{tag} name="{name}" toName="text" {attributes}>{options}</{tag}>'


def relations(labels):
    return f"<Relations>{''.join(f'<Relation value={quoteattr(label)}/>' for label in labels)}</Relations>"


def results_of(text):
    """The regions and relations of a `Marked` text."""
    common = {"from_name": "entity", "to_name": "text", "type": "labels"}
    regions = [
        common | {"id": f"e{i}", "value": {"start": start, "end": end, "labels": [*filter(None, label.split("+"))]}}
        for i, (start, end, label) in enumerate(text.spans)
    ]
    ends = [
        {"from_id": f"e{source}", "to_id": f"e{target}", "labels": [label]} for source, target, label in text.relations
    ]
    return regions + [{"type": "relation", "direction": "right"} | one for one in ends]


def config_of(*controls, objects=_TEXT):
    extras = choices([FLAG], "review", 'choice="multiple"') + '<TextArea name="explanation" toName="text"/>'
    return f"<View>{objects}{''.join(controls)}{extras}</View>"


@dataclass
class Prediction:
    entry: dict | list

    def __getitem__(self, name):
        results = self.entry["result"] if self.entry else []
        return next((result["value"] for result in results if result.get("from_name") == name), None)

    def of_type(self, kind):
        return [result for result in (self.entry["result"] if self.entry else []) if result["type"] == kind]

    @property
    def spans(self):
        return {one["value"]["text"]: "+".join(sorted(one["value"]["labels"])) for one in self.of_type("labels")}

    @property
    def relations(self):
        texts = {one["id"]: one["value"]["text"] for one in self.of_type("labels")}
        ends = (
            (texts.get(r["from_id"], r["from_id"]), texts.get(r["to_id"], r["to_id"]), r)
            for r in self.of_type("relation")
        )
        return {(source, one["direction"], target): one["labels"] for source, target, one in ends}

    @property
    def label(self):
        return self["topic"] and self["topic"]["choices"][0]

    @property
    def score(self):
        return self.entry["score"]

    @property
    def flagged(self):
        return self["review"] is not None

    @property
    def explanation(self):
        return "\n".join(self["explanation"]["text"])


class LabelStudio(Client):
    def __init__(self, url, config, project=None, created=1_800_000_000):
        super().__init__(f"{url}/label-studio", project)
        self.config, self.created = config, created
        self._ids = itertools.count(1)

    @property
    def key(self):
        return f"{self.project}.{self.created}"

    def task(self, data):
        """A new task from its text or its data. A task stays as it is."""
        if isinstance(data, dict) and "data" in data:
            return data
        return {"id": next(self._ids), "data": data if isinstance(data, dict) else {"text": data}}

    def annotation(self, task, label, **fields):
        """`label` is the choice of the control `topic`, the choices by control, or a list of results."""
        chosen = label if isinstance(label, dict) else {"topic": [label]}
        results = [{"from_name": name, "type": "choices", "value": {"choices": c}} for name, c in chosen.items()]
        return {
            "id": next(self._ids),
            "task": task["id"],
            "project": self.project,
            "result": label if isinstance(label, list) else results,
            "completed_by": 1,
            "updated_by": 1,
            "lead_time": 2.5,
            "updated_at": datetime.now(UTC).isoformat(),
        } | fields

    def event_body(self, action, **fields):
        created_at = datetime.fromtimestamp(self.created + 0.487, UTC).isoformat()
        project = {"id": self.project, "created_at": created_at, "label_config": self.config, "token": "project-secret"}
        return {"action": action, "project": project, **fields}

    def event(self, action, **fields):
        return self.post("webhook", self.event_body(action, **fields))

    def submit(self, data, label, action="ANNOTATION_CREATED", **fields):
        task = self.task(data)
        annotation = self.annotation(task, label, **fields)
        self.event(action, annotation=annotation, task=task)
        return annotation

    def teach(self, examples):
        for data, label in examples:
            self.submit(data, label)
        self.settle()
        return self

    def teach_marked(self, texts):
        return self.teach((text, results_of(text)) for text in texts)

    def setup(self):
        return self.post("setup", {"project": self.key, "schema": self.config, "access_token": "api-secret"})

    def predict_body(self, batch):
        return {"project": self.key, "label_config": self.config, "tasks": [self.task(data) for data in batch]}

    def predict_all(self, batch):
        return [Prediction(entry) for entry in self.post("predict", self.predict_body(batch))["results"]]

    def predict(self, data):
        [prediction] = self.predict_all([data])
        return prediction


def result(name, kind, value, to_name="text", **more):
    """One result, whose value lies under its type unless it is a dictionary."""
    return {
        "from_name": name,
        "to_name": to_name,
        "type": kind,
        "value": value if isinstance(value, dict) else {kind: value},
    } | more


def span_in(text, words, label, name="entity"):
    place = {"start": text.index(words), "end": text.index(words) + len(words)}
    return result(name, "labels", place | {"labels": [label]}, id=words)


def written(*texts, span=None, name="answer"):
    """The results for a TextArea, on the whole task or on a region."""
    place = {"start": span[0], "end": span[1]} if span else {}
    common = {"id": "r", "to_name": "text"}
    region = [common | {"from_name": "entity", "type": "labels", "value": place | {"labels": ["Replace"]}}]
    return [
        *region * bool(span),
        common | {"from_name": name, "type": "textarea", "value": place | {"text": list(texts)}},
    ]
