"""The dashboard, in Chromium."""

import json
import os
import re
import zipfile

import pytest
import requests
from playwright.sync_api import expect

from recommender.datasets.reading import read_dataset
from recommender.store.directory import logs_where
from tests.support.dashboard import figure, look, outcome, press, visit
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.process import TOKEN
from tests.support.tickets import LABELS, MIXED, TICKETS, many

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def installation(install, request):
    return request.getfixturevalue("new").installation if "new" in request.fixturenames else install()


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


def open_project(page, name="Summary"):
    page.goto(page.url.partition("/projects/")[0])
    page.locator(".list a").first.click()
    visit(page, name)


def test_the_empty_state_shows_the_urls_and_a_quiet_project_says_why(page, installation):
    expect(page.get_by_text(f"{installation.url}/label-studio")).to_be_visible()
    LabelStudio(installation.url, config_of(span_labels(LABELS))).predict("Hello")
    broken = LabelStudio(installation.url, '<View><Image name="i" value="$i"/></View>')
    requests.post(f"{broken.url}/predict", json=broken.predict_body(["Hello"]))
    page.reload()
    expect(page.get_by_text("from the first annotation on")).to_be_visible()
    expect(page.get_by_text("no control to suggest for")).to_be_visible()


def test_the_project_for_inception_can_be_downloaded(page, installation):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the project").click()
    assert f"{installation.url}/inception/expert".encode() in zipfile.ZipFile(download.value.path()).read(
        "exportedproject.json"
    )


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
    expect(page.locator("section", has_text="By label")).to_contain_text(MARKUP)
    [facts] = json.loads(command("status", "--json"))
    assert (facts["labels"], facts["reviews"][0]["history"]["ours"]["corrections"]) == (122, wrong)

    page.get_by_label("Text", exact=True).fill(f"I forgot my password. </textarea>{MARKUP}")
    press(page, "Suggest")
    expect(page.get_by_role("row", name="Memory alone")).to_contain_text(MARKUP)
    expect(page.locator("#answers")).to_contain_text("trust in the base model")
    assert page.locator("img:not(figure > img)").count() == 0
    if screenshot := os.environ.get("DASHBOARD_SCREENSHOT"):
        page.screenshot(path=screenshot, full_page=True, clip={"x": 0, "y": 0, "width": 1240, "height": 742})
    look(page, "summary-with-charts")

    visit(page, "Expert queue")
    expect(page.get_by_role("cell", name=MIXED).first).to_contain_text(MARKUP)
    visit(page, "Annotators")
    expect(page.locator("section", has_text="Probable mistakes")).to_contain_text(TICKETS[0][0])
    expect(page.locator("section", has_text="Near-identical")).to_contain_text(TICKETS[0][0])
    look(page, "annotators-with-mistakes")
    press(page, "Forget")
    assert json.loads(command("status", "--json"))[0]["labels"] == 122
    press(page, "Forget the label")
    assert json.loads(command("status", "--json"))[0]["labels"] == 121


def test_forgetting_sticks_when_the_platform_sends_the_labels_again(page, installation):
    first = Inception(installation.url, LABELS)
    second = Inception(installation.url, LABELS, project=first.project, user="second")
    for action, left in (("annotator", "1"), ("project", "0")):
        for client in (first, second):
            client.train(client.document([(MIXED, "Account")], 0, stamp=5))
        page.goto(f"{installation.origin}/dashboard")
        open_project(page, "Settings")
        press(page, "Forget one annotator" if action == "annotator" else "Forget the whole project")
        expect(page.get_by_text("This forgets 1 annotation")).to_be_visible()
        press(page, f"Forget the {action}")
        expect(page.get_by_role("status").first).to_contain_text("orgot")
        first.train(first.document([(MIXED, "Account"), "Hello"], 0, stamp=6))
        visit(page, "Summary")
        expect(figure(page, "Labels held")).to_have_text(left)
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
    press(page, "rename it")
    page.get_by_label("Old label").fill("Refund")
    page.get_by_label("Count it as").fill("Cash")
    press(page, "Rename")
    expect(page.get_by_role("alert")).to_contain_text("Count it as: Add the new label")
    expect(page.get_by_label("Count it as")).to_be_focused()
    page.get_by_label("Count it as").fill("Money")
    page.get_by_role("button", name="Rename", exact=True).click()
    expect(page.get_by_text("Refund counts as Money")).to_be_visible()
    assert "The same text was labelled Money" in project.predict(MIXED).explanation
    page.get_by_role("button", name="Undo the rename of Refund").click()
    expect(page.get_by_role("status").first).to_contain_text("as they were given")
    assert "same text" not in project.predict(MIXED).explanation


def test_the_operators_link_signs_in_once_and_may_name_any_platform(browser, installation, command):
    path = re.search(r"/dashboard/sign-in\S+", command("urls"))[0]
    for heading in ("Add your first project", "Sign in"):
        with browser.new_page() as page:
            page.goto(installation.origin + path)
            expect(page.get_by_role("heading", name=heading)).to_be_visible()
            if heading != "Sign in":
                press(page, "Make a new admin token")
                press(page, "Make a new token")
                assert installation.workspaces.with_token(page.locator("code").inner_text(), "admin_hash")
                page.goto(f"{installation.origin}/dashboard/connect/label-studio")
                expect(page.get_by_label("Address")).to_be_editable()


def test_the_plan_keeps_what_was_typed_and_the_queue_has_pages_and_a_search(project, page):
    open_project(page, "Expert queue")
    rows, count = page.locator(".list tr:has(td)"), project.status["pool"]["awaiting"]
    expect(figure(page, "Expert queue")).to_have_text(str(count))
    first = rows.all_inner_texts()
    press(page, "Next")
    assert len(first) == 25
    assert not set(first) & set(rows.all_inner_texts())
    page.get_by_role("searchbox").fill(first[0].split(":")[0].upper().partition(" ")[2])
    press(page, "Search")
    expect(rows).to_have_count(1)

    visit(page, "Settings")
    page.get_by_label("expert@example.com").first.check()
    page.get_by_label("Budget").fill("lots")
    page.get_by_label("Audit, in percent").fill("10")
    press(page, "Save the plan")
    expect(page.get_by_role("alert")).to_contain_text(["Budget: 'lots' is no budget", "Audit, in percent: The audit"])
    look(page, "settings")
    page.get_by_label("Budget").fill("25%")
    page.get_by_label("Draw the audit afresh").check()
    press(page, "Save the plan")
    press(page, "Draw a new audit")
    assert project.command("plan").startswith("experts = ['1']\nbudget = 0.25\naudit_share = 0.1\n")
    expect(page.get_by_label("expert@example.com").first).to_be_checked()
    page.get_by_label("Budget").fill("")
    press(page, "Save the plan")
    assert "experts = ['1']\nbudget = None" in project.command("plan")


def test_looking_at_the_outlook_costs_no_confidence_and_only_the_certificate_shown_is_written(project, page):
    studio = project.studio
    project.answer(studio.queue())
    project.connect()
    open_project(page, "Finish")
    expect(page.get_by_text("These are estimates")).to_be_visible()
    expect(page.get_by_text("about 2 seconds for an item")).to_be_visible()
    page.get_by_label("Largest error").fill("30")
    press(page, "Certify")
    outcome(page, "Certifying")
    assert project.certificate.verdict.attempt == 1
    visit(page, "Finish")
    press(page, "Write ")
    audit = int(next(iter(project.certificate.basis.errors)))
    studio.submit(audit, next(label for label in LABELS if label != project.truth[audit]))
    project.answer(project.open_tasks()[:30])
    press(page, "Write the labels")
    expect(page.get_by_text("Nothing was written, because the project has changed")).to_be_visible()
    assert not studio.machine_labels()


def test_a_download_of_xmi_comes_with_its_type_system(page, installation, tmp_path):
    LabelStudio(installation.url, config_of(choices(LABELS))).teach([(MIXED, "Billing")])
    open_project(page, "Import and export")
    (path := tmp_path / "labels.zip").write_bytes(page.request.get(f"{page.url}/annotations?ending=xmi").body())
    assert [mark.labels for entry in read_dataset(path).entries for mark in entry.marks] == [("Billing",)]


def test_an_import_names_its_fault_and_asks_before_it_replaces(page, installation):
    project = LabelStudio(installation.url, config_of(choices(LABELS)))
    project.setup()
    open_project(page, "Import and export")

    def upload(label):
        content = f"Satz;label\n{MIXED};{label}\n".encode()
        page.get_by_label("Labelled file").set_input_files(
            {"name": "Größe.csv", "mimeType": "text/csv", "buffer": content}
        )
        page.get_by_role("button", name="Import").click()

    page.get_by_label("Column with the text").fill("Satz")
    upload("Refund")
    expect(page.get_by_role("alert")).to_contain_text("Labelled file: The project has no label 'Refund'")
    upload("Billing")
    assert "Read 1 item." in outcome(page, "Importing")
    page.get_by_label("Column with the text").fill("Satz")
    upload("Account")
    expect(page.get_by_role("alert")).to_contain_text("would replace the earlier label of 1 item")
    assert project.predict(MIXED).label == "Billing"
    page.get_by_label("Replace the labels").check()
    upload("Account")
    outcome(page, "Importing")
    assert project.predict(MIXED).label == "Account"
