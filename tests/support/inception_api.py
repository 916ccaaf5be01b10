"""A stand-in for INCEpTION's remote API. It answers as the real one was recorded to, in `FACTS`."""

import io
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import requests
from flask import Flask, abort, request

from tests.support.inception import type_system, xmi_of

_DOCUMENTS = "/api/aero/v1/projects/<int:project>/documents"
_USERS = "anna", "flags", "machine"


def export(xmi):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("document.xmi", xmi)
        archive.writestr("TypeSystem.xml", type_system(predicting=False))
    return data.getvalue()


def _segments(xmi):
    root = ElementTree.fromstring(xmi)
    offsets = [
        (one.get("begin"), one.get("end")) for name in ("Sentence", "Token") for one in root.findall(f"{{*}}{name}")
    ]
    return root.find("{*}Sofa").get("sofaString"), offsets


def remote_api(documents):
    """`app.work` holds the state and the XMI of each document and user, and `app.states` the state of a document.

    `app.curated` holds the XMI of the curation. `app.before` is called with the path of each request.
    """
    app = Flask("inception")
    app.work, app.states, app.curated, app.before = {}, {}, {}, lambda path: None

    @app.before_request
    def authenticate():
        if not request.authorization or (request.authorization.username, request.authorization.password) != (
            "api",
            "pässword",
        ):
            abort(401)
        return app.before(request.path)

    @app.get(_DOCUMENTS)
    def listed(project):
        body = [{"id": n, "name": f"{n}.txt", "state": app.states.get(n, "NEW")} for n in range(len(documents))]
        return {"messages": [], "body": body}

    @app.get(f"{_DOCUMENTS}/<int:number>/curation")
    def curation(project, number):
        return export(app.curated[number]) if number in app.curated else abort(500)

    @app.get(f"{_DOCUMENTS}/<int:number>")
    def source(project, number):
        if number >= len(documents):
            abort(404)
        return export(xmi_of(documents[number])) if request.args["format"] == "xmi" else abort(400)

    @app.get(f"{_DOCUMENTS}/<int:number>/annotations")
    def states(project, number):
        return {"messages": [], "body": [{"user": u, "state": s} for (n, u), (s, _) in app.work.items() if n == number]}

    @app.route(f"{_DOCUMENTS}/<int:number>/annotations/<user>", methods=["GET", "POST", "DELETE"])
    def annotations(project, number, user):
        if request.method == "POST":
            xmi = request.files["content"].read().decode()
            if user not in _USERS:
                abort(404)
            if request.form["format"] != "xmi" or _segments(xmi) != _segments(xmi_of(documents[number])):
                app.work.setdefault((number, user), ("NEW", ""))
                abort(409)
            app.work[number, user] = request.form["state"], xmi
            return {"messages": []}, 201
        if (number, user) not in app.work:
            abort(404)
        return (
            export(app.work[number, user][1])
            if request.method == "GET"
            else {"messages": [app.work.pop((number, user))[0]]}
        )

    return app


# As INCEpTION 41.4 answered. The browser tests compare this with the real one, and `test_recorded` with the stand-in.
FACTS = {
    "wrong password": 401,
    "a document's keys": ["id", "name", "state"],
    "the source": [".xmi", ".xml"],
    "an unknown document": 404,
    "no curation": 500,
    "state before any work": [],
    "no work": 404,
    "upload of another text": 409,
    "state after that": ["NEW"],
    "upload for an unknown user": 404,
    "upload": 201,
    "state after the upload": ["COMPLETE"],
    "the work": [".xmi", ".xml"],
    "removal": 200,
    "state after the removal": [],
}


def facts_of(base, login, document, user, fitting, other):
    """What an API answers to the calls that the product makes. `other` is an XMI with another text."""
    session, work = requests.Session(), f"documents/{document}/annotations/{user}"
    session.auth = tuple(part.encode() for part in login)

    def get(path):
        reply = session.get(f"{base}/{path}", params={"format": "xmi"})
        return (
            sorted(Path(name).suffix for name in zipfile.ZipFile(io.BytesIO(reply.content)).namelist())
            if reply.ok
            else reply.status_code
        )

    def upload(path, xmi):
        data = {"format": "xmi", "state": "COMPLETE"}
        return session.post(f"{base}/{path}", data, files={"content": ("a.xmi", xmi)}).status_code

    def state():
        listed = session.get(f"{base}/documents/{document}/annotations").json()["body"]
        return [one["state"] for one in listed if one["user"] == user]

    return {
        "wrong password": requests.get(f"{base}/documents", auth=(login[0], "wrong")).status_code,
        "a document's keys": sorted(session.get(f"{base}/documents").json()["body"][0]),
        "the source": get(f"documents/{document}"),
        "an unknown document": get("documents/99999"),
        "no curation": get(f"documents/{document}/curation"),
        "state before any work": state(),
        "no work": get(work),
        "upload of another text": upload(work, other),
        "state after that": state(),
        "upload for an unknown user": upload(f"documents/{document}/annotations/nobody", fitting),
        "upload": upload(work, fitting),
        "state after the upload": state(),
        "the work": get(work),
        "removal": session.delete(f"{base}/{work}").status_code,
        "state after the removal": state(),
    }
