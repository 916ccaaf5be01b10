"""What is on show, the kinds of task that need more than one text, and the rules of a config."""

import random

import pytest

from tests.support.label_studio import LabelStudio, choices, config_of, result, span_in, span_labels, written
from tests.support.marked import sentences
from tests.support.tickets import TICKETS, UNSEEN

TEXT = '<Text name="text" value="$text"/>'
KIND, RUDE = "The room was lovely and the staff were kind.", "The room was filthy and the staff were rude."
NESTED = '<Choice value="A"><Choice value="B"/></Choice>'
STORY = "Marta Ruiz joined Norwind in Lisbon in 2019."


@pytest.mark.parametrize(
    ("shown", "data"),
    [
        ('<Header value="Claim: $x"/>', lambda text: text),
        ('<HyperText name="x" value="$x"/>', lambda text: f"<p>{text}</p>"),
        ('<Table name="x" value="$x"/>', lambda text: {"note": text}),
        ('<List name="x" value="$x"/>', lambda text: [{"id": "a", "body": text}]),
        ('<Chat name="x" value="$x"/>', lambda text: [{"role": "user", "content": text}]),
        ('<Paragraphs name="x" value="$x"/>', lambda text: [{"author": text, "text": "Hello."}]),
    ],
    ids=["header", "hypertext", "table", "list", "chat", "speaker"],
)
def test_tasks_that_differ_in_anything_on_show_are_different_items(url, shown, data):
    project = LabelStudio(url, config_of(choices("ab"), span_labels(["K0", "K1"]), objects=TEXT + shown))
    tasks = [{"text": STORY, "x": data(text)} for text in ("Anna", "Omar")]
    answers = [("a", "K0"), ("b", "K1")]
    project.teach(
        (task, [result("topic", "choices", [choice]), span_in(STORY, "Norwind", label)])
        for task, (choice, label) in zip(tasks, answers, strict=True)
    )
    assert [(one.label, one.spans["Norwind"]) for one in project.predict_all(tasks)] == answers


@pytest.mark.parametrize("shown", ['<Image name="x" value="$x"/>', '<HyperText name="x" value="$x"/>'])
def test_a_task_with_a_picture_is_never_a_repeat_and_status_says_so(install, command, shown):
    project, task = (
        LabelStudio(install().url, config_of(choices("ab"), objects=TEXT + shown)),
        {"text": KIND, "x": "<img src=a.png>"},
    )
    assert "The same text" not in project.teach([(task, "a")]).predict(task).explanation
    assert "Images, audio and video are left out" in command("status")


def test_an_answer_follows_its_question_and_a_correction_can_be_taken_back(url):
    project = LabelStudio(url, config_of(span_labels(["Answer"]), objects=TEXT + '<Header value="$question"/>'))
    tasks = [{"text": STORY, "question": one} for one in ("Who joined Norwind?", "When did she join?", "Where?")]
    assert [one.spans for one in project.predict_all(tasks[:2])] == [{"Marta Ruiz": "Answer"}, {"2019": "Answer"}]
    annotation = project.submit(tasks[0], [span_in(STORY, "Marta", "Answer")])
    assert [list(one.spans) for one in project.predict_all(tasks[:2])] == [["Marta"], ["2019"]]
    project.event("ANNOTATIONS_DELETED", annotations=[{"id": annotation["id"]}])
    project.settle()
    assert list(project.predict(tasks[0]).spans) == ["Marta Ruiz"]


def test_an_answer_is_found_far_into_a_long_text(url):
    project = LabelStudio(url, config_of(span_labels(["Answer"]), objects=TEXT + '<Header value="$question"/>'))
    text = " ".join([*(text for text, _ in TICKETS * 2), STORY, TICKETS[0][0]])
    assert list(project.predict({"text": text, "question": "Who joined Norwind?"}).spans) == ["Marta Ruiz"]


def test_a_preference_is_learnt_and_swapping_the_sides_swaps_it(url):
    sides = '<Text name="a" value="$a"/><Text name="b" value="$b"/><Pairwise name="p" toName="a,b"/>'
    project = LabelStudio(url, config_of(objects=TEXT + sides))

    def task(text, *, is_swapped=False):
        replies = ["I am so sorry about that. Let me put it right for you today.", f"No. {len(text)}"]
        return dict(zip("ab", replies[:: -1 if is_swapped else 1], strict=True)) | {"text": text}

    # The better reply is always on the left, so a model that went by the side would do as well.
    project.teach((task(text), [result("p", "pairwise", {"selected": "left"})]) for text, _ in TICKETS[:8])
    for text in (TICKETS[0][0], UNSEEN[0][0]):
        found = project.predict_all([task(text), task(text, is_swapped=True)])
        assert [one["p"]["selected"] for one in found] == ["left", "right"]
        assert found[0].score == pytest.approx(found[1].score, abs=1e-3)


def test_a_ranking_with_buckets_is_learnt(url):
    ranker = (
        '<List name="l" value="$l"/><Ranker name="r" toName="l"><Bucket name="keep"/><Bucket name="drop"/></Ranker>'
    )
    project = LabelStudio(url, config_of(objects=TEXT + ranker))
    items = [{"id": key, "body": body} for key, body in enumerate(["Go away.", "Thanks.", "Thank you, we will help."])]
    ranked = {"_": [], "keep": ["2", "1"], "drop": ["0"]}
    project.teach(({"text": text, "l": items}, [result("r", "ranker", {"ranker": ranked})]) for text, _ in TICKETS[:5])
    assert project.predict({"text": UNSEEN[0][0], "l": items[::-1]})["r"] == {"ranker": ranked}


def test_an_option_that_was_never_seen_is_chosen_by_its_meaning(url):
    project = LabelStudio(url, config_of(choices("", attributes='value="$options"')))
    options = [{"value": "Forgotten password"}, {"value": "Late parcel", "alias": "late"}, {"value": "Double charge"}]
    found = project.predict_all([{"text": text, "options": options} for text, _ in UNSEEN])
    assert [one.label for one in found] == ["Double charge", "late", "Forgotten password"]


@pytest.mark.parametrize(
    ("control", "kind"),
    [
        (
            f'<Choices name="c" toName="text" allowNested="true">{NESTED}</Choices>',
            "choices",
        ),
        ('<Taxonomy name="c" toName="text" legacy="true"><Choice value="Other"/></Taxonomy>', "taxonomy"),
        ('<Taxonomy name="c" toName="text" apiUrl="/tree.json"/>', "taxonomy"),
    ],
    ids=["nested", "added by an annotator", "from an address"],
)
def test_a_path_is_suggested(url, control, kind):
    prediction = LabelStudio(url, config_of(control)).teach([(RUDE, [result("c", kind, [["A", "B"]])])]).predict(RUDE)
    assert prediction["c"] == {kind: [["A", "B"]]}
    assert prediction.explanation.startswith("A / B")


def test_each_item_of_a_repeater_gets_its_own_suggestions(url):
    controls = choices(["good", "bad"], "c{i}") + span_labels(["K0"], "e{i}")
    inner = '<Text name="t{i}" value="$turns[{i}].text"/>' + controls.replace('"text"', '"t{i}"')
    repeater = f'<Repeater on="$turns" indexFlag="{{i}}">{inner}</Repeater>'
    project, marked = LabelStudio(url, f"<View>{repeater}</View>"), span_in(RUDE, "filthy", "K0", "e1")
    taught = [result("c0", "choices", ["good"]), result("c1", "choices", ["bad"]), marked]
    project.teach([({"turns": [{"text": KIND}, {"text": RUDE}]}, taught)])
    found = project.predict({"turns": [{"text": text} for text in (KIND, KIND, RUDE)]})
    assert [found[f"c{number}"]["choices"] for number in range(3)] == [["good"], ["good"], ["bad"]]
    [span] = found.of_type("labels")
    assert (span["from_name"], span["to_name"], span["value"]) == ("e2", "t2", marked["value"] | {"text": "filthy"})


def test_numbers_and_dates_are_read_off_the_text_or_left_out(url):
    controls = (
        '<Number name="n" toName="text" max="5000"/><DateTime name="d" toName="text" only="date" format="%d.%m.%Y"/>'
    )
    project = LabelStudio(url, config_of(controls))
    project.teach(
        (
            f"Order {70 + day} of 2 May 2020 was paid on {day} June 2021, with a total of {day}0.50 euros.",
            [result("n", "number", day * 10 + 0.5), result("d", "datetime", f"0{day}.06.2021")],
        )
        for day in range(1, 6)
    )
    texts = ["Order 9 of 2022-01-03 was paid on March 4th, 2023, with a total of 1,200.25 euros.", "No figures here."]
    found, empty = project.predict_all(texts)
    assert (found["n"], found["d"]) == ({"number": 1200.25}, {"datetime": "04.03.2023"})
    assert (empty["n"], empty["d"]) == (None, None)
    assert project.predict("It was paid with a total of 7000 euros.")["n"] is None


def test_a_text_is_suggested_only_on_a_record_of_being_kept(url):
    config, asked = config_of('<TextArea name="answer" toName="text"/>'), "The train is late."
    pairs = [
        ("The shop opens at nine.", "La tienda abre a las nueve."),
        ("My brother is here.", "Mi hermano está aquí."),
        ("I eat meat.", "Como carne."),
    ]
    assert LabelStudio(url, config).teach((text, written(one)) for text, one in pairs).predict(asked)["answer"] is None
    same = LabelStudio(url, config).teach((text, written("Noted, thanks.")) for text, _ in pairs).predict(asked)
    assert same["answer"] == {"text": ["Noted, thanks."]}
    assert "the answer to a similar item" in same.explanation


@pytest.mark.parametrize(
    ("labels", "granularity", "expected"),
    [
        ('<Label value="K0" maxUsages="2"/>', "symbol", ["Norwind"] * 2),
        ('<Label value="K0"/>', "word", ["Norwind", "Norwind", "Norwind's"]),
        ('<Label value="K0"/>', "sentence", ["Norwind likes Norwind.", "Norwind's boats sell."]),
    ],
    ids=["maxUsages", "words", "sentences"],
)
def test_spans_keep_to_the_config(url, labels, granularity, expected):
    text, control = (
        TEXT.replace("/>", f' granularity="{granularity}"/>'),
        f'<Labels name="entity" toName="text">{labels}</Labels>',
    )
    project = LabelStudio(url, config_of(control, objects=text))
    project.teach((one, [span_in(one, "Norwind", "K0")]) for one in ("Norwind sells boats.", "We like Norwind."))
    found = project.predict("Norwind likes Norwind. Norwind's boats sell.")
    assert [one["value"]["text"] for one in found.of_type("labels")] == expected


def test_a_required_set_is_never_empty(url):
    project = LabelStudio(url, config_of(choices("ab", attributes='choice="multiple"'), choices("cd", "other")))
    project.teach([(KIND, {"other": ["c"]}), (RUDE, {"topic": ["a"]})])
    assert project.predict(KIND)["topic"] is None
    project.config = project.config.replace('"topic"', '"topic" required="true"')
    assert project.predict(KIND)["topic"]


def test_a_control_that_waits_for_a_region_needs_such_a_region(url):
    waiting = choices(
        ["staff", "guest"], attributes='visibleWhen="region-selected" whenTagName="entity" whenLabelValue="K0"'
    )
    project = LabelStudio(url, config_of(span_labels(["K0"]), waiting))
    project.teach([(STORY, [span_in(STORY, "Marta", "K0"), result("topic", "choices", ["staff"])])])
    assert [one.label for one in project.predict_all([STORY, "It rained all day."])] == ["staff", None]


def test_a_control_that_is_about_nothing_is_left_out_and_status_says_why(install, command):
    project = LabelStudio(install().url, config_of(choices("ab"), '<Rating name="stars"/>'))
    assert project.teach([(KIND, "a")]).predict(KIND).label == "a"
    assert "has no toName" in command("status")


CLAUSES = {
    "End of the contract": "Either side may end this contract {}.",
    "Late payment": "An invoice that is paid late bears interest {}.",
    "Confidentiality": "Secret information must be kept confidential {}.",
}


@pytest.mark.parametrize("is_named", [True, False], ids=["by the names alone", "by examples alone"])
def test_one_sentence_decides_a_long_text_and_is_cited(url, is_named):
    chance, filler = random.Random(0), [one.plain for one in sentences(60)]
    clauses = {name if is_named else f"K{number}": text for number, (name, text) in enumerate(CLAUSES.items())}

    def buried(text):
        around = chance.sample(filler, 40)
        around.insert(chance.randrange(41), text)
        return " ".join(around)

    project = LabelStudio(url, config_of(choices(clauses)))
    if not is_named:
        times = ["after a month", "from May on", "at all times", "as agreed", "in any case", "within a year"]
        project.teach((buried(text.format(time)), label) for time in times for label, text in clauses.items())
    for label, text in clauses.items():
        prediction = project.predict(buried(clause := text.format("for ten weeks")))
        assert prediction.label == label
        assert f"Deciding sentence: “{clause}”" in prediction.explanation
