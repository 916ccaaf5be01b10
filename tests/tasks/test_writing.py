"""Texts as answers, through both platforms' routes."""

import json

from recommender.api import wrap
from recommender.store.directory import logs_where
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, config_of, span_labels, written
from tests.support.marked import Marked
from tests.support.texts import COMPOUNDS, DESCRIBED

CONFIG = config_of('<TextArea name="answer" toName="text"/><TextArea name="comment" toName="text"/>')
ON_WORDS = config_of(span_labels(["Replace"]), '<TextArea name="answer" toName="text" perRegion="true"/>')
REPLACED = {
    "big": "large",
    "quick": "fast",
    "happy": "glad",
    "cold": "chilly",
    "rich": "wealthy",
    "odd": "strange",
    "calm": "quiet",
    "hard": "tough",
}


def taught(url, examples, config=CONFIG):
    return LabelStudio(url, config).teach((text, written(answer)) for text, answer in examples)


def test_a_description_takes_the_new_values_and_an_omission_is_flagged(url):
    project = taught(url, DESCRIBED)
    whole, partial = project.predict_all(
        ["name[Lumen], food[Thai], area[river]", "name[Lumen], food[Thai], wifi[free]"]
    )
    assert whole["answer"]["text"] == ["Lumen serves Thai food. It lies near the river."]
    assert whole["comment"] is None
    assert (partial.flagged, "It omits wifi" in partial.explanation) == (True, True)


def test_the_papers_method_copies_the_neighbour(origin, url):
    project = taught(url.replace("/default", "/paper"), DESCRIBED)
    assert project.predict("name[Lumen], food[Korean]")["answer"]["text"] == ["Cobalt serves Korean food."]


def test_long_labels_stay_labels(url):
    labels = ["Request to change a booking", "Question about a late delivery"]
    client = Inception(url).train([(f"Ticket {n}", labels[n % 2]) for n in range(24)])
    assert {one.label for one in client.predict(["Where is my parcel?"])["Where is my parcel?"]} == set(labels)


def test_a_value_stays_whole(url):
    project = taught(
        url,
        [
            ("name: Aster, area: park", "The Aster is near the park."),
            ("name: Brio, area: bay", "The Brio is near the bay."),
        ],
    )
    assert project.predict("name: The Bora Bora, area: mill, Leeds")["answer"]["text"] == [
        "The Bora Bora is near the mill, Leeds."
    ]


def test_a_table_is_described(url):
    config = config_of('<TextArea name="answer" toName="text"/>', objects='<Table name="text" value="$text"/>')
    rows = [
        ({"text": {"name": name, "age": age}}, f"{name} is {age} years old.")
        for name, age in (("Anna", 31), ("Omar", 45))
    ]
    assert taught(url, rows, config).predict({"text": {"name": "Mei", "age": 7}})["answer"]["text"] == [
        "Mei is 7 years old."
    ]


def test_plain_text_is_changed_as_its_neighbours_were(url):
    project = taught(url, [("walked", "walk"), ("cats", "cat"), ("jumped", "jump")])
    assert [one["answer"]["text"] for one in project.predict_all(["climbed", "hats"])] == [["climb"], ["hat"]]


def test_a_base_that_writes_better_is_preferred():
    with wrap(lambda text: f"Go to {text[5:-1]} and see it soon.", job="writing") as recommender:
        recommender.learn_all((f"name[Place {n}]", f"Go to Place {n} and see it soon.") for n in range(9))
        assert recommender.suggest("name[Lumen]").advice[0].label == "Go to Lumen and see it soon."


def test_answers_that_are_the_input_plus_marks_are_segmentations_and_can_be_tuned(install, command):
    project = taught((server := install()).url, COMPOUNDS * 3)
    assert project.predict("rainlight")["answer"]["text"] == ["rain+light"]
    assert "Saved for this project: preset" in command("tune")
    assert "preset" in logs_where(server.database)[0].plan
    project.submit("rainlight", written("rain=light"))
    assert project.predict("rainlight")["answer"]["text"] == ["rain=light"]


def test_the_papers_segmentation_puts_no_mark_where_people_put_none():
    with wrap(job="writing", preset="paper") as recommender:
        recommender.learn_all(COMPOUNDS)
        assert recommender.suggest(COMPOUNDS[0][0] + "ed").advice[0].label.count("+") <= 1
        assert recommender.suggest("banana").advice[0].label.count("+") <= 1
        assert [reply.advice[0].label for reply in recommender.suggest_all(dict(COMPOUNDS).keys())] == [
            segmented for _, segmented in COMPOUNDS
        ]


def test_simulate_reports_words_and_gaps(command, tmp_path):
    (tmp_path / "a.csv").write_text("word,segmented\n" + "".join(f"{a},{b}\n" for a, b in COMPOUNDS))
    facts = json.loads(command("simulate", "a.csv", "--round", 3, "--json"))
    assert 20 < facts["score"] < facts["gap_score"] < 100


def test_a_feature_without_a_tagset_may_hold_texts(url):
    described = Inception(url).train(DESCRIBED)
    assert described.best("name[Lumen], food[Thai]").label == "Lumen serves Thai food."
    segmented = Inception(url, layer="Entity", anchoring="singleToken").train(
        [Marked(f"[{a}|{b.replace('+', '-')}]") for a, b in COMPOUNDS]
    )
    segmented.settle()
    assert segmented.labels("rainlight") == {"rainlight": "rain-light"}
    more = dict(
        zip(
            ["small", "old", "new", "near", "loud", "dark", "soft", "wet", "sad", "tired", "angry", "neat"],
            ["little", "aged", "fresh", "close", "noisy", "dim", "gentle", "damp", "unhappy", "weary", "cross", "tidy"],
            strict=True,
        )
    )
    replaced = Inception(url, layer="Entity", anchoring="tokens").train(
        [Marked(f"It was very [{a}|{b}].") for a, b in (REPLACED | more).items()]
    )
    replaced.settle()
    offered = {one.label for one in replaced.predict([Marked("We must [buy|] a new car.")])["buy"]}
    assert offered & {"purchase", "get"}


def test_an_overused_word_is_pointed_out_with_a_replacement(url):
    project = LabelStudio(url, ON_WORDS).teach([("A big house.", written("large", span=(2, 5)))])
    prediction = project.predict("It is an important day. The match is important. Winning is important to us.")
    suggested = prediction.of_type("textarea")[0]
    assert prediction.spans["important"] == "Replace"
    assert suggested["id"] in {one["id"] for one in prediction.of_type("labels")}
    assert "Or: " in prediction.explanation
