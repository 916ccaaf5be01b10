"""Requests are sent by Java's HTTP client, and replies are read by Apache UIMA, as in INCEpTION."""

import base64
import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.inception import Inception, Suggested
from tests.support.marked import sentence, sentences
from tests.support.tickets import LABELS, MIXED, TICKETS, UNSEEN


class Java:
    def __init__(self, folder, command):
        self.folder, self.command = folder, command

    def run(self, *arguments):
        result = subprocess.run(
            [*self.command, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def post(self, url, body):
        (self.folder / "body").write_text(json.dumps(body, ensure_ascii=False), encoding="utf-8")
        return int(self.run("post", url, "body", "reply")), (self.folder / "reply").read_text(encoding="utf-8")

    def predict(self, url, body):
        status, reply = self.post(f"{url}/predict", body)
        assert status == 200, reply
        (self.folder / "types").write_text(body["typeSystem"], encoding="utf-8")
        (self.folder / "xmi").write_text(json.loads(reply)["document"], encoding="utf-8")
        lines = self.run("load", "types", "xmi", body["metadata"]["layer"], body["metadata"]["feature"]).splitlines()
        [text], *rows = ([base64.b64decode(value).decode() for value in line.split(",")[:-1]] for line in lines)
        assert text == ElementTree.fromstring(body["document"]["xmi"]).find("{*}Sofa").get("sofaString")
        return [Suggested(covered, label, float(score), explanation) for covered, label, score, explanation in rows]


@pytest.fixture(scope="module")
def java(require, tmp_path_factory):
    folder, jar = tmp_path_factory.mktemp("java"), require("/usr/share/java/uimaj-core.jar")
    subprocess.run([require("javac"), "-cp", jar, "-d", folder, Path(__file__).with_name("Predict.java")], check=True)
    return Java(folder, [require("java"), "-cp", f"{jar}:.", "Predict"])


def test_offsets_survive_emoji_and_crlf(server, java):
    client = Inception(server.url, LABELS)
    assert (
        java.post(f"{client.url}/train", client.train_body([[*TICKETS, ("👩‍👩‍👧 <b>&\r\nthanks", "Account")]]))[0]
        == 204
    )
    client.settle()
    expected = [(f"👨‍🔬 {text}\r\n𝒳 🇳🇴", label) for text, label in UNSEEN] + [("👩‍👩‍👧 <b>&\r\nthanks", "Account")]
    document = client.document([text for text, _ in expected], separator="\r\n")
    suggestions = java.predict(client.url, client.predict_body(document))
    assert [(one.text, one.label) for one in suggestions if one.score > 0.5] == expected
    assert all(one.explanation for one in suggestions)


SPANS, PAIR = [*sentence(1).labels.items()], [("Sofia Lindqvist > Quartz Systems", "works_for")]


@pytest.mark.parametrize(
    ("layer", "feature", "expected"),
    [("Entity", "value", SPANS), ("Entity", "tags", SPANS), ("Relation", "value", PAIR), ("Entity", "arguments", PAIR)],
    ids=["spans", "arrays", "relations", "links"],
)
def test_each_kind_of_suggestion_loads(server, java, layer, feature, expected):
    client = Inception(server.url, layer=layer, feature=feature, anchoring="tokens")
    client.train(sentences()).settle()
    asked = sentence(1).unrelated if expected is PAIR else sentence(1).plain
    document = client.document(["We ate an apple 👩‍👩‍👧.", asked], separator="\r\n")
    suggestions = java.predict(client.url, client.predict_body(document))
    assert [(one.text, one.label) for one in suggestions if one.score > 0.5] == expected


def test_a_reply_without_suggestions_loads(server, java):
    client = Inception(server.url)
    assert java.predict(client.url, client.predict_body(["Nothing is known yet."])) == []


def test_the_flag_loads(server, java):
    client = Inception(server.url, LABELS).train(TICKETS)
    client.settle()
    expert = Inception(server.url, LABELS, project=client.project, layer="Review", suffix="/expert")
    [flag] = java.predict(expert.url, expert.predict_body(expert.document([UNSEEN[1][0], MIXED], 9)))
    assert (flag.text, flag.label) == (MIXED, "Send to expert")
