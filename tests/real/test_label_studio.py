"""Label Studio itself, with Chromium for its labelling screen."""

import json
import os

import pytest
from playwright.sync_api import expect

from recommender.datasets.reading import read_dataset
from tests.support.inception import Inception
from tests.support.label_studio import config_of, results_of, span_labels, written
from tests.support.marked import ENTITIES, Marked, sentence, sentences
from tests.support.studio import CONFIGS, Project
from tests.support.texts import COMPOUNDS, DESCRIBED
from tests.support.tickets import MIXED, TICKETS, UNSEEN

ODD = "The gift wrapping on my parcel was torn."


def test_the_next_suggestion_follows_a_submit_an_edit_and_a_deletion(studio, server):
    project = Project(studio, server, [ODD, "My parcel's gift wrapping arrived torn."])
    assert project.connection["state"] == "CO"
    assert project.next_label() == "Delivery"
    annotation = project.submit(project.tasks[0], "Account")
    assert project.next_label() == "Account"
    annotation["result"][0]["value"]["choices"] = ["Billing"]
    project.call("PATCH", f"annotations/{annotation['id']}", {"result": annotation["result"]})
    assert project.next_label() == "Billing"
    project.call("DELETE", f"tasks/{project.tasks[0]}")
    assert project.next_label() == "Delivery"


def test_batches_training_and_versions_work_and_only_people_teach(studio, server):
    project = Project(studio, server, [text for text, _ in UNSEEN] + [ODD])
    project.act("retrieve_tasks_predictions")
    predictions = sorted(project.call("GET", f"predictions?project={project.id}"), key=lambda one: one["task"])
    assert [one["result"][0]["value"]["choices"] for one in predictions[:3]] == [[label] for _, label in UNSEEN]

    version = predictions[0]["model_version"]
    project.submit(project.tasks[3], "Account", was_cancelled=True)
    project.act("predictions_to_annotations", model_version=version)
    project.call("POST", f"ml/{project.connection['id']}/train")
    project.backend.settle()
    assert project.call("GET", f"projects/{project.id}")["total_annotations_number"] >= 3
    assert version in project.call("GET", f"ml/{project.connection['id']}/versions")["versions"]


def test_the_shipped_config_for_pairs_gets_suggestions(studio, server):
    config = CONFIGS["pairs"]
    assert Project(studio, server, [{"first": "hot", "second": "cold"}], config).next_label() in config


def test_the_labelling_screen_shows_suggestion_flag_and_explanation(studio, server, page):
    project = Project(studio, server, [*(text for text, _ in TICKETS), MIXED, MIXED + " <b>Why?</b>", UNSEEN[1][0]])
    project.teach(label for _, label in TICKETS).open(page)
    expect(page.locator("input[name='Billing']")).to_be_checked()
    expect(page.get_by_text("Send to expert: The machine is unsure").first).to_be_visible()
    expect(page.get_by_text("Nearest decisions").first).to_be_visible()
    if screenshot := os.environ.get("SCREENSHOT"):
        page.screenshot(path=screenshot)

    page.locator("input[name='Account']").check()
    page.get_by_role("button", name="Submit").first.click()
    expect(page.get_by_text("<b>Why?</b>").first).to_be_visible()
    expect(page.locator("input[name='Account']")).to_be_checked()

    page.get_by_role("button", name="Submit").first.click()
    expect(page.locator("input[name='Delivery']")).to_be_checked()
    expect(page.get_by_text("The machine is unsure")).to_have_count(0)


def test_highlights_sit_on_the_right_characters_and_relations_are_submitted(studio, server, page):
    text = f"We ate an apple 👩‍👩‍👧 and talked 🇳🇴.\r\n{sentence(1)}"
    project = Project(studio, server, [*sentences(), text], CONFIGS["spans"], interactive=True)
    project.teach(map(results_of, sentences()))

    [_, drawn] = results_of(sentence(0))[:2]

    def completed(task, start):
        context = {"result": [drawn | {"value": {"start": start, "end": start + 3, "labels": []}}]}
        path = f"ml/{project.connection['id']}/interactive-annotating"
        return [
            one["value"] for one in project.call("POST", path, {"task": task, "context": context})["data"]["result"]
        ]

    [region] = completed(project.tasks[-1], text.index("Sofia"))
    assert (region["text"], region["labels"]) == ("Sof", ["PER"])
    assert completed(project.tasks[0], 0) == []

    project.open(page)
    expect(page.locator(".htx-highlight")).to_have_text(["Quartz Systems", "Sofia Lindqvist"])
    results = project.submitted(page)
    texts = {one["id"]: text[one["value"]["start"] : one["value"]["end"]] for one in results if one["type"] == "labels"}
    [relation] = [one for one in results if one["type"] == "relation"]
    ends = texts[relation["from_id"]], texts[relation["to_id"]]
    assert (ends, relation["labels"]) == (("Sofia Lindqvist", "Quartz Systems"), ["works_for"])


def test_highlights_in_paragraphs(studio, server, page):
    def dialogue(*texts):
        return {"turns": [{"author": "A", "text": text} for text in texts]}

    def in_paragraph(result):
        value = result["value"]
        place = {"start": "0", "end": "0", "startOffset": value["start"], "endOffset": value["end"]}
        return result | {"type": "paragraphlabels", "value": place | {"paragraphlabels": value["labels"]}}

    tasks = [*map(dialogue, sentences()), dialogue("We ate an apple.", f"We talked 👩‍👩‍👧.\r\n{sentence(4)}")]
    project = Project(studio, server, tasks, CONFIGS["dialogue"])
    project.teach([*map(in_paragraph, results_of(text.unrelated))] for text in sentences()).open(page)
    expect(page.locator(".htx-highlight")).to_have_text(["Dublin"])


def test_a_taxonomy_is_suggested_submitted_and_learnt(studio, server, page):
    project = Project(studio, server, [UNSEEN[1][0], UNSEEN[1][0]], CONFIGS["taxonomy"])
    project.open(page)
    expect(page.get_by_text("Orders / Delivery").first).to_be_visible()
    assert project.submitted(page)[0]["value"] == {"taxonomy": [["Orders", "Delivery"]]}
    expect(page.get_by_text("The same text was labelled Orders / Delivery").first).to_be_visible()


@pytest.mark.parametrize(
    ("config", "name", "examples", "asked", "expected"),
    [
        ("descriptions", "description", DESCRIBED, "name[Lumen], food[Thai]", "Lumen serves Thai food."),
        ("segmentation", "segmented", COMPOUNDS, "rainlight", "rain+light"),
    ],
)
def test_a_text_is_suggested_and_submitted(studio, server, page, config, name, examples, asked, expected):
    project = Project(studio, server, [*dict(examples), asked], CONFIGS[config])
    project.teach(written(answer, name=name) for _, answer in examples).open(page)
    expect(page.get_by_text(expected).first).to_be_visible()
    assert project.submitted(page)[0]["value"] == {"text": [expected]}


def test_a_replacement_is_suggested_for_a_word(studio, server, page):
    texts = [
        f"It was a big {thing}." for thing in ("house", "dog", "mistake", "win", "room", "city", "bill", "wave", "tree")
    ]
    project = Project(studio, server, texts, CONFIGS["paraphrases"])
    project.teach([written("large", span=(9, 12), name="replacement")] * 8).open(page)
    expect(page.locator(".htx-highlight")).to_have_text(["big"])
    assert [one["value"]["text"] for one in project.submitted(page) if one["from_name"] == "replacement"] == [["large"]]


def test_it_imports_our_export_of_a_project_from_the_other_platform(studio, install, command, tmp_path):
    texts = [sentence(0), Marked("😀 [Zoë Park|PER] left.")]
    Inception(install().url, ENTITIES, layer="Entity", anchoring="tokens").train(texts).settle()
    command("export", "out.json")
    tasks = json.loads((tmp_path / "out.json").read_text())
    project = Project(studio, None, tasks, config_of(span_labels(ENTITIES, "label")))
    (tmp_path / "back.json").write_text(json.dumps(project.call("GET", f"projects/{project.id}/export")))
    back = read_dataset(tmp_path / "back.json")
    found = {
        (text[slice(*m.span)], *m.labels)
        for e in back.entries
        for text in e.document.texts.values()
        for m in e.marks
        if m.span
    }
    assert found == {pair for text in texts for pair in text.labels.items()}
