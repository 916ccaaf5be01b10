"""Each built-in kind, with a real model where it wraps one."""

import joblib
import pytest
import spacy
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from recommender.api import wrap
from recommender.bases import Brief, Guess, Item, Lesson
from recommender.bases.conformance import check_base
from recommender.bases.sklearn import tfidf_pipeline
from recommender.config import Settings
from recommender.domain.documents import Label
from recommender.errors import BaseError, ConfigError
from tests.support.marked import sentence, sentences
from tests.support.tickets import LABELS, TICKETS, UNSEEN

TEXT = Brief("text", tuple(Label(label, label) for label in LABELS))


def load(**table):
    return Settings.model_validate({"base": table}).base.load()


def best(base, text, brief=TEXT):
    return max(base.predict([Item((text,))], brief)[0], key=lambda guess: guess.score or 0).label


def spans(recommender, text):
    return {text[slice(*one.span)]: one.label for one in recommender.suggest(text).advice}


@pytest.mark.parametrize(
    "pipeline", [tfidf_pipeline(), make_pipeline(CountVectorizer(), LinearSVC())], ids=["scores", "none"]
)
def test_a_fitted_pipeline_is_read_from_its_file(tmp_path, pipeline):
    joblib.dump(pipeline.fit(*zip(*TICKETS, strict=True)), tmp_path / "model.joblib")
    base = load(kind="sklearn", path=str(tmp_path / "model.joblib"))
    assert best(base, TICKETS[1][0]) == "Delivery"
    assert check_base(base) == ["text", "region", "relation"]


def test_an_estimator_is_refitted_on_single_labels_and_on_sets():
    base = load(kind="sklearn", estimator="recommender.bases.sklearn:tfidf_pipeline")
    check_base(base)
    lessons = [Lesson(Item((text,)), (Guess(label),)) for text, label in TICKETS]
    assert best(base.learn(lessons, TEXT), TICKETS[2][0]) == "Account"
    both = [Lesson(one.item, (*one.answer, Guess("Open"))[: 1 + i % 2]) for i, one in enumerate(lessons)]
    [guesses] = base.learn(both, TEXT).predict([both[1].item], TEXT)
    assert {guess.label for guess in guesses if guess.score > 0.5} == {"Delivery", "Open"}


def test_a_spacy_pipeline_gives_entities_and_categories(tmp_path):
    pipeline = spacy.blank("en")
    for label in LABELS:
        (pipeline.get_pipe if pipeline.has_pipe("textcat") else pipeline.add_pipe)("textcat").add_label(label)
    pipeline.initialize()
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Dublin"}])
    pipeline.to_disk(tmp_path)
    table = {"kind": "spacy", "model": str(tmp_path), "labels": {"GPE": "Place"}}
    assert {guess.label for guess in load(**table).predict([Item(("Hello",))], TEXT)[0]} == set(LABELS)
    assert len(check_base(load(**table))) == 5
    with wrap(table, labels=["Person", "Place"], job="span") as recommender:
        assert spans(recommender, "👩‍👩‍👧 went to Dublin.") == {"Dublin": "Place"}


def test_a_token_classifier_suggests_before_the_first_annotation_under_the_projects_names():
    table = {"kind": "transformers", "model": "dslim/bert-base-NER"}
    with wrap(table, labels=["Person", "Location"], job="span") as recommender:
        text = "👩‍👩‍👧 Sofia Lindqvist left Microsoft for Dublin."
        assert spans(recommender, text) == {"Sofia Lindqvist": "Person", "Dublin": "Location"}
        assert "rests on the base model" in recommender.suggest(text).advice[0].explanation
    assert check_base(load(**table)) == ["span", "token", "region"]


def test_a_text_classifier_reads_a_long_text_to_its_end():
    base = load(kind="transformers", model="distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    assert best(base, "It is wonderful. " * 130 + "It is awful, dull and broken. " * 160) == "NEGATIVE"
    check_base(base)


def test_a_model_without_a_head_is_refused():
    with pytest.raises(BaseError, match="finetune"):
        load(kind="transformers", model="sentence-transformers/all-MiniLM-L6-v2")


def test_finetuning_learns_texts_and_waits_for_enough_news():
    lessons = [Lesson(Item((text,)), (Guess(label),)) for text, label in TICKETS]
    learnt = load(kind="finetune").learn(lessons[:-1], TEXT)
    assert [(text, best(learnt, text)) for text, _ in UNSEEN] == UNSEEN
    assert learnt.learn(lessons, TEXT) is learnt


def test_finetuning_learns_spans():
    brief = Brief("span", ())
    lessons = [Lesson(Item((t.plain,)), tuple(Guess(one[2], span=one[:2]) for one in t.spans)) for t in sentences()]
    text = sentence(0, "Omar Haddad", "Nordbank")
    [guesses] = load(kind="finetune", learning_rate=3e-4).learn(lessons, brief).predict([Item((text.plain,))], brief)
    assert [(*guess.span, guess.label) for guess in guesses] == text.spans


@pytest.mark.parametrize(
    "content",
    [
        "term,label\nNew York,Place\nNew York Times,Firm\nMüller,Person\n".encode(),
        "My terms\r\n\r\nLABEL; Term ;note\r\nPlace;New York\r\n;;\r\nFirm;New York Times;x\r\nPerson;Müller".encode(
            "utf-16"
        ),
        "\ufeffNew York\tPlace\nNew York Times\tFirm\nMu\u0308ller\tPerson\n".encode(),
    ],
    ids=["clean", "spreadsheet", "headerless"],
)
def test_a_gazetteer_finds_the_longest_whole_terms(tmp_path, content):
    (tmp_path / "terms.csv").write_bytes(content)
    table = {"kind": "gazetteer", "path": str(tmp_path / "terms.csv")}
    with wrap(table, labels=["Person", "Place", "Firm"], job="span") as recommender:
        found = spans(recommender, "MÜLLER of the New York Times left New\nYork for New Yorkshire.")
    assert found == {"MÜLLER": "Person", "New York Times": "Firm", "New\nYork": "Place"}
    check_base(load(**table))


def test_a_gazetteers_bad_row_stops_the_start(tmp_path):
    (tmp_path / "terms.csv").write_text("term,label\nOslo,Place\nAnna,\n")
    with pytest.raises(ConfigError, match="row 3, has nothing as its label"):
        wrap({"kind": "gazetteer", "path": str(tmp_path / "terms.csv")})


@pytest.mark.parametrize("result", ["b", ["b"], {"a": 0.1, "b": 0.9}, [("b", 0.9)], [Guess("b")]], ids=repr)
def test_a_plain_function_may_answer_in_several_shapes(result):
    assert best(load(kind="python", object=lambda text: result), "Hello") == "b"


class Forgetful:
    label = "first"

    def predict(self, items, brief):
        return [[Guess(self.label)] for _ in items]

    def learn(self, lessons, brief):
        self.label = "second"
        return self


@pytest.mark.parametrize(
    ("predict", "complaint"),
    [
        (lambda items, brief: [[Guess("a")]], "one answer for each"),
        (lambda items, brief: [[Guess("a", 7.0)] for _ in items], "no probability"),
        (lambda items, brief: [["a"] for _ in items], "no list of guesses"),
        (lambda items, brief: [[Guess("a", span=(0, 9999))] for _ in items], "outside the text"),
        (lambda items, brief: [[Guess(str(i))] for i, _ in enumerate(items)], "order of the items"),
        (lambda items, brief: [[Guess("a")] for _ in items], "without a span"),
        (None, "change the answers for another"),
    ],
)
def test_the_conformance_suite_names_the_broken_rule(predict, complaint):
    with pytest.raises(BaseError, match=complaint):
        check_base(type("Broken", (), {"predict": staticmethod(predict)})() if predict else Forgetful())
