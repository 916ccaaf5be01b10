"""A stand-in for INCEpTION's remote API. Its paths, replies and checks follow the controllers in INCEpTION's source."""

import io
import zipfile
from xml.etree import ElementTree

from flask import Flask, abort, request

from tests.support.inception import type_system, xmi_of

_DOCUMENTS = "/api/aero/v1/projects/<int:project>/documents"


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
        return export(app.curated[number])

    @app.get(f"{_DOCUMENTS}/<int:number>")
    def source(project, number):
        return export(xmi_of(documents[number])) if request.args["format"] == "xmi" else abort(400)

    @app.get(f"{_DOCUMENTS}/<int:number>/annotations")
    def states(project, number):
        return {"messages": [], "body": [{"user": u, "state": s} for (n, u), (s, _) in app.work.items() if n == number]}

    @app.route(f"{_DOCUMENTS}/<int:number>/annotations/<user>", methods=["GET", "POST", "DELETE"])
    def annotations(project, number, user):
        if request.method == "POST":
            xmi = request.files["content"].read().decode()
            if request.form["format"] != "xmi" or _segments(xmi) != _segments(xmi_of(documents[number])):
                abort(400)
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
