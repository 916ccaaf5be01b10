"""Annotators who are careless or disagree, from their platform's requests to the status and the resolved corpus."""

import csv
import json
import random

import pytest

from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, results_of, span_labels
from tests.support.marked import ENTITIES, sentence
from tests.support.studio_api import ANNOTATOR
from tests.support.tickets import LABELS, MIXED, TICKETS, many


def status(command):
    return json.loads(command("status", "--json", "--project", 1))[0]


def resolved(command, tmp_path):
    command("export", "corpus.jsonl", "--resolved")
    return [json.loads(line) for line in (tmp_path / "corpus.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("share", [0, 0.8])
def test_a_careless_annotator_is_named_and_not_followed(install, command, share):
    project, draw, spoilt = LabelStudio(install().url, config_of(choices(LABELS)), 1), random.Random(1), []
    for text, label in many(160):
        author = draw.randint(1, 4)
        given = LABELS[0] if author == 4 and draw.random() < share else label
        project.submit(text, given, completed_by=author, updated_by=author)
        spoilt += [(text, label)] * (given != label)
    project.settle()
    facts = status(command)
    assert [one["name"] for one in facts["annotators"] if one["suspect"]] == ["4"] * bool(share)
    assert sum(one["labels"] for one in facts["annotators"]) == 160
    assert {one[0]["text"] for one in facts["reviews"][0]["mistakes"]} == {text for text, _ in spoilt}
    assert [one.label for one in project.predict_all(text for text, _ in spoilt)] == [label for _, label in spoilt]
    if share:
        project.submit(TICKETS[1][0], LABELS[0], completed_by=4, updated_by=4)
        assert project.predict(TICKETS[1][0]).label == TICKETS[1][1]
        command("plan", "--expert", 4)
        assert project.predict(TICKETS[1][0]).label == LABELS[0]
        assert not any(one["suspect"] for one in status(command)["annotators"])


def test_each_item_gets_one_row_and_no_dispute_is_settled_silently(install, command, tmp_path):
    project = LabelStudio(install().url, config_of(choices(LABELS)), 1)
    project.setup()
    command("plan", "--expert", 9)
    votes = [
        {1: "Billing"},
        {1: "Billing", 2: "Billing"},
        {1: "Billing", 2: "Billing", 3: "Account"},
        {1: "Billing", 2: "Account", 9: "Delivery"},
        {1: "Delivery", 2: "Delivery"},
    ]
    for number, given in enumerate(votes):
        task = project.task({"text": f"Text {number}", "=ref": f"=00{number}"})
        for author, label in given.items():
            project.submit(task, label, completed_by=author, updated_by=author)
    project.submit("Unsure", {"topic": ["Account"], "review": ["Send to expert"]})
    project.predict(TICKETS[0][0])
    rows = resolved(command, tmp_path)
    assert [(row.get("label"), row["provenance"]) for row in rows] == [
        ("Billing", "single annotator"),
        ("Billing", "agreed"),
        (None, "disputed"),
        ("Delivery", "expert"),
        ("Delivery", "agreed"),
        ("Account", "single annotator"),
        (None, "unlabelled"),
    ]
    assert rows[2]["votes"] == ["User 1: Billing", "User 2: Billing", "User 3: Account"]
    assert (rows[1]["data"], rows[5]["flag"]) == ({"text": "Text 1", "=ref": "=001"}, "person asked")
    # Worked out by hand. Of 9 pairable labels, 5 are Billing and 2 each the others, and 4 coincidences differ.
    assert status(command)["reviews"][0]["agreement"]["alpha"] == pytest.approx(1 - 8 * 4 / 48)
    assert "<b>0.33</b>" in (tmp_path / "corpus-report.html").read_text()

    command("export", "corpus.csv", "--resolved")
    with (tmp_path / "corpus.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["data.=ref"] == "'=000"
    for name in ("corpus.csv", "corpus.jsonl"):
        assert "Read 5 items" in command("import", name)


def test_spans_agree_only_if_all_of_them_do(install, command, tmp_path):
    project = LabelStudio(install().url, config_of(span_labels(ENTITIES)), 1)
    for number, dropped in enumerate((0, 1)):
        task, results = project.task(sentence(number)), results_of(sentence(number).unrelated)
        project.submit(task, results)
        project.submit(task, results[dropped:], completed_by=2, updated_by=2)
    assert [row["provenance"] for row in resolved(command, tmp_path)] == ["agreed", "disputed"]
    assert 0 < status(command)["reviews"][0]["agreement"]["alpha"] < 1


def test_in_inception_each_sentence_is_an_item(install, command, tmp_path):
    url, texts = install().url, [text for text, _ in TICKETS[:3]]
    for user, labels in {"first": ["Billing", "Delivery", None], "second": ["Billing", "Account", None]}.items():
        client = Inception(url, LABELS, project=1, user=user)
        client.train(client.document(list(zip(texts, labels, strict=True)), 0))
    rows = resolved(command, tmp_path)
    assert [(row["text"], row["provenance"]) for row in rows] == list(
        zip(texts, ["agreed", "disputed", "unlabelled"], strict=True)
    )


def test_an_expert_settles_what_the_lead_has_sent(new, tmp_path):
    studio = new.add(60).studio
    for task, label in new.truth.items():
        studio.submit(task, label, by=ANNOTATOR)
    [disputed] = studio.add([MIXED])
    studio.submit(disputed, "Billing", by=ANNOTATOR)
    studio.submit(disputed, "Account", by=3)
    new.connect("--audit-share", 0)
    project = new.installation.project("default", None)
    project.review()
    assert (project.send_to_experts("disputes"), project.send_to_experts("disputes")) == (1, 0)
    new.connect()
    assert studio.queue() == [disputed]
    studio.submit(disputed, "Delivery")
    new.connect()
    row = resolved(new.command, tmp_path)[-1]
    assert (row["label"], row["provenance"], row["flag"], row["past_flag"]) == ("Delivery", "expert", "", "lead sent")
    assert studio.queue() == []
