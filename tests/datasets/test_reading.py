import gzip
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.datasets.dataset import Options
from recommender.datasets.reading import read_dataset
from recommender.datasets.transfer import records_of, write_records
from recommender.errors import BadInputError
from recommender.tasks.kinds import task_for
from recommender.tasks.scoring import answers_of_marks
from tests.support.inception import xmi_of
from tests.support.inception_api import export
from tests.support.label_studio import results_of
from tests.support.marked import Marked, sentence

CLEAN = [("Café, please", {"Order"}), ('Say "no"', {"Other"})]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return summary(read_dataset(tmp_path / name, Options(**options)))

    return read


def summary(dataset):
    """Each item's text with its labels, or with the texts and labels of its spans and relations."""
    items = []
    for entry in dataset.entries:
        text, answers = " | ".join(entry.document.texts.values()), answers_of_marks(entry.marks, dataset.target)
        items.append(
            (
                text,
                {(*(text[slice(*at)] for at in ends if at), label) if ends[0] else label for *ends, label in answers},
            )
        )
    return items


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"Café, please",Order\n"Say ""no""",Other\n'),
        ("a.CSV", 'sep=;\r\nMy labels\r\n\r\nid;LABEL; Text \r\n1;Order ;Café, please\r\n;;\r\n2;Other;"Say ""no"""'),
        ("a.txt", 'Review\tSentiment\r\nCafé, please\tOrder\r\nSay "no"\tOther\r\n'.encode("utf-16")),
        (
            "a.jsonl.gz",
            gzip.compress(lines(*({"Text": text, "label": min(labels)} for text, labels in CLEAN)).encode()),
        ),
        ("a.json", "\ufeff" + json.dumps([{"text": text, "label": min(labels)} for text, labels in CLEAN], indent=1)),
    ],
)
def test_a_table_as_people_save_it(read, name, content):
    assert read(name, content) == CLEAN


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Survey"], [], [None, "Answer text", "Stars"], [None, "Fine", 4.0]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert summary(read_dataset(tmp_path / "a.xlsx", Options(("answer_text",), "stars"))) == [("Fine", {"4"})]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        ({"text": "ab", "labels": ["x", "y"]}, ("ab", {"x", "y"})),
        ({"head": "a", "tail": "b", "label": 1}, ("a | b", {"1"})),
        (
            {"text": "a b", "tokens": [[0, 1], [2, 3]], "spans": [{"start": 2, "end": 3, "label": "x"}]},
            ("a b", {("b", "x")}),
        ),
        ({"text": "a b", "label": [[0, 1, "x"]]}, ("a b", {("a", "x")})),
        ({"text": "a b", "head": [2, 3], "tail": [0, 1], "label": "x"}, ("a b", {("b", "a", "x")})),
    ],
)
def test_each_shape_is_read_and_survives_an_export(tmp_path, read, one, expected):
    assert read("a.jsonl", lines(one)) == [expected]
    dataset = read_dataset(tmp_path / "a.jsonl")
    for name in ("b.csv", "b.jsonl"):
        write_records(
            tmp_path / name, records_of(dataset.entries[0].document, dataset.entries[0].marks, task_for(dataset.target))
        )
        assert summary(read_dataset(tmp_path / name)) == [expected]


@given(
    st.lists(
        st.text(st.sampled_from("=+-@'\",;\t\r\n a1é"), min_size=1).filter(lambda t: set(t) & set("a1é")),
        min_size=1,
        max_size=4,
    )
)
def test_exported_cells_are_never_formulas_and_come_back_whole(tmp_path_factory, texts):
    import csv

    path = tmp_path_factory.mktemp("export") / "a.csv"
    write_records(path, [{"text": text, "label": "=x"} for text in texts])
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell[0] in "=+-@\t\r" for row in csv.reader(file) for cell in row)
    assert summary(read_dataset(path)) == [(text, {"=x"}) for text in texts]


def test_stray_quotes_in_tsv_and_empty_sets(read):
    assert len(read("a.tsv", 'text\tlabel\n"Great\tpos\nawful\tneg\nso-called art"\tneg\n')) == 3
    assert read("a.csv", "text,labels\na,[]\nb,x\n") == [("a", set()), ("b", {"x"})]
    assert read("a.conll", "# sent_id = 2\nOmar\t_\t_\tB-PER\n") == [("Omar", {("Omar", "PER")})]


def test_conll_and_conllu(read):
    conll = "-DOCSTART- O\n\nAnna I-PER\nBerg I-PER\nOmar B-PER\n# O\n\r\nOslo S-LOC"
    assert read("a.conll", conll) == [
        ("Anna Berg Omar #", {("Anna Berg", "PER"), ("Omar", "PER")}),
        ("Oslo", {("Oslo", "LOC")}),
    ]
    rows = [("1-2", "Don't", "_", "_"), ("1", "Do", "AUX", "SpaceAfter=No"), ("2", "n't", "PART", "_")]
    conllu = "# text = Don't\n" + "".join(
        f"{n}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t{misc}\n" for n, word, tag, misc in rows
    )
    assert read("a.conllu", conllu) == [("Don't", {("Do", "AUX"), ("n't", "PART")})]


def test_a_label_studio_export_leaves_out_skips(read):
    text = sentence(0)
    annotations = [{"id": 1, "result": results_of(text)}, {"id": 2, "result": [], "was_cancelled": True}]
    content = json.dumps([{"id": 1, "data": {"text": text, "source": "mail"}, "annotations": annotations}])
    assert read("a.json", content, label="entity") == [(text, set(text.labels.items()))]
    assert read("a.json", content, label="relations") == [(text, {(*text.labels, "works_for")})]
    with pytest.raises(BadInputError, match=r"--label\. The choices are entity, relations"):
        read("a.json", content)


@pytest.mark.parametrize(("state", "label"), [("CURATION_FINISHED", "PER"), ("CURATION_IN_PROGRESS", "ORG")])
def test_an_inception_project_counts_finished_curation_and_the_read_sentences(tmp_path, state, label):
    with zipfile.ZipFile(tmp_path / "project.zip", "w") as archive:
        archive.writestr("exportedproject.json", json.dumps({"source_documents": [{"name": "a.txt", "state": state}]}))
        archive.writestr("annotation/a.txt/anna.zip", export(xmi_of([Marked("👩 [Anna|ORG] left.")])))
        archive.writestr("curation/a.txt/CURATION_USER.zip", export(xmi_of([Marked("👩 [Anna|PER] left."), "Unread."])))
    assert summary(read_dataset(tmp_path / "project.zip")) == [("👩 Anna left.", {("Anna", label)})]


def test_an_inception_export_may_be_gzipped(read):
    content = gzip.compress(export(xmi_of([Marked("[Anna|PER] left.")])))
    assert read("a.zip.gz", content) == [("Anna left.", {("Anna", "PER")})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nfine,a\n\nwell, then,b\n", "row 4, has more cells"),
        ("a.csv", 'text,label\n"two\nlines",a\nnone,\n', "row 4, has nothing as its label"),
        ("a.csv", "words,kind\nfine,a\n", "--text and --label"),
        ("a.csv", "text,label,label\nfine,a,b\n", "two columns called"),
        ("a.csv", "text,label\ncafé,a\n".encode("cp1252"), "line 2, is not in utf-8"),
        ("a.csv", "", "is empty"),
        ("a.csv", 'text,label\n"Hello, he said "hi"\n', "row 2, has a stray quote"),
        ("a.csv", "text,labels\nfine,\"['x', 'y\"\n", "row 2, is not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": "b"}\n{"text": "a"', "line 2, is not valid JSON"),
        ("a.jsonl", lines({"text": "a", "spans": [[0, 9, "x"]]}), "line 1, .*outside the text"),
        ("a.conll", "Anna B-PER\nleft\n", "line 2, has 1 columns"),
        ("a.xlsx", "text,label", "no workbook"),
        pytest.param("a.zip", export(xmi_of([Marked("[Zoë|PER] left.")]).encode("cp1252")), "not in UTF-8", id="xmi"),
        ("a.pdf", "", "in no format that can be read"),
    ],
)
def test_a_fault_is_named_with_its_place(read, name, content, message):
    with pytest.raises(BadInputError, match=message):
        read(name, content)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_exported_paraphrases_are_read_back_as_paraphrases(tmp_path, name):
    line = {"text": "A big house", "target": [2, 5], "substitutes": ["large", "very big"]}
    (tmp_path / "in.jsonl").write_text(json.dumps(line))
    given = read_dataset(tmp_path / "in.jsonl")
    [entry] = given.entries
    write_records(tmp_path / name, records_of(entry.document, entry.marks, task_for(given.target)))
    again = read_dataset(tmp_path / name)
    assert (again.target, [*again.entries]) == (given.target, [*given.entries])


@pytest.mark.parametrize("spans", [[[0, 3], [8, 11]], [{"id": 1, "start": 0, "end": 3}, {"Start": 8, "End": 11}]])
def test_the_ends_of_relations_need_no_label(tmp_path, spans):
    row = {"text": "Ann met Bob", "spans": spans, "relations": [[[0, 3], [8, 11], "met"]]}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    dataset = read_dataset(tmp_path / "a.jsonl")
    assert answers_of_marks(dataset.entries[0].marks, dataset.target) == {((0, 3), (8, 11), "met")}


@pytest.mark.parametrize("span", [{"id": 1, "start": 4, "end": 7}, {"start": 0, "end": 3, "text": "Ann"}])
def test_a_span_without_a_label_is_not_read_by_position(tmp_path, span):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "Ann met Bob", "spans": [span]}))
    with pytest.raises(BadInputError, match="is no label"):
        read_dataset(tmp_path / "a.jsonl")
