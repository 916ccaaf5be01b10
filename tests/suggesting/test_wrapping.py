"""Wrapped bases behind both platforms' routes."""

import threading
from contextlib import closing

import pytest
import requests
from flask import Flask, request

from recommender.bases import Guess
from recommender.bases.conformance import check_base
from recommender.config import Settings
from recommender.errors import ConfigError
from recommender.projects.housekeeping import Housekeeping
from recommender.projects.installation import Installation
from tests.support.client import wait_until
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.marked import ENTITIES, RELATIONS, sentence, sentences
from tests.support.mock import serving
from tests.support.process import free_port
from tests.support.studio_api import StudioApi
from tests.support.tickets import LABELS, TICKETS, UNSEEN, disguised

CONFIG, DISGUISED = config_of(choices(LABELS)), config_of(choices(["K0", "K1", "K2"]))
TRUTH = dict(TICKETS + UNSEEN)


def python(function, **keys):
    return {"kind": "python", "object": function, **keys}


def base_status(client):
    return requests.get(f"{client.url}/health").json()["base"]


def test_a_map_applies_from_the_first_suggestion_on_both_platforms(serve):
    url = serve(base=python(lambda text: "LABEL_1", labels={"LABEL_1": "K2"}))
    assert LabelStudio(url, DISGUISED).predict("Hello").label == "K2"
    assert Inception(url, ["K0", "K1", "K2"]).best("Hello").label == "K2"


def test_a_label_that_the_project_lacks_is_never_sent(serve):
    url = serve(base=python(lambda text: [(0, 5, "DATE")]))
    assert LabelStudio(url, config_of(span_labels(ENTITIES))).predict("Today it rains.").spans == {}


def test_a_mistake_is_not_repeated_once_it_is_corrected(serve):
    project = LabelStudio(serve(base=python(lambda text: "Billing" if "courier" in text else TRUTH[text])), CONFIG)
    assert project.predict("The courier left the box in the rain.").label == "Billing"
    project.teach(TICKETS)
    assert project.predict("The courier left the box in the rain.").label == "Delivery"


def test_a_base_that_learns_is_asked_before_it_is_taught_and_unlearns(serve):
    events = []

    class Recorder:
        def predict(self, items, brief):
            events.extend(("asked", item.text) for item in items)
            return [[Guess("Billing")] for _ in items]

        def learn(self, lessons, brief):
            events.append(("taught", {(one.item.text, *one.classes) for one in lessons}))
            return self

    project = LabelStudio(serve(base=python(Recorder())), CONFIG)
    annotation = project.submit(*TICKETS[1])
    project.settle()
    assert [one for one in events if one[1]] == [("asked", TICKETS[1][0]), ("taught", {TICKETS[1]})]
    project.predict(TICKETS[1][0])
    project.event("ANNOTATIONS_DELETED", annotations=[{"id": annotation["id"]}])
    project.settle()
    assert (events.count(("asked", TICKETS[1][0])), events[-1]) == (1, ("taught", set()))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(lambda: 1 / 0, "raised ZeroDivisionError"), (lambda: {"Billing": float("nan")}, "no probability")],
)
def test_a_broken_base_is_named_and_the_memory_answers_until_it_recovers(serve, answer, cause):
    answers = [answer]
    project = LabelStudio(serve(base=python(lambda text: answers[-1]())), DISGUISED).teach(disguised(TICKETS))
    prediction = project.predict(UNSEEN[1][0])
    assert prediction.label == "K1"
    assert cause in prediction.explanation
    assert base_status(project).startswith("down")
    answers.append(lambda: "K1")
    wait_until(lambda: "memory alone" not in project.predict(UNSEEN[1][0]).explanation)
    assert base_status(project).startswith("up")


def test_one_text_that_the_base_cannot_take_costs_no_other(serve):
    project = LabelStudio(serve(base=python(TRUTH.__getitem__)), CONFIG)
    alone = [
        "memory alone" in one.explanation for one in project.predict_all([TICKETS[0][0], "Unknown", TICKETS[1][0]])
    ]
    assert (alone, base_status(project)[:2]) == ([False, True, False], "up")


def test_a_base_that_hangs_is_waited_for_once(serve):
    released, calls = threading.Event(), []

    def hang(text):
        calls.append(text)
        return released.wait(60) and "Account"

    project = LabelStudio(serve(base=python(hang, timeout=0.2)), CONFIG)
    assert all("too slow" in project.predict(text).explanation for text, _ in UNSEEN)
    assert len(calls) == 1
    released.set()
    wait_until(lambda: "memory alone" not in project.predict(UNSEEN[0][0]).explanation)


def test_a_base_that_is_slow_to_load_holds_up_no_label(serve):
    released = threading.Event()

    class Slow:
        def __init__(self):
            released.wait(60)

        def predict(self, items, brief):
            return [[Guess("Account")] for _ in items]

    project = LabelStudio(serve(base=python(Slow, timeout=0.2)), CONFIG)
    project.submit(UNSEEN[0][0], "Delivery")
    assert base_status(project).startswith("loading")
    assert project.predict(UNSEEN[0][0]).label == "Delivery"
    released.set()
    project.settle()


def test_a_base_that_cannot_do_the_task_says_so(serve):
    project = LabelStudio(serve(base={"kind": "sklearn"}), config_of(span_labels(ENTITIES))).teach_marked(sentences())
    prediction = project.predict(sentence(0).plain)
    assert prediction.spans == sentence(0).labels
    assert "this is a span task" in prediction.explanation


def test_an_unreachable_backend_does_not_give_away_its_address(serve):
    project = LabelStudio(
        serve(base={"kind": "label-studio", "url": f"http://127.0.0.1:{free_port()}/t/secret"}), CONFIG
    )
    shown = project.predict("Hello").explanation + base_status(project)
    assert "cannot be reached" in shown
    assert "secret" not in shown


@pytest.mark.parametrize("kind", ["label-studio", "inception"])
class TestOneServerBehindAnother:
    def test_it_conforms(self, url, kind):
        assert (
            len(check_base(Settings.model_validate({"base": {"kind": kind, "url": f"{url}/{kind}"}}).base.load())) == 5
        )

    def test_texts_reach_both_platforms(self, serve, url, kind):
        # Under this preset the front server makes nothing of the labels' names, so the answers are the remote's.
        front = serve(base={"kind": kind, "url": f"{url}/{kind}"}, preset="paper")
        assert [(text, LabelStudio(front, CONFIG).predict(text).label) for text, _ in UNSEEN] == UNSEEN
        assert Inception(front, LABELS).labels(*dict(UNSEEN)) == dict(UNSEEN)

    @pytest.mark.parametrize("job", ["text", "span", "relation"])
    def test_training_is_passed_on(self, serve, url, kind, job):
        heard = []
        remote = Settings.model_validate({"base": {"kind": kind, "url": f"{url}/{kind}", "train": True}}).base.load()

        class Listener:
            def __init__(self, base):
                self.base = base

            def predict(self, items, brief):
                answers = self.base.predict(items, brief)
                heard[:] = [(item, guess) for item, some in zip(items, answers, strict=True) for guess in some or ()]
                return answers

            def learn(self, lessons, brief):
                return Listener(self.base.learn(lessons, brief))

        front, text = serve(base=python(Listener(remote))), sentence(1)
        client, taught, asked, expected = {
            "text": (Inception(front), disguised(TICKETS), UNSEEN[1][0], {(UNSEEN[1][0], "K1")}),
            "span": (
                Inception(front, layer="Entity", anchoring="tokens"),
                sentences(),
                text.plain,
                set(text.labels.items()),
            ),
            "relation": (
                Inception(front, RELATIONS, layer="Relation", anchoring="tokens"),
                sentences(),
                text.unrelated,
                {("Sofia Lindqvist", "works_for")},
            ),
        }[job]
        client.train(taught).settle()
        wait_until(lambda: not requests.get(f"{url}/{kind}/health").json()["learning"])
        client.predict([asked])
        sure = [(item, guess) for item, guess in heard if (guess.score or 1) > 0.5]
        assert {(item.text[slice(*guess.span or (None,))], guess.label) for item, guess in sure} == expected


@pytest.mark.parametrize("text", ["Dear team,\r\n\n  my parcel\tis late. ", "Cafe\u0301 au lait"])
@pytest.mark.parametrize("control", [choices(LABELS), '<TextArea name="answer" toName="text"/>'], ids=["label", "text"])
def test_a_base_gets_the_text_as_the_task_has_it(serve, text, control):
    heard, objects = [], '<Text name="text" value="Ticket: $text"/>'
    project = LabelStudio(serve(base=python(heard.append)), config_of(control, objects=objects))
    project.predict_all([" ".join(text.split()) + " ", text])
    assert heard[-1] == text


def team_url(installation):
    installation.workspaces.create("team", ["default"])
    return f"{installation.origin}/t/{installation.workspaces.rotate('team', 'token_hash')}/default"


def test_one_teams_texts_take_the_base_from_no_other(install):
    installation = install(recommenders={"default": {"base": python(TRUTH.__getitem__)}})
    ours, theirs = LabelStudio(installation.url, CONFIG), LabelStudio(team_url(installation), CONFIG)
    theirs.predict_all(["Unknown", "Odd"])
    assert base_status(theirs).startswith("down")
    assert base_status(ours).startswith("up")
    assert "memory alone" not in ours.predict(TICKETS[0][0]).explanation


def test_a_text_on_which_the_base_hangs_takes_it_from_no_other_team(install):
    released = threading.Event()
    base = python(lambda text: TRUTH.get(text) or released.wait(60), timeout=1)
    installation = install(recommenders={"default": {"base": base}})
    assert "too slow" in LabelStudio(team_url(installation), CONFIG).predict("Unknown").explanation
    assert "memory alone" not in LabelStudio(installation.url, CONFIG).predict(TICKETS[0][0]).explanation
    released.set()


def test_a_platform_that_hangs_holds_up_no_other(install, command):
    installation, released, studios = install(), threading.Event(), [StudioApi(CONFIG, project=n) for n in (1, 2)]
    with serving(studios[0].app) as slow, serving(studios[1].app) as quick:
        for number, origin in enumerate((slow, quick), 1):
            command("connect", "label-studio", origin, "--project", number, "--token", "any")
        hanging = threading.Event()
        studios[0].before = lambda *_: hanging.set() or not released.wait(120)
        [task] = studios[1].add([TICKETS[0][0]])
        server = Installation(installation.data_dir, installation.config, is_serving=True)
        with closing(server), closing(Housekeeping(server)):
            assert hanging.wait(30)
            wait_until(lambda: studios[1].on(task, "predictions"), seconds=30)
            released.set()


@pytest.mark.parametrize("separate_models", [False, True])
def test_a_backend_that_keeps_one_model_serves_only_the_project_that_trains_it(
    install, command, tmp_path, separate_models
):
    backend, calls = Flask("backend"), []

    @backend.post("/<route>")
    def record(route):
        calls.append((route, request.get_data(as_text=True)))
        return {"results": [{"result": []}] * len(request.json.get("tasks", ()))}

    def has_seen(route, text):
        return any(route == called and text in body for called, body in calls)

    with serving(backend) as origin:
        base = {"kind": "label-studio", "url": origin, "train": True, "separate_models": separate_models}
        installation = install(recommenders={"default": {"base": base}})
        LabelStudio(installation.url, CONFIG).teach(TICKETS[:1])
        other = LabelStudio(team_url(installation), CONFIG).teach(TICKETS[1:2])
        explanation = other.predict(UNSEEN[0][0]).explanation
        assert has_seen("webhook", TICKETS[0][0])
        assert (has_seen("webhook", TICKETS[1][0]), has_seen("predict", UNSEEN[0][0])) == (separate_models,) * 2
        assert ("is trained by another project" in explanation) != separate_models
        if not separate_models:
            table = f'base = {{ kind = "label-studio", url = "{origin}", train = true }}'
            (tmp_path / "recommender.toml").write_text(f"[recommenders.default]\n{table}")
            with pytest.raises(ConfigError, match="would mix"):
                command("simulate", "--items", 5)
            command("release-base")
            other.teach(TICKETS[2:3])
            assert has_seen("webhook", TICKETS[1][0])
