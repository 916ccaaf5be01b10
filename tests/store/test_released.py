"""What a released version stored must open whole.

`released/0001.tar.xz` was written by the release with migration 0001. It holds a data folder, a backup of it, a folder
of the Python API, and what `export` and `status` gave then. Its projects are:

| Number | Holds |
|---|---|
| 1 | A connected Label Studio project with an audit, a deleted audit task and machine labels |
| 11 | Classes, after `Delivery` was renamed to `Shipping` |
| 12 | Spans on a Text with the template `Ticket: $text` |
| 13 | INCEpTION's sentence labels, of which the first was forgotten |
| 14 | Classes in the workspace `team` |
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from recommender.api import wrap
from recommender.projects.project import Project
from recommender.store.audits import deleted_audits
from recommender.store.directory import connected_logs
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.marked import ENTITIES, sentences
from tests.support.tickets import LABELS, TICKETS


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "0001.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture(params=["data folder", "backup", "backup into PostgreSQL"])
def upgraded(request, released, command, install, monkeypatch):
    if request.param != "data folder":
        if "PostgreSQL" in request.param:
            monkeypatch.setenv("RECOMMENDER_DATABASE_URL", request.getfixturevalue("postgres").new_database())
        secret = (released / "data/secret").read_text().strip()
        shutil.rmtree(released / "data")
        monkeypatch.setenv("RECOMMENDER_SECRET", secret)
        backup = (released / "backup.db").read_bytes()
        assert "Restored 63 labels" in command("restore", "backup.db")
        assert [path.read_bytes() for path in released.glob("backup.db*")] == [backup]
    return install()


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def words_of(row):
    return [(row["text"][one["start"] : one["end"]], one["label"]) for one in row["spans"]]


def test_every_label_and_setting_is_there_and_is_used(upgraded, released, command):
    for number in (1, 11, 12, 13):
        command("export", "now.jsonl", "--project", number)
        then, now = rows(released / f"exports/{number}.jsonl"), rows(released / "now.jsonl")
        assert [*map(words_of, now)] == [*map(words_of, then)] if number == 12 else now == then
    kept = ("id", "title", "labels", "is_connected", "budget", "audit_share")
    then, now = json.loads((released / "exports/status.json").read_text()), json.loads(command("status", "--json"))
    assert [[one[key] for key in kept] for one in now] == [[one[key] for key in kept] for one in then]
    for new, old in zip(now, then, strict=True):
        assert {one["name"]: one["labels"] for one in new["annotators"]} == old["annotators"]
        assert old["pool"].items() <= new["pool"].items()
    assert "3 labels" in command("status", "--workspace", "team")
    assert upgraded.engine.links.load(connected_logs(upgraded.database)[0]).secret == "test-api-token"

    [linked] = connected_logs(upgraded.database)
    assert deleted_audits(linked, Project(upgraded.engine, linked).auditor.current_draw()) == 1

    renamed = LabelStudio(upgraded.url, config_of(choices(["Billing", "Shipping", "Account"])), 11)
    task = {"id": 100, "data": {"text": TICKETS[1][0]}}
    assert "The same text was labelled Shipping" in renamed.predict(task).explanation

    template = '<Text name="text" value="Ticket: $text"/>'
    spans, text = LabelStudio(upgraded.url, config_of(span_labels(ENTITIES), objects=template), 12), sentences()[0]
    prediction = spans.predict({"id": 100, "data": {"text": text}})
    assert prediction.spans == text.labels
    assert "The same text was labelled" in prediction.explanation
    [review] = json.loads(command("status", "--json", "--project", 12))[0]["reviews"]
    assert review["history"]["ours"]["right"] > 0

    inception = Inception(upgraded.url, LABELS, project=13)
    inception.train(inception.document(TICKETS[:4], 0, stamp=6))
    asked = inception.predict(inception.document([text for text, _ in TICKETS[:2]], 1))
    assert ["same text" in options[0].explanation for options in asked.values()] == [False, True]


def test_the_folder_of_the_python_api(released):
    with wrap(labels=LABELS, folder=released / "notebook") as recommender:
        replies = recommender.suggest_all(text for text, _ in TICKETS[:3])
    assert ["same text" in reply.advice[0].explanation for reply in replies] == [False, True, True]
