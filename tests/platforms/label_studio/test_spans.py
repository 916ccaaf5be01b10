from itertools import pairwise

import numpy as np
import pytest

from tests.support.label_studio import (
    FLAG,
    LabelStudio,
    Prediction,
    choices,
    config_of,
    relations,
    results_of,
    span_labels,
)
from tests.support.marked import ENTITIES, RELATIONS, Marked, sentence, sentences
from tests.support.tickets import LABELS, TICKETS, UNSEEN

NEW = sentence(0)
CONFIG = config_of(span_labels(ENTITIES), relations(RELATIONS))
PAIR = "Sofia Lindqvist", "right", "Quartz Systems"


@pytest.fixture(scope="module")
def shared(url):
    """For tests that teach it nothing more."""
    return LabelStudio(url, CONFIG).teach_marked(sentences())


def result(name, kind, value, **fields):
    return {
        "from_name": name,
        "to_name": "text",
        "type": kind,
        "value": {kind: value} | fields.pop("place", {}),
        **fields,
    }


def test_spans_and_their_relations_with_direction(shared):
    works, hired, unrelated = shared.predict_all([sentence(n) for n in (0, 1, 3)])
    assert works.spans == hired.spans == unrelated.spans == NEW.labels
    assert [one.relations for one in (works, hired, unrelated)] == [{PAIR: ["works_for"]}, {PAIR: ["works_for"]}, {}]


def test_each_span_has_a_score_and_a_reason(shared):
    prediction = shared.predict(NEW)
    assert all(0 < one["score"] < 1 and "Nearest" in one["meta"]["text"][0] for one in prediction.of_type("labels"))
    assert "entity: “Sofia Lindqvist”: " in prediction.explanation


def test_offsets_count_code_points_and_punctuation_is_not_marked(shared):
    text = "We ate an apple 👩‍👩‍👧.\r\nSofia Lindqvist's train to Dublin, sadly, was late again."
    places = [one["value"] for one in shared.predict(text).of_type("labels")]
    assert [text[place["start"] : place["end"]] for place in places] == ["Sofia Lindqvist", "Dublin"]


def test_a_long_text_is_read_to_its_end(shared):
    assert shared.predict("We ate an apple and talked about the weather. " * 60 + NEW).spans == NEW.labels


def test_the_expert_share_counts_tasks(shared):
    random, words = np.random.default_rng(0), ["May", "Jordan", "Amazon", "Paris", "Ford", "Lincoln", "Orange", "Chad"]
    texts = [" ".join(sentence(n, *random.choice(words, 3)) for n in random.integers(5, size=3)) for _ in range(30)]
    predictions = shared.predict_all(texts)
    assert 0.1 <= np.mean([one.flagged for one in predictions]) <= 0.25
    assert all(one.explanation.startswith(FLAG) == one.flagged for one in predictions)


def test_a_script_without_spaces(url):
    def trip(town):
        return Marked(f"我昨天坐火车去了[{town}|LOC]，天气很好。")

    project = LabelStudio(url, CONFIG).teach_marked(map(trip, ["北京", "上海", "广州", "成都", "西安"]))
    assert project.predict(trip("南京")).spans == {"南京": "LOC"}


def test_a_submitted_task_without_regions_teaches_that_there_are_none(url):
    project, again = LabelStudio(url, CONFIG).teach_marked(sentences()), "The ferry to Atlantis was late again."
    assert project.predict(again).spans == {"Atlantis": "LOC"}
    project.teach_marked(Marked(f"The {vehicle} to Atlantis was late.") for vehicle in ("bus", "train", "flight"))
    assert project.predict(again).spans == {}


def test_a_second_annotator_gets_what_the_first_one_got(url):
    project = LabelStudio(url, CONFIG).teach_marked(sentences())
    served, unserved = project.task(NEW), project.task(sentence(2))
    first = project.predict(served)
    for task in (served, unserved):
        project.submit(task, results_of(Marked("[Sofia|LOC]")))
    project.settle()
    assert project.predict(served).entry["result"] == first.entry["result"]
    assert project.predict(unserved).entry == []


@pytest.mark.parametrize(
    ("drawn", "expected"),
    [("left", ("Quartz Systems", "right", "Sofia Lindqvist")), ("bi", ("Sofia Lindqvist", "bi", "Quartz Systems"))],
)
def test_a_relations_direction_is_read(url, drawn, expected):
    turned = [(text, [one | {"direction": drawn} for one in results_of(text)]) for text in sentences()]
    assert LabelStudio(url, CONFIG).teach(turned).predict(NEW).relations == {expected: ["works_for"]}


def test_a_choice_for_each_region_that_shows_it(url):
    role = choices(["Staff", "Other"], "role", 'perRegion="true" whenLabelValue="PER"')
    project = LabelStudio(url, config_of(span_labels(ENTITIES), role))
    for text in sentences():
        regions = results_of(text.unrelated)
        people = [one for one in regions if one["value"]["labels"] == ["PER"]]
        chosen = ["Staff" if "works" in text or "hired" in text else "Other"]
        project.submit(
            text, regions + [result("role", "choices", chosen, id=one["id"], place=one["value"]) for one in people]
        )
    project.settle()
    for text, expected in [(sentence(0), "Staff"), (sentence(2), "Other")]:
        prediction = project.predict(text)
        [choice] = [one for one in prediction.of_type("choices") if one["from_name"] == "role"]
        assert (choice["id"], choice["value"]["choices"]) == (prediction.of_type("labels")[0]["id"], [expected])


def test_interactive_mode_labels_the_drawn_region_and_relates_it_to_the_draft(shared):
    person, firm = results_of(Marked("[Sofia Lindqvist|PER] works for [Quartz|] Systems."))
    body = shared.predict_body([shared.task(NEW) | {"drafts": [{"result": [person]}]}])
    [entry] = shared.post("predict", body | {"params": {"context": {"result": [firm]}}})["results"]
    assert Prediction(entry).spans == {"Quartz": "ORG"}
    assert Prediction(entry).relations == {(person["id"], "right", "Quartz"): ["works_for"]}


def test_paragraphs_count_utf16_units_within_a_turn(url):
    labels = span_labels(ENTITIES, tag="ParagraphLabels")
    project = LabelStudio(url, config_of(labels, objects='<Paragraphs name="text" value="$turns" textKey="said"/>'))

    def dialogue(text):
        return {"turns": [{"author": "A", "said": "Hello 👋"}, {"author": "B", "said": f"😀 {text}"}]}

    for text in sentences():
        places = [
            ({"start": "1", "end": "1", "startOffset": a + 3, "endOffset": b + 3}, label) for a, b, label in text.spans
        ]
        project.submit(
            dialogue(text), [result("entity", "paragraphlabels", [label], place=place) for place, label in places]
        )
    project.settle()
    [town] = project.predict(dialogue(sentence(4))).of_type("paragraphlabels")
    place = {"start": "1", "end": "1", "startOffset": 16, "endOffset": 22}
    assert town["value"] == place | {"text": "Dublin", "paragraphlabels": ["LOC"]}


def test_regions_outside_their_text_lose_no_other(url):
    broken = [
        result("entity", "labels", ["PER"], place=place) for place in ({"start": 90, "end": 99}, {"start": None}, {})
    ]
    project = LabelStudio(url, CONFIG).teach([(NEW, broken + results_of(NEW))])
    assert project.predict(NEW).spans == NEW.labels


def test_multiple_choices_with_none_one_or_two(url):
    project = LabelStudio(url, config_of(choices(LABELS, attributes='choice="multiple"')))
    both = [(f"{a} {b}", {"topic": [x, y]}) for (a, x), (b, y) in pairwise(TICKETS)]
    greetings = ["Happy new year!", "Have a nice weekend.", "Good morning to you all.", "Happy holidays to the team!"]
    project.teach([*TICKETS, *both, *((text, {}) for text in greetings)])
    (billing, _), (delivery, _), _ = UNSEEN
    one, two, none = project.predict_all([billing, f"{billing} {delivery}", "Have a happy new year, all of you!"])
    assert (one["topic"]["choices"], sorted(two["topic"]["choices"]), none["topic"]) == (["Billing"], LABELS[:2], None)


def test_a_taxonomy_sends_paths_of_aliases(url):
    tree = '<Choice value="Orders" alias="o"><Choice value="Billing"/><Choice value="Delivery"/></Choice>'
    tree += '<Choice value="Account"/>'
    project = LabelStudio(url, config_of(f'<Taxonomy name="topic" toName="text" leafsOnly="true">{tree}</Taxonomy>'))
    assert project.predict(UNSEEN[1][0])["topic"] == {"taxonomy": [["o", "Delivery"]]}
    project.submit(UNSEEN[1][0], [result("topic", "taxonomy", [["Account"], ["o", "Billing"]])])
    prediction = project.predict(UNSEEN[1][0])
    assert sorted(prediction["topic"]["taxonomy"]) == [["Account"], ["o", "Billing"]]
    assert "Orders / Billing" in prediction.explanation


def test_a_rating(url):
    project = LabelStudio(url, config_of('<Rating name="stars" toName="text" maxRating="7"/>'))
    project.teach((text, [result("stars", "rating", 7 - 2 * LABELS.index(label))]) for text, label in TICKETS)
    assert [project.predict(text)["stars"]["rating"] for text, _ in UNSEEN] == [7, 5, 3]


def test_where_every_word_is_tagged_the_doubtful_tags_are_named(url):
    nouns, verbs = ["dog", "child", "bird", "teacher", "horse"], ["sleeps", "sings", "waits", "runs"]
    texts = [Marked(f"[The|DET] [{noun}|NOUN] [{verb}|VERB] [.|PUNCT]") for noun in nouns for verb in verbs]
    client = LabelStudio(url, config_of(span_labels(["DET", "NOUN", "VERB", "PUNCT"])))
    client.teach((text, results_of(text)) for text in texts)
    lines = client.predict("The dog sings meanwhile .")["explanation"]["text"]
    assert "Check the tags of “meanwhile”." in lines
