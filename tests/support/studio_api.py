"""A stand-in for one project behind Label Studio's API, for tests that need hundreds of calls or a fault.

`tests/real` holds what it assumes against Label Studio itself.
"""

import itertools
import re
from collections import defaultdict
from datetime import UTC, datetime

from flask import Flask, jsonify, request

from tests.support.label_studio import FLAG

EXPERT, ANNOTATOR = 1, 2


def _now():
    return datetime.now(UTC).isoformat()


class StudioApi:
    """`before` is called with each call's method and path, and may return a status to fail it with."""

    def __init__(self, config, *, project=1, page_size=200):
        self.details = {"id": project, "created_at": "2027-01-01T00:00:00Z", "label_config": config}
        self.page_size, self.before = page_size, lambda method, path: None
        self.tasks, self.drafts, self._ids = {}, set(), itertools.count(1)
        self.rows, self.fields, self._by_task = defaultdict(dict), defaultdict(dict), defaultdict(dict)

    def add(self, texts):
        added = {next(self._ids): text if isinstance(text, dict) else {"text": text} for text in texts}
        self.tasks |= added
        return list(added)

    def submit(self, task, label, *, by=EXPERT, flag=False, **fields):
        """`label` is the choice of the control `topic`, the choices by control, or None."""
        chosen = label if isinstance(label, dict) else {"topic": label} if label else {}
        chosen = chosen | ({"review": FLAG} if flag else {})
        result = [{"from_name": name, "type": "choices", "value": {"choices": [one]}} for name, one in chosen.items()]
        return self._create(
            "annotations", {"task": task, "result": result, "completed_by": by, "lead_time": 2} | fields
        )

    def on(self, task, kind):
        return list(self._by_task[kind, task].values())

    def queue(self):
        return [task for task in self.tasks if FLAG in str(self.on(task, "predictions"))]

    def audits(self):
        return [task for task in self.queue() if "araida-audit" in str(self.on(task, "predictions"))]

    def machine_labels(self):
        ours = (one for one in self.rows["annotations"].values() if "Machine-labelled" in str(one["result"]))
        return {one["task"]: one["result"][0]["value"]["choices"][0] for one in ours if one["task"] in self.tasks}

    def call(self, method, path, body=None, params=None):
        """Returns a status and a reply."""
        if status := self.before(method, path):
            return status, {"detail": "It failed."}
        try:
            return 200, self._answer(method, re.findall(r"[^/]+", path.replace("dm/", "")), body, params or {})
        except KeyError:
            return 404, {"detail": "Not found."}

    @property
    def app(self):
        app = Flask("label-studio")

        @app.route("/api/<path:path>", methods=["GET", "POST", "PATCH", "DELETE"])
        def respond(path):
            status, reply = self.call(request.method, path, request.get_json(silent=True), request.args)
            return jsonify(reply), status

        return app

    def _answer(self, method, path, body, params):
        match method, path:
            case _, ["projects", _]:
                self.details |= body or {}
                return self.details | {"task_number": len(self.tasks)}
            case "POST", ["projects", _, "import", "predictions"]:
                return [self._create("predictions", one) for one in body]
            case "GET", ["users"]:
                return [{"id": EXPERT, "email": "expert@example.com"}, {"id": ANNOTATOR, "email": "a@example.com"}]
            case "GET", ["tasks"]:
                size = min(int(params["page_size"]), self.page_size)
                page = list(self.tasks)[(int(params["page"]) - 1) * size :][:size]
                return {"total": len(self.tasks), "tasks": [*map(self._listed, page)]}
            case _, ["tasks", task]:
                self.fields[int(task)] |= body or {}
                return self._listed(int(task))
            case "GET", ["tasks", task, "drafts"]:
                return [{}] * (int(task) in self.drafts)
            case "GET", ["tasks", task, "annotations"]:
                return self._listed(int(task))["annotations"]
            case "POST", ["tasks", task, "annotations"]:
                return self._create("annotations", body | {"task": int(task), "completed_by": EXPERT})
            case "GET", [kind]:
                return self.on(int(params["task"]), kind) if "task" in params else list(self.rows[kind].values())
            case "POST", [kind]:
                return self._create(kind, body)
            case "DELETE", [kind, number]:
                return self._by_task[kind, self.rows[kind].pop(int(number)).get("task")].pop(int(number))
            case _, [kind, number]:
                self.rows[kind][int(number)] |= body | {"updated_at": _now()} if body else {}
                return self.rows[kind][int(number)]
        raise KeyError(path)

    def _listed(self, task):
        held = {kind: self.on(task, kind) for kind in ("annotations", "predictions")}
        return {"id": task, "data": self.tasks[task], "draft_exists": task in self.drafts} | held | self.fields[task]

    def _create(self, kind, fields):
        row = fields | {"id": next(self._ids), "created_at": (now := _now()), "updated_at": now}
        if kind == "annotations" and not row.get("was_cancelled"):
            self.fields[row["task"]]["is_labeled"] = True
        self.rows[kind][row["id"]] = self._by_task[kind, row.get("task")][row["id"]] = row
        return row
