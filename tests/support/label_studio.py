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


def config_of(*controls, objects=_TEXT):
    extras = choices([FLAG], "review", 'choice="multiple"') + '<TextArea name="explanation" toName="text"/>'
    return f"<View>{objects}{''.join(controls)}{extras}</View>"


@dataclass
class Prediction:
    entry: dict | list

    def __getitem__(self, name):
        results = self.entry["result"] if self.entry else []
        return next((result["value"] for result in results if result["from_name"] == name), None)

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
        """`label` is the choice of the control `topic`, or the choices by control."""
        chosen = label if isinstance(label, dict) else {"topic": [label]}
        return {
            "id": next(self._ids),
            "task": task["id"],
            "result": [{"from_name": name, "type": "choices", "value": {"choices": c}} for name, c in chosen.items()],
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

    def setup(self):
        return self.post("setup", {"project": self.key, "schema": self.config, "access_token": "api-secret"})

    def predict_body(self, batch):
        return {"project": self.key, "label_config": self.config, "tasks": [self.task(data) for data in batch]}

    def predict_all(self, batch):
        return [Prediction(entry) for entry in self.post("predict", self.predict_body(batch))["results"]]

    def predict(self, data):
        [prediction] = self.predict_all([data])
        return prediction
