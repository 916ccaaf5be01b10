"""Other tools' files. Each is made up here, in the form that its tool writes."""

import csv
import io
import json

import pyarrow as arrow
import pytest
from cassis import load_cas_from_xmi, load_typesystem
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from recommender.datasets.dataset import Options
from recommender.datasets.describing import facts_of, lines_on
from recommender.datasets.reading import read_dataset
from recommender.errors import BadInputError
from recommender.platforms.inception.webanno_tsv import read_webanno
from tests.datasets.test_reading import lines, summary

TEXT = "Ida Holm joined Acme"
IDA, ACME = {"start": 0, "end": 8, "label": "PER"}, {"start": 16, "end": 20, "label": "ORG"}
SPANS = [(TEXT, {("Ida Holm", "PER"), ("Acme", "ORG")})]
RELATION = [(TEXT, {("Ida Holm", "Acme", "works_at")})]
CLASSES, SETS = [("Slow", {"bad"}), ("Fine", {"good"})], [("Slow", {"bad", "late"}), ("Fine", {"good"})]
WORDS, TAGS = TEXT.split(), ["B-PER", "I-PER", "O", "B-ORG"]

ENTITIES = [
    {"id": 7, "label": "PER", "start_offset": 0, "end_offset": 8},
    {"id": 9, "label": "ORG", "start_offset": 16, "end_offset": 20},
]
REGIONS = [
    {"start": 0, "end": 8, "text": "Ida Holm", "labels": ["PER"]},
    {"start": 16, "end": 20, "text": "Acme", "labels": ["ORG"]},
]
BRAT = "T1\tPER 0 8\tIda Holm\nT2\tORG 16 20\tAcme\n"
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=custom.Name|value
#T_RL=custom.Link|kind|BT_custom.Name

#Text=Ida Holm joined Acme
1-1\t0-3\tIda\tPER[1]\t_\t_\t
1-2\t4-8\tHolm\tPER[1]\t_\t_\t
1-3\t9-15\tjoined\t_\t_\t_\t
1-4\t16-20\tAcme\tORG\tworks_at\t1-1[1_0]\t
"""
TYPES = """<typeSystemDescription xmlns="http://uima.apache.org/resourceSpecifier"><types><typeDescription>
<name>custom.Name</name><supertypeName>uima.tcas.Annotation</supertypeName><features><featureDescription>
<name>value</name><rangeTypeName>uima.cas.String</rangeTypeName>
</featureDescription></features></typeDescription></types></typeSystemDescription>"""
XMI = f"""<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore"
xmlns:custom="http:///custom.ecore" xmi:version="2.0"><cas:NULL xmi:id="0"/>
<custom:Name xmi:id="2" sofa="1" begin="3" end="11" value="PER"/>
<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" sofaString="👩 {TEXT}"/>
<cas:View sofa="1" members="2"/></xmi:XMI>"""


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode())
        return read_dataset(tmp_path / name, Options(**options))

    return load


def table(*rows, separator=","):
    cells = ([one if isinstance(one, str) else json.dumps(one) for one in row] for row in rows)
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(cells)
    return file.getvalue()


def columns(form, tags=TAGS):
    rows = enumerate(zip(WORDS, tags, strict=True), 1)
    return "".join(form.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in rows)


def tasks(*pairs):
    """Label Studio's JSON for some tasks' data and results."""
    return json.dumps([{"data": data, "annotations": [{"result": results}]} for data, results in pairs])


def result(control, on, **value):
    return {"from_name": control, "to_name": on, "type": "choices" if "choices" in value else "labels", "value": value}


def minimal(*rows):
    return json.dumps([row | {"annotation_id": number} for number, row in enumerate(rows, 1)])


def accepted(text, **values):
    return {"text": text, "answer": "accept"} | values


LABEL_STUDIO = {
    "spans lie where their text shows": (
        tasks(({"text": "A subject line of a mail", "body": TEXT}, [result("n", "t", **one) for one in REGIONS])),
        SPANS,
    ),
    "plain-text import": (
        tasks(*(({"$undefined$": text}, [result("c", "text", choices=[*labels])]) for text, labels in CLASSES)),
        CLASSES,
    ),
    "dialogue": (
        tasks(({"ref": "r7", "turns": [{"author": "Ida", "text": "Slow"}]}, [result("c", "d", choices=["bad"])])),
        CLASSES[:1],
    ),
    "minimal sets": (
        minimal({"text": "Slow", "c": {"choices": ["bad", "late"]}}, {"text": "Fine", "c": "good"}),
        SETS,
    ),
    "minimal spans": (minimal({"text": TEXT, "names": REGIONS}), SPANS),
    "minimal, with data before the id": (
        minimal({"text": "Slow", "category": "toys", "id": 1, "verdict": "bad", "annotator": 1}),
        CLASSES[:1],
    ),
    "CSV sets": (
        table(["annotation_id", "text", "c"], [1, "Slow", {"choices": ["bad", "late"]}], [2, "Fine", "good"]),
        SETS,
    ),
    "TSV spans": (table(["annotation_id", "names", "text"], [1, REGIONS, TEXT], separator="\t"), SPANS),
    "CSV, with data in an unlabelled row": (
        "annotation_id,category,text,verdict\n1,toys,Slow,bad\n,books,New,\n",
        CLASSES[:1],
    ),
    "CSV, with two annotations of a task": ("annotation_id,id,text,c\n1,5,Slow,good\n2,5,Slow,bad\n", CLASSES[:1]),
}
PRODIGY = {
    "binary": (
        lines(
            accepted("Slow", label="bad"),
            accepted("Fine", label="bad", answer="reject"),
            accepted("Hm", label="bad", answer="ignore"),
        ),
        [("Slow", {"bad"}), ("Fine", set())],
    ),
    "binary, with several labels": (
        lines(
            accepted("Slow", label="bad"),
            accepted("Slow", label="late"),
            accepted("Fine", label="late", answer="reject"),
            accepted("Fine", label="good"),
        ),
        SETS,
    ),
    "choice": (
        lines(accepted("Slow", accept=["bad"]), accepted("Fine", accept=[1], options=[{"id": 1, "text": "good"}])),
        CLASSES,
    ),
    "spans": (
        lines(accepted(TEXT, spans=[IDA, ACME]), accepted("Hailstorm", spans=[IDA], answer="reject"), accepted(" ")),
        SPANS,
    ),
    "relations": (
        lines(
            accepted(TEXT, spans=[IDA, ACME], relations=[{"head_span": IDA, "child_span": ACME, "label": "works_at"}])
        ),
        RELATION,
    ),
}
DOCCANO = {
    "triples": (lines({"id": 1, "data": TEXT, "label": [[0, 8, "PER"], [16, 20, "ORG"]]}), SPANS),
    "no span at first": (
        lines(
            {"text": "Hi", "label": [], "Comments": []},
            {"text": TEXT, "label": [[0, 8, "PER"], [16, 20, "ORG"]], "Comments": []},
        ),
        [("Hi", set()), *SPANS],
    ),
    "an unlabelled document": (
        lines(*({"text": text, "label": [*labels], "Comments": []} for text, labels in [("New", ()), *CLASSES])),
        CLASSES,
    ),
    "entities": (lines({"text": TEXT, "entities": ENTITIES, "relations": []}), SPANS),
    "relations": (
        lines({"text": TEXT, "entities": ENTITIES, "relations": [{"from_id": 7, "to_id": 9, "type": "works_at"}]}),
        RELATION,
    ),
    "early spans": (lines({"text": TEXT, "annotations": ENTITIES, "annotation_approver": None}), SPANS),
    "early classes of two users": (
        lines(
            {
                "text": "Slow",
                "annotations": [{"label": 3, "user": 1}, {"label": 4, "user": 2}],
                "annotation_approver": None,
            }
        ),
        [("Slow", {"4"})],
    ),
    "CSV": ("id,text,source,label,Comments\n1,Slow,web,bad#late,\n2,New,web,,\n3,Fine,web,good,\n", SETS),
    "CSV, with a label that ends in #": ("id,data,label\n1,Slow,C##Go\n", [("Slow", {"C#", "Go"})]),
}
COLUMN_FILES = {
    "four columns": ("-DOCSTART- -X- -X- O\n\n" + columns("{word} NNP I-NP {tag}"), SPANS),
    "a running number": (columns("{n}\t{word}\t{tag}"), SPANS),
    "the tag first": (columns("{tag}\t{word}"), SPANS),
    "a source line": ("#\ta paper\t[2020-01-02]\t\n" + columns("{n}\t{word}\t{tag}\tO"), SPANS),
    "a comment": ("# from a paper\n" + columns("{word} {tag}"), SPANS),
    "BILOU": (columns("{word} {tag}", ["B-PER", "L-PER", "O", "U-ORG"]), SPANS),
    "the place last": (columns("{word} {tag}", ["PER-B", "PER-I", "O", "ORG-B"]), SPANS),
    "spaces in a label": (
        columns("{word} -X- _ {tag}", ["B-Full name", "I-Full name", "O", "O"]),
        [(TEXT, {("Ida Holm", "Full name")})],
    ),
    "a no-break space": ("9\u00a0000 B-SUM\neuros O\n", [("9\u00a0000 euros", {("9\u00a0000", "SUM")})]),
    "named sentences": (
        "Sentence #\tWord\tTag\nSentence: 1\tIda\tB-PER\n\tleft\tO\nSentence: 2\tYes\tO\n",
        [("Ida left", {("Ida", "PER")}), ("Yes", set())],
    ),
}
OTHERS = {
    "fastText": ("__label__bad __label__late Slow __comment__really?\nFine __label__good\nNew\n", SETS),
    "token lists": (lines({"tokens": WORDS, "tags": TAGS}), SPANS),
    "spaCy JSON": (
        lines({"text": "Slow", "cats": {"bad": 1.0, "good": 0.0}}, {"text": "Fine", "cats": {"good": True}}),
        CLASSES,
    ),
    "JSON": (lines({"text": "Slow", "label": {"choices": ["bad", "late"]}}, {"text": "Fine", "label": "good"}), SETS),
}
BY_FORMAT = {"Label Studio": LABEL_STUDIO, "Prodigy": PRODIGY, "doccano": DOCCANO, "CoNLL": COLUMN_FILES}
FILES = [pytest.param(name, *one, id=name) for name, one in OTHERS.items()] + [
    pytest.param(name, *one, id=f"{name}: {kind}") for name, some in BY_FORMAT.items() for kind, one in some.items()
]


@pytest.mark.parametrize(("name", "content", "expected"), FILES)
def test_a_file_is_read_by_what_it_holds_however_it_was_saved(tmp_path, load, name, content, expected):
    dataset = load("a.txt", content)
    assert (dataset.format[: len(name)], summary(dataset)) == (name, expected)
    (tmp_path / "b.TXT").write_bytes("\r\n".join(content.splitlines()).encode("utf-16"))
    assert summary(load("b.TXT")) == expected


@pytest.mark.parametrize(
    ("content", "options", "task", "labels"),
    [
        ("Ida PER\nHolm PER\nis O\nnot O\nin O\n", {}, "spans", {"PER": 1}),
        ("N dogs\nV bark\n\nN cats\nV purr\n", {}, "token tags", {"N": 2, "V": 2}),
        ("Ida N\nleft V\n", {}, "token tags", {"N": 1, "V": 1}),
        (lines({"tokens": ["Ida", "left"], "ner_tags": [1, 0]}), {}, "token tags", {"1": 1, "0": 1}),
        (lines({"tokens": ["Ida", "left"], "ner_tags": [1, 0]}), {"names": ("O", "B-PER")}, "spans", {"PER": 1}),
        (minimal(*({"text": f"Mail {n}", "reply": f"Reply {n}"} for n in range(20))), {}, "texts", {}),
        (lines({"text": "Hi", "annotations": [{"text": "Hej"}], "annotation_approver": None}), {}, "texts", {}),
        (lines({"text": "a", "label": "Bad."}, {"text": "b", "label": "bad"}), {}, "classification", {"bad": 2}),
    ],
)
def test_the_task_and_its_labels(load, content, options, task, labels):
    facts = facts_of(load("a.json" if content[0] in "[{" else "a.conll", content, **options))
    assert (facts["task"], facts["labels"]) == (task, labels)


def test_inspect_says_what_is_skipped_and_doubts_labels_that_never_recur(load):
    assert load("a.jsonl", PRODIGY["spans"][0]).skipped == {"they were rejected": 1, "their text is empty": 1}
    dataset = load("a.csv", table(["text", "label"], *([f"Mail {n}", f"Reply {n}"] for n in range(20))))
    assert "'output'" in [*lines_on(dataset)][-1]


@pytest.mark.parametrize(
    ("values", "is_finished"),
    [
        ({"spans": [IDA], "_view_id": "ner"}, False),
        ({"spans": [IDA | {"score": 0.5}]}, False),
        ({"spans": [IDA], "_view_id": "ner_manual", "tokens": [{"start": 0, "end": 8}]}, True),
    ],
)
def test_a_binary_span_of_prodigy_says_nothing_about_the_other_words(load, values, is_finished):
    [entry] = load("a.jsonl", lines(accepted(TEXT, **values))).entries
    assert any(mark.span is None for mark in entry.marks) == is_finished
    assert entry.document.tokens == ((0, 8),) * is_finished


def test_brat(tmp_path, load):
    (tmp_path / "a.txt").write_text(TEXT)
    assert summary(load("a.ann", BRAT)) == summary(load("a.txt")) == SPANS
    others = "T3\tPER 0 3;9 15\tIda joined\nE1\tORG:T2\nR2\tin Arg1:T1 Arg2:E1\n#1\tAnnotatorNotes T1\tSure?\n"
    dataset = load("a.ann", f"{BRAT}R1\tworks_at Arg1:T1 Arg2:T2\t\n{others}")
    assert (summary(dataset), [*dataset.skipped.values()]) == (RELATION, [1, 1, 1])
    (tmp_path / "b.txt").write_bytes(b"Hi\r\nIda")
    (tmp_path / "b.ann").write_bytes(b"T1\tPER 3 6\tIda\r\n")
    assert summary(load(".", label="spans")) == [*SPANS, ("Hi\nIda", {("Ida", "PER")})]


def test_webanno(load):
    assert summary(load("a.tsv", WEBANNO, label="Name")) == SPANS
    assert summary(load("a.tsv", label="Link/kind")) == RELATION
    head = (
        "#FORMAT=WebAnno TSV 3.3\n#T_RL=custom.Link|kind|BT_de.tudarmstadt.ukp.dkpro.core.api.segmentation.type.Token\n"
    )
    dataset = load("a.tsv", head + "1-1\t0-3\tIda\tsubject\t1-2\n1-2\t4-8\tleft\t_\t_\n\n2-1\t9-12\tYes\t_\t_\n")
    assert (summary(dataset), [*dataset.skipped.values()]) == ([("Ida left", {("left", "Ida", "subject")})], [1])


@seed(0)
@settings(max_examples=50, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.text("aé語👩_[\\", min_size=1), st.booleans()), min_size=1))
def test_webanno_offsets_cut_out_the_words_that_were_marked(tokens):
    rows, end = ["#T_SP=custom.Name|value"], 0
    for number, (gap, word, is_marked) in enumerate(tokens, 1):
        start, end = end + gap, end + gap + len(word.encode("utf-16-le")) // 2
        escaped = "".join(f"\\{letter}" if letter in "_[\\" else letter for letter in word)
        rows.append(f"1-{number}\t{start}-{end}\t{escaped}\t{'X' if is_marked else '_'}")
    _, entry = read_webanno(rows, "a.tsv", "1")["Name/value"]
    text = entry.document.texts["text"]
    assert text == "".join(" " * gap + word for gap, word, _ in tokens)
    assert [text[slice(*mark.span)] for mark in entry.marks] == [word for _, word, is_marked in tokens if is_marked]


def test_a_cas_as_json_and_as_xmi(tmp_path, load):
    expected = [(f"👩 {TEXT}", {("Ida Holm", "PER")})]
    assert summary(load("a.json", load_cas_from_xmi(XMI, load_typesystem(TYPES)).to_json())) == expected
    (tmp_path / "TypeSystem.xml").write_text(TYPES)
    assert summary(load("a.xmi", XMI)) == expected


@pytest.mark.parametrize(
    ("values", "feature", "expected"),
    [
        ({"text": ["Slow", "Fine", "New"], "label": [0, 1, -1]}, {"names": ["bad", "good"]}, CLASSES),
        ({"text": ["Slow", "Fine"], "labels": [[0, 2], [1]]}, [{"names": ["bad", "good", "late"]}], SETS),
        ({"tokens": [WORDS], "tags": [[1, 2, 0, 3]]}, {"feature": {"names": ["O", "B-PER", "I-PER", "B-ORG"]}}, SPANS),
    ],
)
def test_parquet_names_its_labels(tmp_path, load, values, feature, expected):
    stored = {"huggingface": json.dumps({"info": {"features": {[*values][-1]: feature}}})}
    write_table(arrow.table(values, metadata=stored), tmp_path / "a.parquet")
    assert summary(load("a.parquet")) == expected


def test_a_docbin(tmp_path, load):
    from spacy.tokens import Doc, DocBin, Span
    from spacy.vocab import Vocab

    document = Doc(Vocab(), WORDS, [True, True, True, False], ents=TAGS, tags=["N", "N", "V", "N"])
    document.cats, document.spans["sc"] = {"news": 1.0, "spam": 0.0}, [Span(document, 2, 4, "EVENT")]
    DocBin(docs=[document]).to_disk(tmp_path / "a.spacy")
    assert summary(load("a.spacy", label="ents")) == SPANS
    for label, counts in {"cats": {"news": 1}, "spans": {"EVENT": 1}, "tag": {"N": 3, "V": 1}}.items():
        assert load("a.spacy", label=label).counts == counts
    with pytest.raises(BadInputError, match="The choices are ents, cats, spans/sc, tag"):
        load("a.spacy")


TWO_TEXTS = tasks(({"src": "Slow", "mt": TEXT}, [result("a", "src", choices=["bad"]), result("b", "mt", **REGIONS[1])]))
TWO_CHOICES = table(
    ["annotation_id", "text", "sentiment", "urgency"], *([n, "Slow", "bad", n % 2] for n in range(1, 5))
)


@pytest.mark.parametrize(
    ("name", "content", "choices", "options", "first"),
    [
        ("a.json", TWO_TEXTS, "a, b", {"label": "b"}, (TEXT, {("Acme", "ORG")})),
        ("a.csv", TWO_CHOICES, "sentiment, urgency", {"label": "urgency"}, ("Slow", {"1"})),
        ("a.csv", "text,topic,sentiment\nSlow,post,bad\n", "topic, sentiment", {"label": "sentiment"}, CLASSES[0]),
        (
            "a.csv",
            "question,sentence,label\nWho?,Ida,yes\n",
            "question, sentence",
            {"texts": ("question", "sentence")},
            ("Who? | Ida", {"yes"}),
        ),
        ("a.tsv", WEBANNO, "Name/value, Link/kind", {"label": "link"}, RELATION[0]),
        ("a.conll", columns("{word} B-WORD {tag}"), r"2 \(B-WORD\); 3", {"label": "3"}, SPANS[0]),
        ("a.jsonl", lines({"tokens": WORDS, "pos": [*"NNVN"], "ner": TAGS}), "pos, ner", {"label": "ner"}, SPANS[0]),
        (
            "a.jsonl",
            lines(accepted(TEXT, accept=["x"], spans=[IDA, ACME])),
            "accept, spans",
            {"label": "spans"},
            SPANS[0],
        ),
        (
            "a.jsonl",
            lines({"text": TEXT, "cats": ["news"], "entities": ENTITIES}),
            "cats, entities",
            {"label": "cats"},
            (TEXT, {"news"}),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_file_with_two_readings_names_the_choices(load, name, content, choices, options, first):
    with pytest.raises(BadInputError, match=f"The choices are {choices}"):
        load(name, content)
    assert summary(load(name, **options))[0] == first


SHIFTED = {"start": 1, "end": 9, "text": "Ida Holm"}


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("b.jsonl", lines(accepted("Hi"), accepted(TEXT, spans=[IDA | SHIFTED])), "line 2"),
        ("b.csv", table(["text", "spans"], [TEXT, [IDA | SHIFTED]]), "row 2"),
        ("b.csv", table(["annotation_id", "text", "n"], [1, TEXT, [REGIONS[0] | SHIFTED]]), "row 2"),
        ("b.json", tasks(({"text": TEXT}, [result("n", "text", **REGIONS[0] | SHIFTED)])), "item 1"),
        ("a.ann", f"{BRAT}T3\tPER 1 9\tIda Holm\n", "line 3"),
    ],
    ids=["Prodigy", "table", "Label Studio CSV", "Label Studio JSON", "brat"],
)
def test_a_span_that_differs_from_its_slice_is_named_with_its_row(tmp_path, load, name, content, place):
    (tmp_path / "a.txt").write_text(TEXT)
    with pytest.raises(BadInputError, match=f"{name}, {place}, .*'Ida Holm'.*'da Holm ?'"):
        load(name, content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"%TYPES": {}, "%FEATURE_STRUCTURES": []}', "is UIMA CAS JSON, but has no annotations"),
        ("a.json", '{"_context": {\n}, "_views": {}}', "legacy form of UIMA CAS JSON"),
        ("a.tsv", WEBANNO.replace("4-8", "4-9"), "line 7, has a token that does not fit"),
        ("a.conll", "Ida B-PER\nleft O\n\nthen 0\n", "line 4, .*its tag '0'"),
        ("a.jsonl", lines({"text": "Slow", "label": {"name": "bad"}}), "line 1, has .* as its label"),
    ],
    ids=["no annotations", "legacy JSON", "offsets", "stray tag", "object as label"],
)
def test_a_refusal_names_its_cause(load, name, content, message):
    with pytest.raises(BadInputError, match=message):
        load(name, content)


def test_the_address_of_a_recording_is_not_read_as_its_text(tmp_path):
    result = {"from_name": "topic", "to_name": "audio", "type": "choices", "value": {"choices": ["music"]}}
    task = {"id": 1, "data": {"audio": "/data/upload/1/a.WAV"}, "annotations": [{"id": 1, "result": [result]}]}
    (tmp_path / "a.json").write_text(json.dumps([task]))
    with pytest.raises(BadInputError, match="audio and video cannot be read"):
        read_dataset(tmp_path / "a.json")
