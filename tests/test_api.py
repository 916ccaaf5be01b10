import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from recommender.api import wrap
from recommender.errors import BadInputError, BaseError, ConfigError
from tests.support.marked import sentence, sentences
from tests.support.tickets import LABELS, TICKETS, UNSEEN, disguised


def test_the_manuals_examples():
    results = doctest.testfile("docs/python.md", module_relative=False, optionflags=doctest.ELLIPSIS)
    assert results.attempted > 5
    assert not results.failed


def test_the_plugin_tutorial(tmp_path):
    files = re.findall(r"`([\w./]+)`:\n\n```\w+\n(.*?)```", Path("docs/plugins.md").read_text(), re.DOTALL)
    for name, content in files:
        (tmp_path / name).write_text(content)
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, tmp_path], check=True)
    command = [sys.executable, "-m", "pytest", "-q", "-o", "pythonpath=site", "test_shouting.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == pytest.ExitCode.OK, result.stdout


def test_decisions_in_a_folder_are_there_the_next_time_and_can_be_forgotten(tmp_path):
    with wrap(folder=tmp_path) as recommender:
        recommender.learn_all(disguised(TICKETS))
        key = recommender.learn(UNSEEN[0][0], "K2")
    with wrap(folder=tmp_path) as recommender:
        assert recommender.suggest(UNSEEN[0][0]).advice[0].label == "K2"
        recommender.forget(key)
        assert recommender.suggest(UNSEEN[0][0]).advice[0].label == "K0"


def test_relations():
    def ends(text):
        return [span[:2] for span in text.spans]

    with wrap(job="relation") as recommender:
        for text in sentences():
            related = [(ends(text)[a], ends(text)[b], label) for a, b, label in text.relations]
            recommender.learn(text.plain, related, spans=ends(text))
        text = sentence(1)
        assert recommender.suggest(text.plain, spans=ends(text)).answers == {(*ends(text)[::-1], "works_for")}


def test_a_bad_decision_is_named_and_nothing_of_its_batch_is_learnt():
    with wrap(labels=LABELS) as recommender:
        with pytest.raises(BadInputError, match="'Spam' is none of the labels: Billing"):
            recommender.learn_all([TICKETS[0], ("Win a prize", "Spam")])
        assert "No human decision" in recommender.suggest(TICKETS[0][0]).advice[0].explanation


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ({"kind": "bert"}, "unknown kind 'bert'; the kinds are finetune, gazetteer"),
        ({"kind": "llm", "url": "localhost:80", "model": "m"}, "base.url = 'localhost:80'.*http://"),
        ({"kind": "spacy", "model": "m", "output": "ner"}, "base.output = 'ner'.*'ents', 'spans'"),
        ({"kind": "sklearn", "file": "m"}, "unknown key 'file'; the keys are .*path"),
        ({"kind": "sklearn", "path": "missing.joblib"}, "there is no file .*missing.joblib"),
        ({"kind": "inception"}, "base.url: Field required"),
    ],
)
def test_a_bad_base_is_named_with_its_value_and_the_choices(base, message):
    with pytest.raises(ConfigError, match=message):
        wrap(base)


def test_a_base_that_cannot_be_loaded_is_an_error():
    with pytest.raises(BaseError, match="could not be loaded: No module named 'absent'"):
        wrap({"kind": "python", "object": "absent:model"})


def test_data_frames_columns_and_dictionaries_are_read_by_their_rows():
    frame, unseen = pd.DataFrame(disguised(TICKETS), columns=["text", "label"]), pd.DataFrame(UNSEEN)
    with wrap(labels=frame["label"].unique()) as recommender:
        assert len(recommender.learn_all(frame) + recommender.learn_all({"Hi": "K0"})) == 25
        for texts in (unseen[[0]], unseen[0], unseen[0].to_numpy()):
            assert [reply.advice[0].label for reply in recommender.suggest_all(texts)] == ["K0", "K1", "K2"]
    with wrap(texts=2) as recommender:
        recommender.learn_all(pd.DataFrame([("hot", "cold", "opposite")]))
        assert "same text" in recommender.suggest_all(pd.DataFrame([("hot", "cold")]))[0].advice[0].explanation


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: one.suggest_all("hey"), "takes a list, and 'hey' is none"),
        (lambda one: one.suggest_all({"text": ["hey"]}), "takes a list"),
        (lambda one: one.suggest_all(pd.DataFrame(UNSEEN, columns=["text", "label"])), "this has text, label"),
        (lambda one: one.learn_all(("ok", "no")), "'ok' is not a text and a decision"),
        (lambda one: one.learn("Hello", {"Billing": 0.1}), "A dict is no decision"),
        (lambda one: one.forget(["a", "b"]), "is no key"),
        (lambda one: wrap(labels="Billing"), "labels takes a list"),
    ],
)
def test_an_argument_that_could_be_misread_is_refused(call, message):
    with wrap() as recommender, pytest.raises(BadInputError, match=message):
        call(recommender)


@pytest.mark.parametrize("other", [{"job": "span"}, {"job": "writing"}, {"texts": 2}, {"labels": ["Calm", "Angry"]}])
def test_a_folder_is_refused_for_another_job(tmp_path, other):
    with wrap(labels=LABELS, folder=tmp_path) as recommender:
        recommender.learn(*TICKETS[0])
    with pytest.raises(ConfigError, match="use another folder"):
        wrap(**{"labels": LABELS, "folder": tmp_path} | other)
    with wrap(labels=LABELS, folder=tmp_path) as recommender:
        assert "same text" in recommender.suggest(TICKETS[0][0]).advice[0].explanation


def test_a_reopened_folder_renames_only_when_told_and_a_forgotten_key_can_be_used_again(tmp_path):
    def is_repeat():
        return "The same text was labelled Spam" in recommender.suggest(TICKETS[0][0]).advice[0].explanation

    with wrap(labels=LABELS, folder=tmp_path) as recommender:
        recommender.learn(*TICKETS[0], key=0)
    with wrap(labels=["Spam", *LABELS[1:]], folder=tmp_path) as recommender:
        assert not is_repeat()
        recommender.rename("Billing", "Spam")
        assert is_repeat()
        recommender.undo_rename("Billing")
        assert not is_repeat()
        for _ in range(2):
            recommender.forget(0)
            recommender.learn(TICKETS[0][0], "Spam", key=0)
        assert is_repeat()


@pytest.mark.parametrize(
    ("job", "rows", "expected"),
    [
        (
            "answer",
            [
                {
                    "context": "Anna moved to Oslo.",
                    "question": "Who moved?",
                    "answers": {"text": ["Anna"], "answer_start": [0]},
                }
            ],
            100,
        ),
        (
            "preference",
            [{"prompt": f"Say hello {n}", "chosen": "Hello there, my friend.", "rejected": "Zzz."} for n in range(6)],
            80,
        ),
        ("option", [{"text": "My parcel is late.", "options": ["Delivery", "Password"], "label": "Delivery"}], 100),
        ("ranking", [{"text": f"Sort {n}", "ranking": ["best", "good", "awful"]} for n in range(6)], 80),
    ],
)
def test_each_further_kind_of_file_can_be_simulated(command, tmp_path, job, rows, expected):
    (tmp_path / f"{job}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert json.loads(command("simulate", f"{job}.jsonl", "--round", 1, "--json"))["score"] >= expected
