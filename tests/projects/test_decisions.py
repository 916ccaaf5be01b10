"""What people decided outlasts changes to the config, and is renamed or forgotten only as a lead asks."""

import json

import pytest

from recommender.errors import BadInputError
from recommender.store.directory import logs_where
from recommender.store.forgetting import forget_annotator, forget_entry, forget_label, forget_project
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, relations, results_of, span_labels, written
from tests.support.marked import ENTITIES, RELATIONS, Marked, sentence, sentences
from tests.support.texts import DESCRIBED
from tests.support.tickets import LABELS, MIXED, TICKETS

SAME = "The same text was labelled"
REFUND = "Please give me my money back."


def text_object(template, name="text"):
    return f'<Text name="{name}" value="{template}"/>'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (text_object("$a"), text_object("Ticket: $a")),
        (text_object("Ticket: $a"), text_object("$a (end)")),
        (text_object("A: $a B: $b"), text_object("$a / $b")),
        (text_object("$a $b"), text_object("$a") + text_object("$b", "other")),
        (text_object("$a") + text_object("$b", "other"), text_object("Second: $b, first: $a")),
    ],
)
def test_labels_belong_to_the_data_and_not_to_the_wording(url, before, after):
    project = LabelStudio(url, config_of(choices(LABELS), objects=before))
    project.teach([({"a": MIXED, "b": "Thanks"}, "Account"), *(({"a": t, "b": "Hi"}, label) for t, label in TICKETS)])
    project.config = config_of(choices(LABELS), objects=after)
    assert f"{SAME} Account" in project.predict({"a": MIXED, "b": "Thanks"}).explanation
    assert "Nearest decisions" in project.predict({"a": "The parcel is late.", "b": "Hi"}).explanation


@pytest.mark.parametrize("template", ["Ticket 👋 number $id: $text", "$text"])
def test_spans_stay_on_their_words_when_the_wording_changes(url, template):
    project = LabelStudio(url, config_of(span_labels(ENTITIES), objects=text_object("Said: $text")))
    for text in sentences():
        shifted = text.with_marks([(start + 6, end + 6, label) for start, end, label in text.spans], ())
        project.submit({"text": text, "id": 7}, results_of(shifted))
    project.settle()
    project.config, text = config_of(span_labels(ENTITIES), objects=text_object(template)), sentences()[0]
    shown = template.replace("$id", "7").replace("$text", text)
    values = [one["value"] for one in project.predict({"text": text, "id": 7}).of_type("labels")]
    assert {shown[one["start"] : one["end"]]: one["labels"][0] for one in values}.items() >= text.labels.items()


def test_a_span_that_was_made_under_other_wording_is_found_by_its_own_text(url):
    project, text = (
        LabelStudio(url, config_of(span_labels(ENTITIES), objects=text_object("Said: $text"))),
        sentence(4),
    )
    [region] = results_of(text)
    project.submit(text, [region | {"value": region["value"] | {"text": "Dublin"}}])
    assert project.predict(text).spans == {"Dublin": "LOC"}


@pytest.fixture
def refunds(install):
    project = LabelStudio(install().url, config_of(choices(["Refund", "Delivery"])))
    project.refund = project.task(REFUND)
    project.refund["annotations"] = [project.submit(project.refund, "Refund")]
    return project.teach(TICKETS[1:2])


def test_a_label_that_comes_as_another_goes_is_no_rename(refunds, command):
    refunds.config = config_of(choices(["Spam", "Delivery"]))
    assert SAME not in refunds.predict(REFUND).explanation
    assert "Refund is no longer offered, which leaves 1 label unused" in command("status", "--project", refunds.project)


def test_a_rename_in_the_platforms_own_annotations_is_followed_although_no_stamp_changes(refunds):
    refunds.config = config_of(choices(["Money", "Delivery"]))
    refunds.refund["annotations"][0]["result"][0]["value"]["choices"] = ["Money"]
    refunds.predict(refunds.refund)
    assert f"{SAME} Money" in refunds.predict(REFUND).explanation


def test_a_label_that_gets_an_alias_stays_the_same_label(refunds):
    refunds.config = refunds.config.replace('"Refund"', '"Refund" alias="r"')
    prediction = refunds.predict(REFUND)
    assert (prediction.label, f"{SAME} Refund" in prediction.explanation) == ("r", True)


def test_a_lead_renames_merges_and_undoes(refunds, command, tmp_path):
    with pytest.raises(BadInputError, match="Add the new label to the project first"):
        command("rename", "Refund", "Money")
    refunds.config = config_of(choices(["Money", "Delivery", "Other"]))
    refunds.setup()
    with pytest.raises(BadInputError, match=r"'Refnud'\. The choices are: Delivery, Money, Other, Refund"):
        command("rename", "Refnud", "Money")
    command("rename", "Refund", "Money")
    assert f"{SAME} Money" in refunds.predict(REFUND).explanation
    command("rename", "Money", "Delivery", "Other")
    assert {one.label for one in refunds.predict_all([REFUND, "Money", "Delivery"])} == {"Other"}
    command("export", "labels.jsonl")
    assert [json.loads(line)["label"] for line in (tmp_path / "labels.jsonl").open()] == ["Other"] * 2
    with pytest.raises(BadInputError, match="Undo that first"):
        command("rename", "Other", "Money")
    command("rename", "--undo", "Money", "Delivery")
    assert [one.label for one in refunds.predict_all([REFUND, TICKETS[1][0]])] == ["Money", "Delivery"]
    assert "topic: Refund counts as Money" in command("status")


@pytest.mark.parametrize("scope", ["label", "annotation", "annotator", "project"])
def test_forgetting_takes_what_was_named_and_a_correction_is_learnt(install, scope):
    installation = install()
    project = LabelStudio(installation.url, config_of(choices(LABELS), choices(["Calm", "Angry"], "tone")))
    task = project.task(MIXED)
    key = project.submit(task, {"topic": ["Account"], "tone": ["Angry"]})["id"]
    [log] = logs_where(installation.database)
    {
        "label": lambda: forget_label(log, str(key), "topic"),
        "annotation": lambda: forget_entry(log, str(key)),
        "annotator": lambda: forget_annotator(log, "1"),
        "project": lambda: forget_project(log),
    }[scope]()

    def learnt_after(topic, tone):
        project.submit(task, {"topic": [topic], "tone": [tone]}, "ANNOTATION_UPDATED", id=key)
        explanation = project.predict(MIXED).explanation
        return [label for label in (topic, tone) if f"{SAME} {label}" in explanation]

    assert learnt_after("Account", "Angry") == ["Angry"] * (scope == "label")
    assert learnt_after("Account", "Calm") == ["Calm"]
    assert learnt_after("Billing", "Calm") == ["Billing", "Calm"]
    assert learnt_after("Account", "Calm") == ["Account", "Calm"]


def test_a_forgotten_span_is_not_taken_for_unmarked_and_its_relation_stays(install):
    installation, text = install(), Marked("[Anna Berg|PER] works for [Acme|ORG].", (0, 1, "works_for"))
    project = LabelStudio(installation.url, config_of(span_labels(ENTITIES), relations(RELATIONS)))
    key, [log] = project.submit(text, results_of(text))["id"], logs_where(installation.database)
    forget_label(log, str(key), "entity", (5, 9))
    spans, related = (
        installation.engine.learners.get(log, target).learner.in_force()
        for target in installation.engine.learners.suggested_targets(log)
    )
    assert [text[slice(*one.unit.span)] for one in spans] == ["works", "for", "Acme", "."]
    assert [one.labels for one in related] == [("→works_for",)]


def test_new_work_on_a_forgotten_inception_document_is_learnt_alone(install):
    installation = install()
    client = Inception(installation.url, LABELS)
    client.train(client.document([TICKETS[0], TICKETS[1][0]], 0, stamp=5))
    forget_entry(logs_where(installation.database)[0], "first/0")
    client.train(client.document(TICKETS[:2], 0, stamp=6))
    asked = client.predict(client.document([text for text, _ in TICKETS[:2]], 1))
    assert [SAME in options[0].explanation for options in asked.values()] == [False, True]


@pytest.mark.parametrize("name", ["feedback_summary", "reasoning_step", "extra"])
@pytest.mark.parametrize("filled", [1, 3], ids=["on every task", "on every third"])
def test_what_people_type_tells_an_answer_from_a_comment(install, command, name, filled):
    controls = choices(["a", "b"]), f'<TextArea name="{name}" toName="text"/><Vector name="count" toName="text"/>'
    project = LabelStudio(install().url, config_of(*controls))
    for number, (data, text) in enumerate(DESCRIBED):
        chosen = project.annotation({"id": 0}, "a")["result"]
        project.submit(data, chosen + written(text, name=name) * (number % filled == 0))
    project.settle()
    is_answer = filled == 1
    assert project.predict("name[Lumen], food[Thai]")[name] == (
        {"text": ["Lumen serves Thai food."]} if is_answer else None
    )
    status = command("status")
    assert (f"The control '{name}' is left alone: it is taken for a comment field" in status) != is_answer
    assert "The control 'count' is left alone: it is a Vector control." in status


def test_a_text_field_on_its_own_is_suggested_for_at_once(url):
    project = LabelStudio(url, config_of('<TextArea name="feedback_summary" toName="text"/>'))
    project.submit(DESCRIBED[0][0], written(DESCRIBED[0][1], name="feedback_summary"))
    assert project.predict(DESCRIBED[0][0])["feedback_summary"] == {"text": [DESCRIBED[0][1]]}
