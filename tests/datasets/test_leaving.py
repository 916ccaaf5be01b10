"""Taking labels and models out: `predict`, `save`, the formats of `export`, and starting from another project."""

import csv
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from recommender.api import load
from recommender.datasets.dataset import Options
from recommender.datasets.reading import read_dataset
from recommender.errors import BadInputError
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, relations, span_labels
from tests.support.marked import ENTITIES, RELATIONS, Marked, sentence, sentences
from tests.support.tickets import LABELS, MIXED, TICKETS, UNSEEN, disguised

ASKED = [*(text for text, _ in UNSEEN), MIXED, TICKETS[0][0]]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def files(tmp_path):
    pd.DataFrame(disguised(TICKETS), columns=["text", "label"]).to_csv(tmp_path / "train.csv", index=False)
    lines = [f"00{number};{text};-{number}" for number, text in enumerate([*ASKED, ""])]
    (tmp_path / "in.csv").write_text("\n".join(["Open tickets", "zip;Text;score", *lines]))
    return tmp_path


def test_a_file_is_labelled_from_another_and_keeps_its_own_columns(command, files):
    assert "Wrote 6 rows" in command("predict", "in.csv", "out.csv", "--train", "train.csv")
    rows = rows_of(files / "out.csv")
    assert list(rows[0]) == ["zip", "Text", "score", "suggestion", "score_2", "flagged", "explanation"]
    assert [(row["zip"], row["score"]) for row in rows] == [(f"00{number}", f"-{number}") for number in range(6)]
    assert [row["suggestion"] for row in rows[:3] + rows[-1:]] == ["K0", "K1", "K2", ""]
    assert (rows[0]["flagged"], rows[3]["flagged"]) == ("false", "true")
    assert "Nearest decisions" in rows[0]["explanation"]
    assert not (files / "data").exists()


def test_the_ending_picks_the_format_and_texts_stay_texts(command, files):
    pd.DataFrame({"id": pd.array([7], "int32"), "code": ["007"], "text": ["=1+1 my parcel is late"]}).to_parquet(
        files / "in.parquet"
    )
    for name in ("out.xlsx", "out.parquet", "out.json", "out.csv"):
        command("predict", "in.parquet", name, "--train", "train.csv")
    cells = list(openpyxl.load_workbook(files / "out.xlsx").active.rows)[1]
    assert [(one.value, one.data_type) for one in cells[1:4]] == [
        ("007", "s"),
        ("=1+1 my parcel is late", "s"),
        ("K1", "s"),
    ]
    assert str(pd.read_parquet(files / "out.parquet").dtypes["id"]) == "int32"
    assert json.loads((files / "out.json").read_text())[0]["suggestion"] == "K1"
    assert rows_of(files / "out.csv")[0]["text"].startswith("'=")
    with pytest.raises(BadInputError, match="must end in"):
        command("predict", "in.parquet", "out.pdf", "--train", "train.csv")


@pytest.mark.parametrize("platform", ["label-studio", "inception", "spans"])
def test_a_saved_model_answers_as_its_project(install, command, files, platform):
    url = install().url
    if platform == "spans":
        client = Inception(url, ENTITIES, layer="Entity", anchoring="tokens")
        client.train(sentences()).settle()
    elif platform == "inception":
        Inception(url, LABELS).train(TICKETS, [(TICKETS[0][0], "Account")]).settle()
    else:
        LabelStudio(url, config_of(choices(LABELS))).teach([*TICKETS, (TICKETS[0][0], "Account")])
    asked = [sentence(number).plain for number in range(5)] if platform == "spans" else ASKED
    (files / "in.txt").write_text("\n".join(asked))
    command("predict", "in.txt", "project.jsonl")
    assert "holds the labelled texts" in command("save", "model.araida")
    command("predict", "in.txt", "model.jsonl", "--model", "model.araida", "--data-dir", "elsewhere")
    by_project, by_model = (
        [*map(json.loads, (files / name).read_text().splitlines())] for name in ("project.jsonl", "model.jsonl")
    )
    assert [row["suggestion"] for row in by_model] == [row["suggestion"] for row in by_project]
    assert [row["score"] for row in by_model] == pytest.approx([row["score"] for row in by_project], abs=2e-3)
    assert zipfile.ZipFile(files / "model.araida").namelist() == ["model.json", "entries.jsonl", "fit.safetensors"]
    with load(files / "model.araida") as model:
        first = by_project[0]["suggestion"]
        assert model.suggest(asked[0]).advice[0].label == (first[0]["label"] if platform == "spans" else first)


def test_a_file_that_is_no_model_is_named(files):
    with pytest.raises(BadInputError, match=r"train\.csv is no saved model"):
        load(files / "train.csv")


def answers_in(dataset):
    """Each label with the words that it is on."""
    marks = (
        (entry.document.texts[dataset.target.fields[0]], mark)
        for entry in dataset.entries
        for mark in dataset.own(entry)
    )
    return sorted(
        (label, *(text[slice(*span)] for span in (m.span, m.to) if span)) for text, m in marks for label in m.labels
    )


@pytest.mark.parametrize("platform", ["label-studio", "inception"])
def test_each_format_reads_back_to_the_same_labels(install, command, tmp_path, platform):
    url, texts = install().url, [*sentences(8), Marked("😀 =[Zoë Park|PER] left.")]
    if platform == "inception":
        Inception(url, ENTITIES, layer="Entity", anchoring="tokens").train(texts).settle()
    else:
        LabelStudio(url, config_of(span_labels(ENTITIES))).teach_marked(text.unrelated for text in texts)
    expected = sorted((label, text[start:end]) for text in texts for start, end, label in text.spans)
    for ending in ("json", "conll", "xmi", "parquet", "xlsx", "csv"):
        for options in ([], ["--resolved"]) if platform == "label-studio" else ([],):
            command("export", f"out.{ending}", *options)
            assert answers_in(read_dataset(tmp_path / f"out.{ending}")) == expected, ending


@pytest.mark.parametrize(("control", "layer"), [("topic", "Topic"), ("relations in text", "Relation")])
def test_classes_and_relations_read_back_too(install, command, tmp_path, control, layer):
    project = LabelStudio(install().url, config_of(choices(LABELS), span_labels(ENTITIES), relations(RELATIONS)))
    project.teach(TICKETS[:3]).teach_marked([sentence(0)])
    expected = (
        sorted((label,) for _, label in TICKETS[:3]) if control == "topic" else [("works_for", *sentence(0).labels)]
    )
    for ending in ("json", "xmi", "parquet", "xlsx"):
        command("export", f"out.{ending}", "--control", control)
        wanted = {"json": control.partition(" ")[0], "xmi": layer}.get(ending)
        assert answers_in(read_dataset(tmp_path / f"out.{ending}", Options(label=wanted))) == expected, ending
    with pytest.raises(BadInputError, match="only spans and token tags"):
        command("export", "out.conll", "--control", control)
    command("export", "other.xmi", "--control", "entity")
    assert answers_in(read_dataset(tmp_path / "out.xmi", Options(label=layer))) == expected


def test_a_project_starts_from_one_on_the_other_platform_with_other_labels(install, command):
    url = install().url
    old, new = Inception(url, LABELS).train(TICKETS), LabelStudio(url, config_of(choices(["K0", "K1"])))
    new.setup()
    where = ["import", "--project", new.project, "--from-project", old.project]
    with pytest.raises(BadInputError, match="--map"):
        command(*where)
    assert "now holds 16 from files" in command(
        *where, "--map", "Billing=K0", "--map", "Delivery=K1", "--map", "Account="
    )
    assert [one.label for one in new.predict_all(ASKED[:2])] == ["K0", "K1"]


def test_inspect_counts_and_a_small_file_shows_learning(command, tmp_path):
    rows = [{"text": f"Zorblat wrote letter {number}.", "spans": [[0, 7, "K0"]]} for number in range(20)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    facts = json.loads(command("inspect", "a.jsonl", "--json"))
    assert facts == {"format": "JSON", "task": "spans", "items": 20, "labels": {"K0": 20}, "skipped": {}}
    first, second, third, *_ = command("simulate", "a.jsonl").splitlines()
    assert (first[:23], second) == ("Read 20 items for spans", "Setting 20 labels would have taken 1 correction.")
    assert third.startswith("String matching, the usual backend, would have taken 1")
