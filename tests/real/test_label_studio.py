"""Label Studio itself, with Chromium for its labelling screen."""

import os
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support.client import Client
from tests.support.label_studio import results_of
from tests.support.marked import sentence, sentences
from tests.support.process import Process, free_port
from tests.support.tickets import MIXED, TICKETS, UNSEEN

USER, PASSWORD, API_TOKEN = "admin@example.com", "only-for-tests-1", "test-api-token"
CONFIGS = {path.stem: path.read_text(encoding="utf-8") for path in Path("plugin_manifest/label-studio").glob("*.xml")}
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

    def __init__(self, studio, server, texts, config=CONFIGS["classification"], *, interactive=False):
        self.origin, self.backend = studio.origin, Client(f"{server.url}/label-studio")
        self.id = self.call("POST", "projects", {"title": "Support tickets", "label_config": config})["id"]
        backend = {"project": self.id, "url": self.backend.url, "title": "Araida", "is_interactive": interactive}
        self.connection = self.call("POST", "ml", backend)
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
        body = {"result": label if isinstance(label, list) else result, "lead_time": 2}
        return self.call("POST", f"tasks/{task}/annotations", body | fields)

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
    config = CONFIGS["pairs"]
    assert Project(studio, server, [{"first": "hot", "second": "cold"}], config).next_label() in config


def test_the_labelling_screen_shows_suggestion_flag_and_explanation(studio, server, page):
    project = Project(studio, server, [*(text for text, _ in TICKETS), MIXED, MIXED + " <b>Why?</b>", UNSEEN[1][0]])
    project.teach(label for _, label in TICKETS).open(page)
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


def test_highlights_sit_on_the_right_characters_and_relations_are_submitted(studio, server, page):
    text = f"We ate an apple 👩‍👩‍👧 and talked 🇳🇴.\r\n{sentence(1)}"
    project = Project(studio, server, [*sentences(), text], CONFIGS["spans"], interactive=True)
    project.teach(map(results_of, sentences()))

    [_, drawn] = results_of(sentence(0))[:2]
    asked = {"task": project.tasks[0], "context": {"result": [drawn | {"value": {"start": 0, "end": 3, "labels": []}}]}}
    [region] = project.call("POST", f"ml/{project.connection['id']}/interactive-annotating", asked)["data"]["result"]
    assert (region["value"]["end"], region["value"]["labels"]) == (3, ["PER"])

    project.open(page)
    expect(page.locator(".htx-highlight")).to_have_text(["Quartz Systems", "Sofia Lindqvist"])
    results = project.submitted(page)
    texts = {one["id"]: text[one["value"]["start"] : one["value"]["end"]] for one in results if one["type"] == "labels"}
    [relation] = [one for one in results if one["type"] == "relation"]
    ends = texts[relation["from_id"]], texts[relation["to_id"]]
    assert (ends, relation["labels"]) == (("Sofia Lindqvist", "Quartz Systems"), ["works_for"])


def test_highlights_in_paragraphs(studio, server, page):
    def dialogue(*texts):
        return {"turns": [{"author": "A", "text": text} for text in texts]}

    def in_paragraph(result):
        value = result["value"]
        place = {"start": "0", "end": "0", "startOffset": value["start"], "endOffset": value["end"]}
        return result | {"type": "paragraphlabels", "value": place | {"paragraphlabels": value["labels"]}}

    tasks = [*map(dialogue, sentences()), dialogue("We ate an apple.", f"We talked 👩‍👩‍👧.\r\n{sentence(4)}")]
    project = Project(studio, server, tasks, CONFIGS["dialogue"])
    project.teach([*map(in_paragraph, results_of(text.unrelated))] for text in sentences()).open(page)
    expect(page.locator(".htx-highlight")).to_have_text(["Dublin"])


def test_a_taxonomy_is_suggested_submitted_and_learnt(studio, server, page):
    project = Project(studio, server, [UNSEEN[1][0], UNSEEN[1][0]], CONFIGS["taxonomy"])
    project.open(page)
    expect(page.get_by_text("Orders / Delivery").first).to_be_visible()
    assert project.submitted(page)[0]["value"] == {"taxonomy": [["Orders", "Delivery"]]}
    expect(page.get_by_text("The same text was labelled Orders / Delivery").first).to_be_visible()
