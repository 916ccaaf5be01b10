"""The dashboard, in Chromium."""

import json
import os

import pytest
import requests
from playwright.sync_api import expect

from recommender.store.directory import logs_where
from tests.support.client import wait_until
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.process import TOKEN
from tests.support.tickets import LABELS, MIXED, TICKETS, many

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def installation(install):
    return install()


@pytest.fixture
def page(browser, installation):
    """Signed in by keyboard. It fails a test in which the page asks another host for anything."""
    with browser.new_page(viewport={"width": 1240, "height": 900}) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{installation.origin}/dashboard")
        page.get_by_label("admin token").focus()
        page.keyboard.type(installation.workspaces.rotate("default", "admin_hash") + "\n")
        expect(page.get_by_text("Workspace default")).to_be_visible()
        yield page
    assert all(url.startswith((installation.origin, "data:")) for url in asked)


def press(page, name):
    """Reaches a control with the Tab key alone."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if name in page.evaluate("document.activeElement.tagName == 'BODY' ? '' : document.activeElement.innerText"):
            return page.keyboard.press("Enter")
    return pytest.fail(f"the keyboard does not reach {name}")


def open_project(page):
    page.reload()
    press(page, "Project ")
    page.wait_for_url("**/projects/*")
    wait_until(lambda: page.reload() and not page.get_by_text("being brought up to date").count())


def test_the_empty_state_shows_the_urls_and_a_quiet_project_says_why(page, installation):
    expect(page.get_by_text(f"{installation.url}/label-studio")).to_be_visible()
    LabelStudio(installation.url, config_of(span_labels(LABELS))).predict("Hello")
    broken = LabelStudio(installation.url, '<View><Image name="i" value="$i"/></View>')
    requests.post(f"{broken.url}/predict", json=broken.predict_body(["Hello"]))
    page.reload()
    expect(page.get_by_text("from the first annotation on")).to_be_visible()
    expect(page.get_by_text("no control to suggest for")).to_be_visible()


def test_a_project_shows_its_savings_mistakes_queue_and_gold_standard(page, installation, command):
    names = dict(zip(LABELS, ["Billing", "Delivery", MARKUP], strict=True))
    project = LabelStudio(installation.url, config_of(choices(names.values())))
    project.setup()
    # The uid seeds the audit's draw.
    logs_where(installation.database)[0].set(uid="seeded")
    command("plan", "--audit-share", 0.15)
    items, wrong = [(text, names[label]) for text, label in many(120)], 0
    for start in range(0, 120, 20):
        tasks = [(project.task(text), label) for text, label in items[start : start + 20]]
        wrong += sum(project.predict(task).label not in (None, label) for task, label in tasks)
        project.teach(tasks)
    project.submit(f"{TICKETS[1][0]} <b>", MARKUP)
    project.submit(f"Order 1000: {TICKETS[0][0]}!", "Delivery")
    project.predict_all([f"{MIXED} {MARKUP} {n}" for n in range(9)])
    open_project(page)

    expect(page.locator(".figures .card", has_text="Corrections needed").locator("b")).to_have_text(str(wrong))
    expect(page.get_by_role("img", name="Learning curve")).to_be_visible()
    expect(page.locator("section", has_text="Probable label mistakes")).to_contain_text(TICKETS[0][0])
    expect(page.locator("section", has_text="By label")).to_contain_text(MARKUP)
    expect(page.locator("section", has_text="Near-identical")).to_contain_text(TICKETS[0][0])
    expect(page.get_by_role("cell", name=MIXED).first).to_contain_text(MARKUP)
    [facts] = json.loads(command("status", "--json"))
    assert (facts["labels"], facts["reviews"][0]["history"]["ours"]["corrections"]) == (122, wrong)

    page.get_by_label("Text", exact=True).fill(f"I forgot my password. </textarea>{MARKUP}")
    press(page, "Suggest")
    expect(page.get_by_role("row", name="Memory alone")).to_contain_text(MARKUP)
    expect(page.locator("#answers")).to_contain_text("λ = ")
    assert page.locator("img:not(figure > img)").count() == 0
    if screenshot := os.environ.get("DASHBOARD_SCREENSHOT"):
        page.screenshot(path=screenshot, full_page=True, clip={"x": 0, "y": 0, "width": 1240, "height": 742})
    press(page, "Forget")
    expect(page.locator(".figures b").first).to_have_text("121")


def test_forgetting_sticks_when_the_platform_sends_the_labels_again(page, installation):
    first = Inception(installation.url, LABELS)
    second = Inception(installation.url, LABELS, project=first.project, user="second")
    for action, left in (("annotator", "1"), ("project", "0")):
        for client in (first, second):
            client.train(client.document([(MIXED, "Account")], 0, stamp=5))
        page.goto(f"{installation.origin}/dashboard")
        open_project(page)
        press(page, "One annotator" if action == "annotator" else "The whole project")
        press(page, "Forget the annotator" if action == "annotator" else "Forget all")
        expect(page.get_by_role("status").first).to_contain_text("orgot")
        first.train(first.document([(MIXED, "Account"), "Hello"], 0, stamp=6))
        page.reload()
        expect(page.locator(".figures b").first).to_have_text(left)
        assert "same text" not in first.predict(first.document([MIXED], 1))[MIXED][0].explanation


def test_only_a_current_admin_token_and_our_own_forms_get_in(page, installation):
    assert requests.post(f"{installation.origin}/dashboard/sign-in", {"token": TOKEN}).status_code == 401
    assert page.request.post(f"{installation.origin}/dashboard/sign-out").status == 403
    installation.workspaces.rotate("default", "admin_hash")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_copied_cookie_stops_working_on_sign_out(page, installation):
    cookies = {one["name"]: one["value"] for one in page.context.cookies()}

    def is_signed_in():
        return "Workspace default" in requests.get(f"{installation.origin}/dashboard/", cookies=cookies).text

    assert is_signed_in()
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert not is_signed_in()


def test_a_lead_renames_a_label_and_undoes_that(page, installation):
    project = LabelStudio(installation.url, config_of(choices(["Refund", "Delivery"]))).teach([(MIXED, "Refund")])
    project.config = config_of(choices(["Money", "Delivery"]))
    project.setup()
    open_project(page)
    expect(page.get_by_text("Refund is no longer offered")).to_be_visible()
    page.get_by_label("Old label").fill("Refund")
    page.get_by_label("Count it as").select_option("Money")
    page.get_by_role("button", name="Rename", exact=True).click()
    expect(page.get_by_text("Refund counts as Money")).to_be_visible()
    assert "The same text was labelled Money" in project.predict(MIXED).explanation
    page.get_by_role("button", name="Undo the rename of Refund").click()
    expect(page.get_by_role("status").first).to_contain_text("as they were given")
    assert "same text" not in project.predict(MIXED).explanation
