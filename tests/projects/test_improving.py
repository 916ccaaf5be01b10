"""The strong model, through the platforms' routes, the commands and Python."""

import csv
import json
import threading
import time
from contextlib import closing
from itertools import product

import pytest
from playwright.sync_api import expect

from recommender.api import load, wrap
from recommender.domain.idle import give_way
from recommender.encoders.loading import Encoders
from recommender.errors import EncoderError
from recommender.learning.snapshot import Snapshot
from recommender.projects.idling import Idling, StoppedError
from recommender.projects.installation import Installation
from recommender.store.snapshots import load_snapshot
from tests.support.client import wait_until
from tests.support.cluster import Worker
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.marked import ENTITIES, Marked
from tests.support.process import Recommender

# The label hangs on the question's form, whereas a frozen encoder mostly sees its topic.
FORMS = {"K0": ("Who makes {}?", "Who sells {}?"), "K1": ("Where is {} made?", "Where is {} sold?")}
TOPICS = ["tea", "rice", "wool", "glass", "steel", "paper", "cheese", "soap", "salt", "silk", "honey", "ink"]
QUESTIONS = [(form.format(topic), label) for topic, label in product(TOPICS, FORMS) for form in FORMS[label]]
CONFIG, NEW = config_of(choices(FORMS)), "Who buys rubber?"


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr("recommender.learning.adapting.steps_for", lambda examples: 6)


def stored(installation, view=""):
    """What the stored fit says of its strong model."""
    [project] = installation.projects("default")
    [target] = project.targets()
    return Snapshot.from_bytes(load_snapshot(project.log.seen_by(view), target.name)[1]).header.strong


def test_it_is_trained_in_idle_time_and_unlearns_what_is_deleted(install, browser):
    installation = install(is_serving=True)
    project = LabelStudio(installation.url, CONFIG).teach(QUESTIONS[:30])
    assert not project.health()["improving"]
    last = [project.submit(*one) for one in QUESTIONS[30:]][-1]
    project.settle()
    assert project.health()["improving"]
    light = project.predict(NEW).score
    project.idle()
    strong = stored(installation)
    assert len(strong.learnt) == len(QUESTIONS)
    assert 0 < len(strong.judged) < len(QUESTIONS)
    assert (project.predict(NEW).label, project.predict(NEW).score != light) == ("K0", True)

    with browser.new_page() as page:
        page.goto(f"{installation.origin}/dashboard/sign-in?code={installation.workspaces.new_code('default')}")
        page.goto(f"{installation.origin}/dashboard/projects/{installation.projects('default')[0].log.uid}")
        expect(page.locator("#models")).to_contain_text("trained on 48 items) answers together with the light one")

    with installation.engine.scheduler.urgent(is_fit=True):
        project.event("ANNOTATIONS_DELETED", annotations=[{"id": last["id"]}])
        project.settle()
        assert (stored(installation), project.health()["improving"]) == (None, True)
    project.idle()
    assert str(last["id"]) not in {entry for entry, _ in stored(installation).learnt.values()}
    assert len(stored(installation).learnt) == len(QUESTIONS) - 1


def test_a_label_that_it_has_learnt_is_not_shown_to_the_next_annotator(install):
    installation = install(is_serving=True)
    project = LabelStudio(installation.url, CONFIG)
    odd = project.task("Where is purple lemonade brewed?")
    project.teach([(odd, "K0"), *QUESTIONS]).idle()
    assert len(stored(installation).learnt) == len(QUESTIONS) + 1
    [held] = installation.projects("default")
    learner = held.learner(held.targets()[0]).learner
    assert all(
        score != score for score in learner._model.strong.scores([learner.in_force()[0].unit], FORMS, encode=True)[0]
    )
    assert project.predict(odd).label == "K1"


def test_each_annotator_of_inception_has_their_own(install):
    installation, layer = install(is_serving=True), {"layer": "Entity", "anchoring": "tokens"}
    people, places = (
        ["Anna", "Omar", "Mei", "Lars", "Priya", "Hugo", "Ines"],
        ["Oslo", "Lima", "Kyiv", "Rome", "Bern", "Pune"],
    )
    texts = [Marked(f"[{who}|PER] flew to [{where}|LOC].") for who, where in product(people, places)]
    first = Inception(installation.url, ENTITIES, user="first", **layer)
    second = Inception(installation.url, ENTITIES, project=first.project, user="second", **layer)
    first.train(first.document(texts, 0))
    second.train(second.document(texts[:2], 0)).idle()
    assert {entry for entry, _ in stored(installation, "first").learnt.values()} == {"first/0"}
    assert stored(installation, "second") is None
    found = first.predict(first.document(["Tomas flew to Quito."], 1))
    assert {text: options[0].label for text, options in found.items()} == {"Tomas": "PER", "Quito": "LOC"}

    with installation.engine.scheduler.urgent(is_fit=True):
        first.train(first.document([Marked("Anna flew to [Oslo|LOC]."), *texts[1:]], 0)).settle()
        assert stored(installation, "first") is None


def test_one_setting_turns_it_off(install):
    project = LabelStudio(install(is_serving=True, recommenders={"default": {"improve": False}}).url, CONFIG)
    assert not project.teach(QUESTIONS).health()["improving"]


def test_a_model_that_cannot_be_fetched_is_reported_and_not_tried_again_at_once(install, command, monkeypatch):
    def refuse(*_):
        tries.append(1)
        raise EncoderError("The hub cannot be reached.")

    tries = []
    monkeypatch.setattr(Encoders, "excerpts", refuse)
    project = LabelStudio(install(is_serving=True).url, CONFIG).teach(QUESTIONS).idle()
    assert project.predict(NEW).label == "K0"
    assert (project.idle(), tries) == (project, [1])
    assert "The strong model could not be trained: The hub cannot be reached." in command("status")


def test_it_stands_still_while_urgent_work_runs_and_ends_with_the_process():
    idling, steps, ends = Idling(spare=1), [], []

    def work():
        with idling.giving_way(), pytest.raises(StoppedError) as end:  # noqa: PT012
            while True:
                give_way()
                steps.append(time.sleep(0.001))
        ends.append(end)

    with idling.urgent():
        (thread := threading.Thread(target=work)).start()
        time.sleep(0.1)
        assert not steps
    wait_until(lambda: steps)
    idling.stop()
    thread.join()
    assert ends


def test_a_worker_trains_it_and_a_restarted_server_still_has_it(tmp_path, postgres):
    environment = {"RECOMMENDER_DATABASE_URL": postgres.new_database(), "RECOMMENDER_SECRET": "shared"}
    server = Recommender(tmp_path, config="workers = true", environment=environment, improve=True)
    with server:
        project = LabelStudio(server.url, CONFIG).teach(QUESTIONS)
        light = project.predict(NEW).score
        time.sleep(2)
        assert project.health()["improving"]
        with Worker(tmp_path, environment):
            project.idle()
        improved = project.predict(NEW).score
    assert improved != pytest.approx(light, abs=0.0005)
    with server:
        assert (project.predict(NEW).score, project.health()["improving"]) == (improved, False)


def test_it_never_learns_the_audit_and_a_certificate_is_for_the_model_that_answers(new, encoders):
    new.add(200).answer(list(new.truth)[:45])
    new.connect("--audit-share", 0.3, "--budget", 10)
    new.answer(audits := new.studio.audits())
    new.finish()
    before = new.certificate
    with closing(Installation(new.installation.data_dir)) as installation:
        installation.project("default", None).improve()
    assert len(stored(new.installation).learnt) == 45 < 45 + len(audits)
    new.finish()
    assert new.certificate.basis.model != before.basis.model
    assert new.certificate.basis.proposals != before.basis.proposals


def test_python_improves_pairs_and_the_saved_model_answers_alike(tmp_path):
    def pairs(topic):
        yield (f"A man is buying {topic}.", f"A person is buying {topic}."), "K0"
        yield (f"A man is buying {topic}.", "A man is buying nothing."), "K1"
        yield (f"Nobody sells {topic}.", f"No woman sells {topic}."), "K0"
        yield (f"Nobody sells {topic}.", f"A woman sells {topic}."), "K1"

    asked = "The dog is asleep.", "The dog is running."
    with wrap(texts=2) as recommender:
        recommender.learn_all(pair for topic in TOPICS for pair in pairs(topic))
        light = recommender.suggest(asked).advice[0]
        recommender.improve()
        improved = recommender.suggest(asked).advice[0]
        recommender.save(tmp_path / "model")
    assert (improved.label, improved.score != light.score) == ("K1", True)
    with load(tmp_path / "model") as loaded:
        assert loaded.suggest(asked).advice[0].score == pytest.approx(improved.score, abs=0.002)


def test_the_commands_use_it_on_request(command, tmp_path):
    def score(*options):
        command("predict", "new.csv", "out.csv", "--train", "train.csv", *options)
        return next(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))["score"]

    (tmp_path / "train.csv").write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in QUESTIONS))
    (tmp_path / "new.csv").write_text(f"text\n{NEW}\n")
    assert score() != score("--improve")
    assert json.loads(command("simulate", "train.csv", "--round", 42, "--improve", "--json"))["improve"]
