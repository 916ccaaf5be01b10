"""People at work in real INCEpTION, in Chromium. Set INCEPTION_JAR to its standalone jar to run these."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from recommender.projects.project import Project as OurProject
from recommender.store.directory import connected_logs
from recommender.web.manifest import inception_project
from tests.support.inception_api import FACTS, facts_of
from tests.support.inception_app import ADMIN, PASSWORD, Desk, InceptionApp, Project, add_user, signed_in
from tests.support.label_studio import LabelStudio, config_of, span_labels
from tests.support.marked import ENTITIES, Marked, sentence, sentences
from tests.support.mock import serving
from tests.support.process import Recommender
from tests.support.recording import Recorder
from tests.support.tickets import many

pytestmark = pytest.mark.skipif(not os.environ.get("INCEPTION_JAR"), reason="INCEPTION_JAR names no jar")
FLAG = "Send to expert"
ROLES = dict.fromkeys(["anna", "bert", "flags", "machine"], "ANNOTATOR") | {"cora": "CURATOR"}


@pytest.fixture(scope="module")
def inception(require, browser, tmp_path_factory):
    jar = Path(os.environ["INCEPTION_JAR"]).resolve()
    with InceptionApp(require("java"), jar, tmp_path_factory.mktemp("inception")) as running:
        with signed_in(browser, running.origin) as page:
            for name in ROLES:
                add_user(page, running.origin, name)
        yield running


@pytest.fixture
def page_of(browser, inception):
    with ExitStack() as stack:
        yield lambda user: stack.enter_context(signed_in(browser, inception.origin, user))


@pytest.fixture
def imported(inception, page_of, tmp_path):
    """Imports the shipped project with a server's URL, and lets everyone in."""

    def run(url):
        (archive := tmp_path / "project.zip").write_bytes(inception_project(url))
        project = Project(page_of(ADMIN), inception.origin, archive)
        # INCEpTION ignores edits where a document has the same internal number as a person's copy of it.
        for number in range(10):
            project.call("DELETE", f"documents/{project.add(f'unused {number}.txt', ['Unused.'])}")
        for user, role in ROLES.items():
            project.admit(user, role)
        return project

    return run


def test_each_layer_gets_suggestions_and_the_flag_reaches_the_curator(server, imported, page_of, request):
    recorder = Recorder(server.origin)
    with serving(recorder.app) as origin:
        project = imported(server.url.replace(server.origin, origin))
        document = project.add("staff.txt", ["We ate an apple 👩‍👩‍👧 and a pear 🍐.", *sentences(9)])
        desk = Desk(page_of("anna"), project, document)
        assert not desk.errors()

        desk.mark("Ines Costa", "PER")
        desk.mark("Orbit Media", "ORG")
        recorder.shown(desk, ("Lucas Moreau", "PER"), ("Toronto", "LOC"))
        if screenshot := os.environ.get("SCREENSHOT"):
            desk.page.screenshot(path=screenshot, clip={"x": 0, "y": 0, "width": 1400, "height": 720})
        desk.press("Accept", "Lucas Moreau", "PER")
        desk.press("Reject", "Toronto", "LOC")
        desk.press("Accept", "Oslo", "LOC")
        desk.label("ORG")
        recorder.shown(desk, ("Oslo", "ORG"))
        assert ("Toronto", "LOC") not in desk.suggestions()

        found = desk.await_suggestions(test=lambda found: any(label == FLAG for _, label in found))
        doubtful = min(words for words, label in found if label == FLAG)
        recorder.shown(desk, (doubtful, FLAG))
        desk.press("Accept", doubtful, FLAG)
        desk.label("PER")
        exported = project.exported(document, "annotations/anna", "Entity")
        assert [one for one in exported if one[2]] == [(doubtful, "PER", FLAG)]
        assert {("Lucas Moreau", "PER", None), ("Oslo", "ORG", None)} < set(exported)

        tickets = "I was charged twice.", "My parcel has not arrived.", "They billed my card two times."
        other = project.add("more.txt", [sentence(0), sentence(0, "Ravi Menon", "Delta Mills"), *tickets])
        desk = Desk(desk.page, project, other)
        for words, label in [*sentence(0).labels.items(), ("Ravi Menon", "PER"), ("Delta Mills", "ORG")]:
            desk.mark(words, label)
        desk.relate("Sofia Lindqvist", "Quartz Systems", "works_for")
        recorder.shown(desk, ("Ravi Menon", "works_for"))
        desk.press("Accept", "Ravi Menon", "works_for")
        assert [label for _, label, _ in project.exported(other, "annotations/anna", "Relation")] == ["works_for"] * 2

        desk.mark("charged twice", "Billing", layer="Topic")
        desk.mark("not arrived", "Delivery", layer="Topic")
        recorder.shown(desk, (tickets[2], "Billing"))
        desk.mark("works", "VERB", layer="Word")
        recorder.shown(desk, ("works", "VERB"))
        assert not desk.errors()

    project.close_for_curation(document, "anna")
    (curator := page_of("cora")).goto(f"{project.origin}/p/{project.id}/curate-split/{document}")
    expect(curator.locator("svg").get_by_text(re.compile(f"PER.*{FLAG}|{FLAG}.*PER")).first).to_be_visible()
    if request.config.getoption("--record-inception"):
        recorder.save()


def test_active_learning_asks_about_the_suggestions(server, imported, page_of):
    project = imported(server.url)
    first, second = project.add("a.txt", sentences(6)), project.add("b.txt", sentences(12)[6:])
    desk = Desk(page := page_of("anna"), project, first)
    desk.mark("Ines Costa", "PER")
    desk.await_suggestions(("Lucas Moreau", "PER"))
    page.get_by_title("Active Learning").click()
    page.locator("form a.btn-primary:has(.fa-play)").click()
    for button in ("Reject", "Skip", "Annotate", "Annotate"):
        page.locator(f"form button[title={button}]").click()
        desk.rest()
    states = {one: project.call("GET", f"documents/{one}/annotations").json()["body"] for one in (first, second)}
    opened = [one for one, some in states.items() if any(s["user"] == "anna" and s["state"] != "NEW" for s in some)]
    made = [one for number in opened for one in project.exported(number, "annotations/anna", "Entity")]
    assert len(made) == 3
    assert all(label for _, label, _ in made)
    assert not desk.errors()


def test_two_annotators_and_a_curator_stay_independent(server, imported, page_of):
    project = imported(server.url)
    document = project.add("a.txt", ["The train to Jordan was late again.", "The train to Jordan was early today."])
    desks = {label: Desk(page_of(user), project, document) for user, label in [("anna", "PER"), ("bert", "ORG")]}
    for label, desk in desks.items():
        desk.mark("Jordan", label)
    project.close_for_curation(document, "anna", "bert")
    curator = Desk(page_of("cora"), project, document, page_name="curate")
    curator.mark("Jordan", "LOC")
    for user, (label, desk) in zip(("anna", "bert"), desks.items(), strict=True):
        project.call("POST", f"documents/{document}/annotations/{user}/state", params={"state": "IN-PROGRESS"})
        again = Desk(desk.page, project, document)
        again.mark("today", "LOC")
        found = again.await_suggestions(("Jordan", label))
        assert not {("Jordan", other) for other in desks if other != label} & found


def test_a_long_document_and_a_restart_of_either_side(inception, imported, page_of, tmp_path):
    with Recommender(tmp_path) as server:
        project = imported(server.url)
        document = project.add("long.txt", [f"{one} Note {number}." for number, one in enumerate(sentences(1000))])
        desk = Desk(page_of("anna"), project, document)
        desk.mark("Ines Costa", "PER")
        desk.await_suggestions(("Lucas Moreau", "PER"))
        desk.page.locator("input[type=number]").fill("991")
        desk.page.keyboard.press("Enter")
        desk.await_suggestions(*(pair for pair in sentences(1000)[998].labels.items() if pair[1] == "PER"))
        assert not desk.errors()

        server.kill()
        desk = Desk(desk.page, project, document)
        desk.mark("Oslo", "ORG")
        with server:
            desk.mark("Orbit Media", "ORG")
            desk.await_suggestions(("Oslo", "ORG"))
            inception.restart()
            Desk(page_of("anna"), project, document).await_suggestions(("Oslo", "ORG"), ("Lucas Moreau", "PER"))


def test_connecting_flagging_and_finishing(install, command, imported, page_of):
    installation = install()
    project, items = imported(installation.url), many(120)
    truth = {project.add(f"{number}.txt", [text]): (text, label) for number, (text, label) in enumerate(items)}
    for document in list(truth)[:24]:
        project.hand_in(document, "anna", [truth[document][1]])
    Desk(page_of("anna"), project, list(truth)[24]).await_suggestions(test=bool)

    login = ["--project", project.id, "--user", ADMIN, "--password", PASSWORD, "--feature", "Topic/label"]
    flags = ["--budget", 45, "--audit-share", 0.4, "--write-flags", "Topic/flag", "--as-user", "flags"]
    printed = command("connect", "inception", project.origin, *login, *flags)
    queue = OurProject(installation.engine, connected_logs(installation.database)[0]).pool.awaiting()
    assert f"Wrote flags on {len(queue)} documents" in printed
    assert f"Wrote flags on {len(queue)} documents" in command("connect", "inception", project.origin, *login, *flags)
    for one in queue:
        [(_, label, flag)] = project.exported(one.key, "annotations/flags", "Topic")
        assert (flag, bool(label and one.audit)) == (FLAG, False)
        project.hand_in(one.key, "anna", [truth[int(one.key)][1]])

    finish = ["finish", "--write", "--as-user", "machine", "--max-error"]
    written = int(re.search(r"Wrote (\d+)", command(*finish, 0.3))[1])
    left = set(list(truth)[25:]) - {int(one.key) for one in queue}
    assert written >= len(left) > 30
    assert all(project.exported(one, "annotations/machine", "Topic") == [(*truth[one], None)] for one in left)
    assert f"kept {written}" in command(*finish, 0.3)
    assert f"Withdrew {written}" in command(*finish, 0.001)


def test_the_facts_that_the_stand_in_follows(server, imported):
    project = imported(server.url)
    documents = project.add("a.txt", ["One."]), project.add("b.txt", ["Other."])
    base, xmis = f"{project.origin}/api/aero/v1/projects/{project.id}", (project.cas(one).to_xmi() for one in documents)
    assert facts_of(base, (ADMIN, PASSWORD), documents[0], "flags", *xmis) == FACTS


def test_it_imports_our_export_of_a_project_from_the_other_platform(install, command, imported, page_of, tmp_path):
    url, texts = install().url, [sentence(0), Marked("😀 [Zoë Park|PER] left.")]
    LabelStudio(url, config_of(span_labels(ENTITIES))).teach_marked(text.unrelated for text in texts)
    command("export", "out.xmi")
    project, content = imported(url), {"content": ("out.xmi", (tmp_path / "out.xmi").read_bytes())}
    document = project.call("POST", "documents", data={"name": "out.xmi", "format": "xmi"}, files=content).json()
    expected = [(text[start:end], label, None) for text in texts for start, end, label in text.spans]
    Desk(page_of("anna"), project, document["body"]["id"])
    assert project.exported(document["body"]["id"], "annotations/anna", "Entity") == expected
