"""One person's work on an item never shapes what another is shown for it, on any route that answers."""

import pytest

from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, Prediction, config_of, relations, results_of, span_labels, written
from tests.support.marked import ENTITIES, RELATIONS, Marked, sentences
from tests.support.texts import DESCRIBED

# No usual model would give these labels.
ODD = Marked("[Table|LOC] met [Window|ORG]. " * 12 + "Then [Table|LOC] left [Window|ORG].", (0, 1, "lives_in"))


def drawn_answers(project, task):
    """What interactive mode makes of each odd span, drawn without its label."""
    for region in results_of(ODD.unrelated)[-4:]:
        blank = region | {"value": region["value"] | {"labels": []}}
        body = project.predict_body([task]) | {"params": {"context": {"result": [blank]}}}
        yield Prediction(project.post("predict", body)["results"][0]).spans


@pytest.mark.parametrize("was_suggested", [False, True])
def test_label_studio_in_both_modes(url, was_suggested):
    project = LabelStudio(url, config_of(span_labels(ENTITIES), relations(RELATIONS))).teach_marked(sentences())
    task = project.task(ODD)
    before = project.predict(task).spans if was_suggested else {}
    project.teach([(task, results_of(ODD))])
    assert project.predict(ODD.plain).spans == ODD.labels
    assert project.predict(task).spans == before
    assert all(spans.items() <= before.items() for spans in drawn_answers(project, task))


def test_a_written_answer_is_not_shown_to_the_next_annotator(url):
    project = LabelStudio(url, config_of('<TextArea name="answer" toName="text"/>'))
    task = project.task("name[Lumen], food[Thai]")
    project.teach([*((data, written(text)) for data, text in DESCRIBED), (task, written("Lumen is dreadful."))])
    assert project.predict(task)["answer"] is None


@pytest.mark.parametrize(("first", "share_memory"), [("anna", False), ("anna", True), ("CURATION_USER", False)])
def test_inception_on_both_of_its_urls(serve, first, share_memory):
    url, layer = serve(share_memory=share_memory), {"layer": "Entity", "anchoring": "tokens"}
    second = Inception(url, ENTITIES, user="second", **layer)
    second.train(second.document(sentences(), 1)).settle()
    flags = Inception(url, project=second.project, user="second", suffix="/expert", layer="Review", anchoring="tokens")

    def shown(client):
        client.predict(document := second.document([ODD.plain], 0))
        second.settle()
        return {
            text: (options[0].label, round(options[0].score, 2)) for text, options in client.predict(document).items()
        }

    before = shown(second)
    other = Inception(url, ENTITIES, project=second.project, user=first, **layer)
    other.train(other.document([ODD], 0)).settle()
    assert shown(second) == before
    flagged = flags.predict(second.document([ODD.plain], 0))
    assert flagged.keys() <= before.keys()
    if share_memory or first == "CURATION_USER":
        assert second.predict(second.document([ODD.plain], 2))["Table"][0].label == "LOC"
