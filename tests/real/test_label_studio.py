"""Label Studio itself, with Chromium for its labelling screen."""

import os
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support.client import Client
from tests.support.process import Process, free_port
from tests.support.tickets import MIXED, TICKETS, UNSEEN

USER, PASSWORD, API_TOKEN = "admin@example.com", "only-for-tests-1", "test-api-token"
CONFIG = Path("plugin_manifest/label-studio/classification.xml").read_text(encoding="utf-8")
ODD = "The gift wrapping on my parcel was torn."


@pytest.fixture(scope="module")
def studio(require, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("label-studio"), free_port()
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
        # Makes it reject a prediction that does not fit the config.
        "fflag_feat_utc_210_prediction_validation_15082025": "true",
    }
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    with Process(command, port, folder / "log", environment) as running:
        yield running


class Project:
    """A new project with our server as its backend."""

    def __init__(self, studio, server, texts, config=CONFIG, **settings):
        self.origin, self.backend = studio.origin, Client(f"{server.url}/label-studio")
        self.id = self.call("POST", "projects", {"title": "Support tickets", "label_config": config} | settings)["id"]
        self.connection = self.call("POST", "ml", {"project": self.id, "url": self.backend.url, "title": "Araida"})
        data = [text if isinstance(text, dict) else {"text": text} for text in texts]
        self.tasks = self.call("POST", f"projects/{self.id}/import?return_task_ids=true", data)["task_ids"]

    def call(self, method, path, body=None):
        response = requests.request(
            method, f"{self.origin}/api/{path}", json=body, headers={"Authorization": f"Token {API_TOKEN}"}
        )
        assert response.ok, response.text
        return response.json() if response.content else None

    def submit(self, task, label, **fields):
        result = [{"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]
        return self.call("POST", f"tasks/{task}/annotations", {"result": result, "lead_time": 2} | fields)

    def next_label(self):
        [prediction] = self.call("GET", f"projects/{self.id}/next")["predictions"]
        return prediction["result"][0]["value"]["choices"][0]

    def act(self, action, **fields):
        return self.call(
            "POST",
            f"dm/actions?id={action}&project={self.id}",
            {"selectedItems": {"all": True, "excluded": []}} | fields,
        )


@pytest.fixture(scope="module")
def page(require, studio):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium", "chromium-browser", "google-chrome"))
        page = browser.new_page(viewport={"width": 1100, "height": 360})
        page.route(lambda url: not url.startswith(studio.origin) or "heidi-tips" in url, lambda route: route.abort())
        page.goto(f"{studio.origin}/user/login/")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.press("#password", "Enter")
        expect.set_options(timeout=60_000)
        yield page
        browser.close()


def test_the_next_suggestion_follows_a_submit_an_edit_and_a_deletion(studio, server):
    project = Project(studio, server, [ODD, "My parcel's gift wrapping arrived torn."])
    assert project.connection["state"] == "CO"
    assert project.next_label() == "Delivery"
    annotation = project.submit(project.tasks[0], "Account")
    assert project.next_label() == "Account"
    annotation["result"][0]["value"]["choices"] = ["Billing"]
    project.call("PATCH", f"annotations/{annotation['id']}", {"result": annotation["result"]})
    assert project.next_label() == "Billing"
    project.call("DELETE", f"tasks/{project.tasks[0]}")
    assert project.next_label() == "Delivery"


def test_batches_training_and_versions_work_and_only_people_teach(studio, server):
    project = Project(studio, server, [text for text, _ in UNSEEN] + [ODD])
    project.act("retrieve_tasks_predictions")
    predictions = sorted(project.call("GET", f"predictions?project={project.id}"), key=lambda one: one["task"])
    assert [one["result"][0]["value"]["choices"] for one in predictions[:3]] == [[label] for _, label in UNSEEN]

    version = predictions[0]["model_version"]
    project.submit(project.tasks[3], "Account", was_cancelled=True)
    project.act("predictions_to_annotations", model_version=version)
    project.call("POST", f"ml/{project.connection['id']}/train")
    project.backend.settle()
    assert project.call("GET", f"projects/{project.id}")["total_annotations_number"] >= 3
    assert version in project.call("GET", f"ml/{project.connection['id']}/versions")["versions"]


def test_the_shipped_config_for_pairs_gets_suggestions(studio, server):
    config = Path("plugin_manifest/label-studio/pairs.xml").read_text(encoding="utf-8")
    assert Project(studio, server, [{"first": "hot", "second": "cold"}], config).next_label() in config


def test_the_labelling_screen_shows_suggestion_flag_and_explanation(studio, server, page):
    project = Project(studio, server, [*(text for text, _ in TICKETS), MIXED, MIXED + " <b>Why?</b>", UNSEEN[1][0]])
    for task, (_, label) in zip(project.tasks, TICKETS, strict=False):
        project.submit(task, label)
    project.backend.settle()

    page.goto(f"{studio.origin}/projects/{project.id}/data")
    page.get_by_role("button", name="Label All Tasks").click()
    expect(page.locator("input[name='Billing']")).to_be_checked()
    expect(page.locator("input[name='Send to expert']")).to_be_checked()
    expect(page.get_by_text("among the least certain").first).to_contain_text("Nearest decisions")
    if screenshot := os.environ.get("SCREENSHOT"):
        page.screenshot(path=screenshot)

    page.locator("input[name='Account']").check()
    page.get_by_role("button", name="Submit").first.click()
    expect(page.get_by_text("<b>Why?</b>").first).to_be_visible()
    expect(page.locator("input[name='Account']")).to_be_checked()

    page.get_by_role("button", name="Submit").first.click()
    expect(page.locator("input[name='Delivery']")).to_be_checked()
    expect(page.locator("input[name='Send to expert']")).not_to_be_checked()
