"""Follows docs/tutorial.md with its own files and commands. The fixtures stand in for starting the two servers."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support.process import Recommender
from tests.support.studio import Project

TUTORIAL = Path("docs/tutorial.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)[1]


def test_the_tutorial_leads_to_a_corrected_suggestion(studio, page, tmp_path):
    commands = iter(re.findall(r"^\.venv/bin/recommender (.*)", TUTORIAL, re.MULTILINE))

    def next_command():
        words = [sys.executable, "-m", "recommender", *shlex.split(next(commands))]
        environment = os.environ | server.environment | {"RECOMMENDER_DATA_DIR": "data"}
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    def press(name):
        page.get_by_text(name, exact=True).locator("visible=true").first.click()

    def picture(name, height):
        if os.environ.get("TUTORIAL_PICTURES"):
            path = Path(os.environ["TUTORIAL_PICTURES"], f"tutorial-{name}.png")
            page.screenshot(path=path, clip={"x": 0, "y": 0, "width": 1100, "height": height}, animations="disabled")

    config = Path("docs", re.search(r"\((\S+\.xml)\)", TUTORIAL)[1]).read_text(encoding="utf-8")
    page.set_viewport_size({"width": 1100, "height": 800})
    with Recommender(tmp_path) as server:
        # Label Studio's dialogue for a new project drops input on a busy machine, so its API takes that step.
        number = Project(studio, None, list(csv.DictReader(block("csv").splitlines())), config).id
        page.goto(f"{studio.origin}/projects/{number}/data")
        expect(page.get_by_text("I forgot my password")).to_be_visible()
        picture("project", 396)

        project = page.url
        press("Settings")
        press("Model")
        press("Connect Model")
        page.locator("input[name=title]").fill("Araida")
        page.locator("input[name=url]").fill(re.search(r"Label Studio +(\S+)", next_command())[1])
        press("Validate and Save")
        expect(page.get_by_text("Connected", exact=True)).to_be_visible()
        expect(page.get_by_text("Validate and Save")).to_be_hidden()
        picture("model", 274)

        page.goto(project)
        page.get_by_role("button", name="Label All Tasks").click()
        expect(page.locator("input[name='Delivery']")).to_be_checked()
        picture("first", 330)
        page.locator("input[name='Billing']").check()
        page.get_by_role("button", name="Submit").first.click()
        expect(page.get_by_text("Nearest decisions").first).to_contain_text("The gift wrapping on my parcel")
        expect(page.locator("input[name='Billing']")).to_be_checked()
        picture("corrected", 330)
        assert "1 label;" in next_command()
    assert next(commands, None) is None
