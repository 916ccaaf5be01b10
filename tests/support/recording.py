"""Records what real INCEpTION sends during the browser tests, so that it can be replayed where there is no jar."""

import json
import lzma
import re
from pathlib import Path

import requests
from flask import Flask, request

RECORDED = Path(__file__).parents[1] / "platforms/inception/recorded.json.xz"


class Recorder:
    """`app` passes requests on to a server. `steps` has each of them, and what the page showed in between."""

    def __init__(self, origin):
        self.app, self.steps = Flask("recorder"), []

        @self.app.post("/<path:path>")
        def forward(path):
            # The descriptions are INCEpTION's own text, and nothing reads them.
            types = re.sub(r"(?s)<description>.*?</description>", "", request.json["typeSystem"])
            step = {"route": path.partition("/inception/")[2], "body": request.json | {"typeSystem": types}}
            reply = requests.post(f"{origin}/{path}", json=request.json)
            self.steps.append(step)
            return reply.content, reply.status_code, {"Content-Type": "application/json"}

    def shown(self, desk, *wanted):
        desk.await_suggestions(*wanted)
        self.steps.append({"shown": wanted})

    def save(self):
        RECORDED.write_bytes(lzma.compress(json.dumps(self.steps).encode()))


def recorded_steps():
    return json.loads(lzma.decompress(RECORDED.read_bytes()))
