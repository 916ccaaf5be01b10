import errno
import json
from unittest.mock import Mock

import pytest

from recommender.errors import BadInputError, ConfigError
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.marked import ENTITIES, sentence, sentences
from tests.support.tickets import TICKETS, UNSEEN, disguised

CSV = "text;label\n" + "".join(f"{text};{label.lower()}\n" for text, label in disguised(TICKETS))


def test_simulate_runs_on_the_sample_and_writes_a_page(command, tmp_path):
    facts = json.loads(command("simulate", "--json", "--budget", "50%", "--report", "out.html"))
    assert facts["machine_score"] > 90
    # A small budget is not spent in one wave, on the choices of a model that has learnt nothing.
    assert facts["by_budget"][2]["machine_score"] > 85
    assert all(70 < facts[key] <= 100 for key in ("score", "memory_score", "base_score"))
    page = (tmp_path / "out.html").read_text()
    assert (page.count("data:image/svg+xml"), "http" in page) == (3, False)


def test_simulate_scores_an_item_before_learning_it(command, tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    runs = [["--round", 24], ["--round", 3], ["--round", 3, "--noise", 0.7], ["--round", 3, "--order", "active"]]
    blind, learnt, noisy, active = (json.loads(command("simulate", "a.csv", "--json", *options)) for options in runs)
    assert max(blind["score"], noisy["score"]) < 55 < learnt["score"]
    assert active["items"] == 24


def test_an_import_seeds_every_annotator_and_is_whole_or_not_at_all(install, command, tmp_path):
    client = Inception(install().url, ["K0", "K1", "K2"])
    client.predict(["Hello"])
    (tmp_path / "a.csv").write_text(CSV + "Win a prize;spam\n")
    with pytest.raises(BadInputError, match="no label 'spam'"):
        command("import", "a.csv")
    assert " 0 labels" in command("status")
    (tmp_path / "a.csv").write_text(CSV)
    assert (
        command("import", "a.csv")
        == command("import", "a.csv")
        == "Read 24 items. The project now holds 24 from files.\n"
    )
    client.train([("Goodbye", "K0")])
    assert list(client.labels(*dict(UNSEEN)).items()) == disguised(UNSEEN)


def test_spans_are_imported_and_exported_with_their_provenance(install, command, tmp_path):
    url = install(recommenders={"default": {}}).url
    project = LabelStudio(url, config_of(choices(["a", "b"]), span_labels(ENTITIES)))
    project.submit("Fine", "a", completed_by=9)
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": t, "spans": t.spans}) + "\n" for t in sentences()))
    command("import", "a.jsonl")
    assert project.predict(sentence(0).plain).spans == sentence(0).labels
    command("plan", "--expert", 9)
    command("export", "b.jsonl", "--control", "entity")
    rows = [json.loads(line) for line in (tmp_path / "b.jsonl").read_text().splitlines()]
    assert [row["provenance"] for row in rows] == ["expert"] + ["human"] * 31
    assert [tuple(span.values()) for span in rows[1]["spans"]] == sentences()[0].spans


@pytest.mark.parametrize("output", ["a.csv", "./link.csv", "recommender.toml", "terms.csv"])
def test_no_command_overwrites_an_input(install, command, tmp_path, output):
    LabelStudio(install().url, config_of(choices("ab"))).submit("Hello", "a")
    settings = '[recommenders.default]\nbase = { kind = "gazetteer", path = "terms.csv" }'
    files = {"a.csv": CSV, "terms.csv": "term,label\nparcel,K1\n", "recommender.toml": settings}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "link.csv").symlink_to("a.csv")
    for words in (["simulate", "a.csv", "--report", output], ["export", "terms.csv"], ["backup", output]):
        with pytest.raises(ConfigError, match=r"is also an input|exists already"):
            command(*words)
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_an_export_that_fails_leaves_the_earlier_one(install, command, tmp_path, monkeypatch):
    LabelStudio(install().url, config_of(choices("ab"))).submit("Hello", "a")
    command("export", "out.csv")
    before = {path: path.read_bytes() for path in tmp_path.glob("*out*")}
    monkeypatch.setattr("recommender.files.rows._guarded", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(OSError, match="No space"):
        command("export", "out.csv")
    assert {path: path.read_bytes() for path in tmp_path.glob("*out*")} == before


def test_the_queue_orders_joined_exports_whose_ids_repeat(command, tmp_path):
    def task(number, text, label):
        result = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
        return {"id": number, "data": {"text": text}, "annotations": [{"id": number, "result": [result]}]}

    (tmp_path / "a.json").write_text(json.dumps([task(n % 5, *ticket) for n, ticket in enumerate(TICKETS)]))
    facts = json.loads(command("simulate", "a.json", "--order", "active", "--round", 4, "--budget", 6, "--json"))
    assert (facts["items"], facts["budget"]) == (len(TICKETS), 6)
