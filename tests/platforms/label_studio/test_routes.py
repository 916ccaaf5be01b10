import threading

import pytest

from recommender.encoders.encoder import Encoder
from recommender.learning.label_learner import LabelLearner
from recommender.platforms.label_studio import routes as label_studio
from tests.support.client import wait_until
from tests.support.label_studio import FLAG, LabelStudio, choices, config_of
from tests.support.tickets import LABELS, MIXED, TICKETS, UNSEEN, disguised

ODD, ODD_AGAIN = "The gift wrapping on my parcel was torn.", "My parcel's gift wrapping arrived torn."


@pytest.fixture
def project(url):
    return LabelStudio(url, config_of(choices(LABELS)))


@pytest.fixture
def taught(project):
    return project.teach(TICKETS)


def labels_for(project, examples):
    return [(data, project.predict(data).label) for data, _ in examples]


def test_label_names_give_suggestions_before_any_annotation(project):
    assert labels_for(project, UNSEEN) == UNSEEN
    assert "names" in project.predict(MIXED).explanation


@pytest.mark.parametrize("name", ["default", "paper"])
def test_annotations_teach(url, name):
    project = LabelStudio(url.replace("default", name), config_of(choices(["K0", "K1", "K2"]))).teach(
        disguised(TICKETS)
    )
    assert labels_for(project, UNSEEN) == disguised(UNSEEN)


def test_a_suggestion_has_a_score_and_cites_the_nearest_decision(taught):
    prediction = taught.predict("I was charged twice this month.")
    assert 0.5 < prediction.score < 1
    assert "“I was charged twice for my subscription this month.” (Billing)" in prediction.explanation


def test_the_hard_task_is_flagged_and_the_easy_one_is_not(taught):
    easy, hard = taught.predict_all([UNSEEN[1][0], MIXED])
    assert (easy.flagged, hard.flagged) == (False, True)
    assert hard.explanation.startswith(FLAG)


def test_a_correction_holds_at_once_and_helps_similar_texts(taught):
    before = taught.predict(ODD_AGAIN)
    taught.submit(ODD, "Account")
    same, similar = taught.predict_all([f"  {ODD}\n", ODD_AGAIN])
    assert (before.label, same.label) == ("Delivery", "Account")
    assert "The same text was labelled Account" in same.explanation
    assert similar.label == "Account"
    taught.settle()
    assert labels_for(taught, [(ODD_AGAIN, None), *UNSEEN]) == [(ODD_AGAIN, "Account"), *UNSEEN]


def test_editing_an_annotation_replaces_it(taught):
    task = taught.task(ODD)
    annotation = taught.submit(task, "Account")
    taught.submit(task, "Billing", "ANNOTATION_UPDATED", id=annotation["id"])
    taught.event("ANNOTATION_CREATED", annotation=annotation, task=task)
    assert taught.predict(ODD).label == "Billing"
    assert taught.predict(ODD).score > 0.9


@pytest.mark.parametrize("action", ["ANNOTATIONS_DELETED", "TASKS_DELETED"])
def test_deleting_unlearns_for_good(taught, action):
    before, task = taught.predict(ODD), taught.task(ODD)
    annotation = taught.submit(task, "Account")
    taught.settle()
    taught.event(action, annotations=[{"id": annotation["id"]}], tasks=[{"id": task["id"]}])
    assert taught.predict(ODD).label == "Delivery"
    taught.event("ANNOTATION_CREATED", annotation=annotation, task=task)
    taught.settle()
    assert taught.predict(ODD).score == pytest.approx(before.score, abs=0.002)


@pytest.mark.parametrize(
    "fields", [{"was_cancelled": True}, {"parent_prediction": 7, "lead_time": None, "updated_by": None}]
)
def test_skips_and_converted_predictions_teach_nothing_until_a_person_edits_them(project, fields):
    before, task = project.predict(ODD), project.task(ODD)
    annotation = project.annotation(task, "Account", **fields)
    project.event("ANNOTATIONS_CREATED", annotation=[annotation], task=[task])
    assert project.predict(ODD) == before
    project.submit(task, "Account", "ANNOTATION_UPDATED", id=annotation["id"], parent_prediction=7)
    assert project.predict(ODD).label == "Account"


def test_our_own_flag_teaches_nothing(project):
    before = project.predict(ODD)
    project.submit(ODD, {"review": [FLAG]})
    assert project.predict(ODD) == before


@pytest.mark.parametrize("route", ["predict", "train"])
def test_annotations_inside_other_requests_are_learnt(project, route):
    task = project.task(ODD)
    body = project.predict_body([task | {"annotations": [project.annotation(task, "Account")]}])
    project.post(route, body | {"annotations": body["tasks"]})
    assert project.predict(ODD).label == "Account"


def test_an_old_annotation_that_arrives_late_does_not_undo_a_correction(project):
    project.submit(ODD, "Account")
    project.submit(ODD, "Billing", updated_at="2020-01-01T00:00:00Z")
    assert project.predict(ODD).label == "Account"


def test_a_second_annotator_gets_what_the_first_one_got(taught):
    task = taught.task(ODD)
    first = taught.predict(task)
    taught.submit(task, "Account")
    taught.teach([(ODD_AGAIN, "Account"), (ODD, "Account")])
    assert taught.predict(task).entry["result"] == first.entry["result"]


@pytest.mark.parametrize("others", [[], TICKETS], ids=["alone", "among others"])
def test_a_task_annotated_without_a_suggestion_does_not_show_its_answer(project, others):
    task = project.task(UNSEEN[1][0])
    prediction = project.teach([*others, (task, "Account")]).predict(task)
    assert prediction.label == "Delivery"
    assert "same text" not in prediction.explanation


def test_projects_never_affect_each_other(url, project):
    before = project.predict(ODD)
    LabelStudio(url, project.config).teach([(ODD, "Account")])
    LabelStudio(url, project.config, project.project, created=1_900_000_000).teach([(ODD, "Account")])
    LabelStudio(url.replace("default", "paper"), project.config, project.project).teach([(ODD, "Account")])
    assert project.predict(ODD) == before


def test_the_version_changes_with_each_label_and_each_fit_and_names_the_prediction(project):
    versions = [project.setup()]
    project.submit(*TICKETS[0])
    versions.append(project.setup())
    project.settle()
    latest = project.setup()["model_version"]
    assert versions[0] != versions[1]
    assert latest == project.predict(ODD).entry["model_version"] == project.setup()["model_version"]
    assert latest.endswith(".1")
    assert latest in project.session.get(f"{project.url}/versions").json()["versions"]


@pytest.mark.parametrize("action", ["TASKS_CREATED", "PROJECT_UPDATED", "START_TRAINING", "PROJECT_DELETED"])
def test_other_events_lose_nothing(project, action):
    task = project.task(ODD)
    project.submit(task, "Account")
    project.event(action, tasks=[task])
    assert project.predict(ODD).label == "Account"


def test_aliases_are_sent_and_names_are_shown(url):
    options = "".join(f'<Choice value="{label}" alias="{label[0]}"/>' for label in LABELS)
    config = config_of(f'<Choices name="topic" toName="text">{options}</Choices>')
    project = LabelStudio(url, config.replace(f'"{FLAG}"', f'"{FLAG}" alias="x"'))
    project.teach((text, label[0]) for text, label in TICKETS)
    easy, hard = project.predict_all([UNSEEN[0][0], MIXED])
    assert easy.label == "B"
    assert easy.explanation.startswith("Billing")
    assert hard["review"] == {"choices": ["x"]}


def test_a_choice_that_the_config_lacks_is_ignored(project):
    project.submit(ODD, {"topic": ["Invisible", "Account"]})
    assert project.predict(ODD).label == "Account"


def test_labels_can_be_added_and_removed(taught):
    taught.submit(ODD, "Account")
    taught.config = config_of(choices([*LABELS, "Job application"]))
    assert taught.predict("I would like to apply for a job; my CV is attached.").label == "Job application"
    taught.config = config_of(choices(["Billing", "Delivery"]))
    prediction = taught.predict(ODD)
    assert prediction.label == "Delivery"
    assert "Account" not in prediction.explanation
    taught.config = config_of(choices(LABELS))
    assert taught.predict(ODD).label == "Account"


def test_several_controls_are_learnt_apart_and_unsupported_ones_left_alone(url):
    others = '<TextArea name="note" toName="text"/><Number name="count" toName="text"/>'
    project = LabelStudio(url, config_of(choices(LABELS), choices(["Calm", "Angry"], "tone"), others))
    project.submit(ODD, {"topic": ["Account"], "tone": ["Calm"]})
    prediction = project.predict(ODD)
    assert [result["from_name"] for result in prediction.entry["result"]] == ["topic", "tone", "explanation"]
    assert (prediction.label, prediction["tone"]) == ("Account", {"choices": ["Calm"]})


def test_a_hidden_control_gets_no_suggestion(url):
    when = 'visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Billing"'
    project = LabelStudio(url, config_of(choices(LABELS), choices(["Refund", "Invoice"], "detail", when)))
    billing, delivery = project.predict_all([UNSEEN[0][0], UNSEEN[1][0]])
    assert (bool(billing["detail"]), bool(delivery["detail"])) == (True, False)


def test_a_pair_is_read_whole_and_in_order(url):
    objects = '<Text name="text" value="$a"/><Text name="other" value="$b"/>'
    places = [("Paris", "France"), ("Rome", "Italy"), ("Oslo", "Norway"), ("Lima", "Peru"), ("Cairo", "Egypt")]
    places += [("Tokyo", "Japan"), ("Berlin", "Germany"), ("Madrid", "Spain")]
    pairs = [one for a, b in places for one in (({"a": a, "b": b}, "K0"), ({"a": b, "b": a}, "K1"))]
    project = LabelStudio(url, config_of(choices(["K0", "K1"]), objects=objects)).teach(pairs[:-2])
    assert labels_for(project, pairs[-2:]) == pairs[-2:]


def test_a_long_text_is_judged_by_its_end_too(url):
    opening = "Dear team, I hope that this message finds you well and that you have had a good week. " * 28
    project = LabelStudio(url, config_of(choices(["K0", "K1", "K2"])))
    project.teach((opening + f"{text} " * 10, label) for text, label in disguised(TICKETS))
    unseen = [(opening + f"{text} " * 10, label) for text, label in disguised(UNSEEN)]
    assert labels_for(project, unseen) == unseen


def test_other_languages_are_understood(url):
    project = LabelStudio(url, config_of(choices(["K0", "K1"]))).teach(
        [
            ("Mir wurde der Betrag zweimal von der Kreditkarte abgebucht.", "K0"),
            ("Die Rechnung ist höher als der vereinbarte Preis.", "K0"),
            ("Mein Paket ist nach zwei Wochen noch nicht angekommen.", "K1"),
            ("Der Bote hat die Sendung im Regen stehen lassen.", "K1"),
        ]
    )
    unseen = [("我的包裹还没有送到。", "K1"), ("Счёт слишком высокий, верните деньги на карту.", "K0")]
    assert labels_for(project, unseen) == unseen


def test_a_task_without_text_is_passed_over(project):
    empty, missing, full = project.predict_all([" ", {"other": "x"}, ODD])
    assert (empty.entry, missing.entry, full.label) == ([], [], "Delivery")


def test_nothing_waits_for_a_fit(taught, monkeypatch):
    started, release, fit = threading.Event(), threading.Event(), LabelLearner.fit
    monkeypatch.setattr(LabelLearner, "fit", lambda self: (started.set(), release.wait(60), fit(self))[-1])
    taught.submit(MIXED, "Billing")
    assert started.wait(30)
    taught.submit(ODD, "Account")
    assert taught.setup()
    assert taught.predict(ODD).label == "Account"
    assert taught.is_learning()
    release.set()
    taught.settle()


def test_only_predict_waits_for_an_encoder(project, monkeypatch):
    release, encode = threading.Event(), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, texts: (release.wait(60), encode(self, texts))[-1])
    project.submit(ODD, "Account")
    assert project.setup()
    assert project.is_learning()
    release.set()
    assert project.predict(ODD).label == "Account"


def test_a_batch_past_its_deadline_is_answered_in_part_and_finished_later(project, monkeypatch):
    monkeypatch.setattr(label_studio, "_FINDING_SECONDS", 0)
    encoded, compute = set(), Encoder._compute
    monkeypatch.setattr(Encoder, "_compute", lambda self, texts: (encoded.update(texts), compute(self, texts))[-1])
    texts = [f"Order {project.project}-{number} has not arrived." for number in range(150)]
    answered = [prediction.label is not None for prediction in project.predict_all(texts)]
    assert answered == [True] * 64 + [False] * 86
    wait_until(lambda: encoded >= set(texts))
