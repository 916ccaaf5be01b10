"""A project in real Label Studio."""

import itertools
from contextlib import contextmanager

import requests
from playwright.sync_api import expect

from recommender.errors import RemoteError
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.web.manifest import shipped
from tests.support.client import Client
from tests.support.process import Process, free_port

USER, PASSWORD, API_TOKEN = "admin@example.com", "only-for-tests-1", "test-api-token"
CONFIGS = {path.stem: path.read_text(encoding="utf-8") for path in (shipped() / "label-studio").glob("*.xml")}


def label_studio(require, folder, *, validates):
    """With `validates`, it rejects a prediction that does not fit the config."""
    port = free_port()
    program = require(".venv-label-studio/bin/label-studio")
    environment = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        **{f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA", "CACHE")},
        "LABEL_STUDIO_USERNAME": USER,
        "LABEL_STUDIO_PASSWORD": PASSWORD,
        "LABEL_STUDIO_USER_TOKEN": API_TOKEN,
        "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
        # It may call a backend on loopback, and nothing outside.
        **dict.fromkeys(["ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"], "false"),
        **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
        **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], ""),
        "FEATURE_FLAGS_OFFLINE": "true",
        # Fewer than we ask for.
        "TASK_API_PAGE_SIZE_MAX": "150",
        "fflag_feat_utc_210_prediction_validation_15082025": str(validates).lower(),
    }
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    return Process(command, port, folder / "log", environment)


@contextmanager
def signed_in(browser, studio, user=USER, height=640):
    with browser.new_page(viewport={"width": 1100, "height": height}) as page:
        page.route(lambda url: not url.startswith(studio.origin) or "heidi-tips" in url, lambda route: route.abort())
        page.goto(f"{studio.origin}/user/login/")
        page.fill("#email", user)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.press("#password", "Enter")
        expect.set_options(timeout=60_000)
        yield page


class Project:
    """A new project with our server as its backend, if one is given."""

    def __init__(self, studio, server, texts, config=CONFIGS["classification"], *, interactive=False):
        self.origin = studio.origin
        self.id = self.call("POST", "projects", {"title": "Support tickets", "label_config": config})["id"]
        if server:
            self.backend = Client(f"{server.url}/label-studio")
            backend = {"project": self.id, "url": self.backend.url, "title": "Araida", "is_interactive": interactive}
            self.connection = self.call("POST", "ml", backend)
        data = [text if isinstance(text, dict) else {"text": text} for text in texts]
        self.tasks = self.call("POST", f"projects/{self.id}/import?return_task_ids=true", data)["task_ids"]

    def call(self, method, path, body=None, *, by=None):
        headers = {} if by else {"Authorization": f"Token {API_TOKEN}"}
        response = (by or requests).request(method, f"{self.origin}/api/{path}", json=body, headers=headers)
        assert response.ok, response.text
        return response.json() if response.content else None

    def listed(self, query):
        """The tasks on all pages."""
        api = LabelStudioApi(self.origin, API_TOKEN, self.id)
        tasks = []
        for page in itertools.count(1):
            # A tab that shrinks while it is read has fewer pages than the first one promised.
            path = f"tasks?project={self.id}&{query}&page_size=1000&page={page}"
            try:
                reply = api.call("GET", path)
            except RemoteError as error:
                if error.status == 404 and page > 1:
                    break
                raise
            tasks += reply["tasks"]
            if len(tasks) >= reply["total"] or not reply["tasks"]:
                break
        return tasks

    def tab(self, title):
        [view] = [one for one in self.call("GET", f"dm/views?project={self.id}") if one["data"]["title"] == title]
        return {task["id"] for task in self.listed(f"view={view['id']}&include=id")}

    def colleague(self, name="annotator"):
        """A session of a new user of the same organisation."""
        session, invite = requests.Session(), self.call("GET", "invite")["invite_url"]
        address, session.email = (
            f"{self.origin}/user/signup/?{invite.partition('?')[2]}",
            f"{name}{self.id}@example.com",
        )
        session.get(address)
        form = {"email": session.email, "password": PASSWORD, "how_find_us": "Other"}
        session.post(address, form | {"csrfmiddlewaretoken": session.cookies["csrftoken"]}).raise_for_status()
        session.headers["X-CSRFToken"] = session.cookies["csrftoken"]
        return session

    def submit(self, task, label, *, by=None, **fields):
        result = [{"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]
        body = {"result": label if isinstance(label, list) else result, "lead_time": 2}
        return self.call("POST", f"tasks/{task}/annotations", body | fields, by=by)

    def teach(self, labels):
        for task, label in zip(self.tasks, labels, strict=False):
            self.submit(task, label)
        self.backend.settle()
        return self

    def open(self, page):
        page.goto(f"{self.origin}/projects/{self.id}/data")
        page.get_by_role("button", name="Label All Tasks").click()

    def submitted(self, page):
        """Presses Submit, and returns what Label Studio stores."""
        with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST") as response:
            page.get_by_role("button", name="Submit").first.click()
        return response.value.json()["result"]

    def next_label(self):
        [prediction] = self.call("GET", f"projects/{self.id}/next")["predictions"]
        return prediction["result"][0]["value"]["choices"][0]

    def act(self, action, **fields):
        return self.call(
            "POST",
            f"dm/actions?id={action}&project={self.id}",
            {"selectedItems": {"all": True, "excluded": []}} | fields,
        )
