"""From the flag to the finished corpus. A lead, an annotator and an expert each have a browser and an account."""

import csv
import os
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.client import wait_until
from tests.support.dashboard import figure, look, outcome, visit
from tests.support.label_studio import choices
from tests.support.process import Recommender
from tests.support.studio import API_TOKEN, Project, signed_in
from tests.support.tickets import LABELS, MIXED, many

BARE = f'<View>\n  <Text name="text" value="$text"/>\n  {choices(LABELS)}\n</View>'
ASK = "Send to expert"


class Labeller:
    """One person in Label Studio's editor."""

    def __init__(self, page, project):
        self.page, self.project = page, project

    def submit(self):
        """The button has this name even while it reads Update."""
        with self.page.expect_response(lambda r: "/annotations" in r.url and r.request.method != "GET") as response:
            self.page.get_by_role("button", name="Submit").first.click()
        return response.value.json()

    def box(self, name):
        return self.page.locator(f"input[name='{name}']:visible")

    def picture(self, name):
        if folder := os.environ.get("SCREENS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")


def test_three_people_take_a_hosted_project_from_the_flag_to_a_finished_corpus(studio, browser, tmp_path, command):
    items = many(176) + [(f"{MIXED} ({n})", "Account") for n in range(4)]
    project = Project(studio, None, [{"text": text, "ref": f"00{n}"} for n, (text, _) in enumerate(items)], BARE)
    truth = {task: label for task, (_, label) in zip(project.tasks, items, strict=True)}
    sessions = {name: project.colleague(name) for name in ("annotator", "expert")}
    for task in project.tasks[:30]:
        project.submit(task, truth[task], by=sessions["annotator"])
    wrong = next(label for label in LABELS if label != truth[project.tasks[0]])
    project.submit(disputed := project.tasks[0], wrong)

    with (
        Recommender(tmp_path, config=f'origins = ["{studio.origin}"]'),
        browser.new_page(viewport={"width": 1240, "height": 900}) as lead,
        signed_in(browser, studio, sessions["annotator"].email) as first_page,
        signed_in(browser, studio, sessions["expert"].email) as second_page,
    ):
        annotator, expert = Labeller(first_page, project), Labeller(second_page, project)
        admin = re.search(r"Admin token: (\w+)", command("workspace", "create", "team"))[1]
        lead.goto(re.search(r"Dashboard +(\S+)", command("urls"))[1])
        lead.get_by_label("admin token").fill(admin)
        lead.get_by_role("button", name="Sign in").click()
        look(lead, "first")
        connect(lead, project, sessions["expert"].email)
        tabs = agreeing_tabs(lead, project)
        assert 15 <= len(tabs["Audit"]) <= len(tabs["Expert queue"])
        queue_address = lead.get_by_role("link", name="Expert queue").last.get_attribute("href")

        asked = ask_for_an_expert(annotator, project, truth)
        visit(lead, "Annotators")
        look(lead, "annotators")
        lead.locator("section", has_text="Disagreements").get_by_role("button", name="Send 1 item").click()
        wait_until(lambda: project.tab("Expert queue") >= {asked, disputed})

        answer_requests(expert, queue_address, asked, disputed, truth)
        for task in project.tab("Expert queue"):
            project.submit(task, truth[task], by=sessions["expert"])
        wait_until(lambda: not project.tab("Expert queue"))

        written = finish(lead, project)
        tabs = agreeing_tabs(lead, project)
        assert len(tabs["Machine-labelled"]) == written > 50
        rows = exported(lead)
        assert [int(row["id"]) for row in rows] == project.tasks
        assert {int(row["id"]) for row in rows if row["provenance"] == "machine"} == tabs["Machine-labelled"]
        assert rows[7]["data.ref"] == "007"
        assert not any(row["flag"] for row in rows)
        by_id = {int(row["id"]): (row["label"], row["provenance"], row["past_flag"]) for row in rows}
        assert by_id[asked] == (truth[asked], "expert", "person asked")
        assert by_id[disputed] == (truth[disputed], "expert", "lead sent")

        visit(lead, "Finish")
        lead.get_by_role("button", name="Undo").click()
        lead.get_by_role("button", name="Withdraw them").click()
        assert f"Withdrew {written} machine labels" in outcome(lead, "Withdrawing")
        assert not agreeing_tabs(lead, project)["Machine-labelled"]


def connect(lead, project, expert):
    lead.get_by_role("link", name="Connect a Label Studio project").click()
    typed = {"Project number": project.id, "Your Label Studio token": API_TOKEN, "Budget": 50, "Audit": 25}
    for name, value in (typed | {"Experts": "nobody@example.com"}).items():
        lead.get_by_label(name).fill(str(value))
    lead.get_by_role("button", name="Connect").click()
    expect(lead.get_by_role("alert")).to_contain_text("Experts: Label Studio has no user")
    look(lead, "connect")
    lead.get_by_label("Experts").fill(expert)
    lead.get_by_role("button", name="Connect").click()
    expect(lead.get_by_label("The change")).to_contain_text(ASK)
    look(lead, "confirm")
    lead.get_by_role("button", name="Connect").click()
    expect(lead.get_by_role("progressbar")).to_be_visible()
    assert "Imported 31 annotations" in outcome(lead, "Connecting")
    visit(lead, "Summary")
    look(lead, "summary")


def agreeing_tabs(lead, project):
    names = "Expert queue", "Audit", "Not flagged", "Machine-labelled"
    visit(lead, "Expert queue")
    tabs = {name: project.tab(name) for name in names}
    assert {name: int(figure(lead, name).inner_text()) for name in names} == {k: len(v) for k, v in tabs.items()}
    look(lead, "queue")
    return tabs


def ask_for_an_expert(annotator, project, truth):
    """The annotator answers a flagged task, passes two others on, and takes one of them back."""
    page, queue = annotator.page, project.tab("Expert queue")
    flagged = max(queue - project.tab("Audit"))
    asked, taken_back = [task for task in project.tasks[30:] if task not in queue][:2]

    page.goto(f"{project.origin}/projects/{project.id}/data?task={flagged}")
    expect(page.get_by_text("The machine is unsure").last).to_be_visible()
    expect(annotator.box(ASK)).not_to_be_checked()
    annotator.picture("annotator-flagged")
    assert [one["from_name"] for one in annotator.submit()["result"]] == ["topic"]

    for task in (asked, taken_back):
        page.goto(f"{project.origin}/projects/{project.id}/data?task={task}")
        annotator.box(truth[task]).check()
        annotator.box(ASK).check()
        assert "A person asked for an expert" in str(annotator.submit()["result"])
    wait_until(lambda: project.tab("Expert queue") == queue | {asked, taken_back})
    page.goto(f"{project.origin}/projects/{project.id}/data?task={taken_back}")
    annotator.box(ASK).uncheck()
    annotator.picture("annotator-taking-back")
    annotator.submit()
    wait_until(lambda: project.tab("Expert queue") == queue | {asked})
    return asked


def answer_requests(expert, address, asked, disputed, truth):
    """A person's request comes first, then the lead's, and then the machine's flags and the audit."""
    page, project = expert.page, expert.project
    before = project.tab("Expert queue")
    page.goto(address)
    expect(page.get_by_role("button", name="Label All Tasks")).to_be_visible()
    expert.picture("expert-tab")
    page.get_by_role("button", name="Toggle open").click()
    page.get_by_text("Label Tasks As Displayed").click()
    expect(page.get_by_text("asked for an expert.").last).to_be_visible()
    expect(expert.box(truth[asked])).to_be_checked()
    expert.picture("expert-asked")
    assert expert.submit()["task"] == asked

    expect(page.get_by_text("annotators disagree").last).to_be_visible()
    expert.picture("expert-disputed")
    expert.box(truth[disputed]).set_checked(True)
    assert expert.submit()["task"] == disputed
    wait_until(lambda: project.tab("Expert queue") == before - {asked, disputed}, seconds=20)

    page.goto(f"{project.origin}/projects/{project.id}/data?task={min(project.tab('Audit'))}")
    expect(page.get_by_text("a random check of the machine").last).to_be_visible()
    assert not any(expert.box(label).is_checked() for label in LABELS)
    expert.picture("expert-audit")


def finish(lead, project):
    visit(lead, "Finish")
    look(lead, "finish-estimate")
    lead.get_by_label("Largest error").fill("20")
    lead.get_by_role("button", name="Certify").click()
    outcome(lead, "Certifying")
    visit(lead, "Finish")
    expect(lead.get_by_text("certified by the audit")).to_be_visible()
    look(lead, "finish-certificate")
    count = int(lead.get_by_role("row", name="20%").get_by_role("cell").first.inner_text())
    before = project.call("GET", f"projects/{project.id}")["total_annotations_number"]
    lead.get_by_role("button", name=f"Write {count} machine labels").click()
    look(lead, "finish-confirm")
    assert project.call("GET", f"projects/{project.id}")["total_annotations_number"] == before
    lead.get_by_role("button", name="Write the labels").click()
    assert f"Wrote {count} machine labels" in outcome(lead, "Writing machine labels")
    look(lead, "finish-written")
    return count


def exported(lead):
    visit(lead, "Import and export")
    look(lead, "files")
    texts = []
    for what in ("corpus", "report"):
        with lead.expect_download() as download:
            lead.get_by_role("button", name=f"Download the {what}").click()
        texts.append(download.value.path().read_text(encoding="utf-8-sig"))
    with lead.context.browser.new_page(viewport={"width": 900, "height": 900}) as report:
        report.set_content(texts[1])
        expect(report.get_by_text("With 95% confidence")).to_be_visible()
        look(report, "report")
        assert len(re.findall(rb"/Type /Page\b", report.pdf(format="A4"))) == 1
    return list(csv.DictReader(texts[0].splitlines()))
