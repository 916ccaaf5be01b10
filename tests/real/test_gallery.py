"""The text templates of Label Studio's gallery, and some harder configs, on its labelling screen."""

import json
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from recommender.domain.documents import Advice, Reply, spans_of_parts
from recommender.domain.segmentation import segment
from recommender.errors import UnsupportedError
from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.messages import SentTask
from recommender.platforms.label_studio.predictions import write_results
from recommender.platforms.label_studio.tasks import read_document
from recommender.platforms.label_studio.visibility import shown_of
from tests.support.label_studio import choices, span_labels
from tests.support.studio import Project, label_studio

_TYPED = {"textarea": "A plain answer.", "number": "4.5", "datetime": "2020-01-02"}
_PAGE = (
    "<style>p {color: navy}</style><h1>Fish &amp; chips 😀</h1><script>x = 1</script>Loose <!-- note -->text"
    "<table><tr><td>🇳🇴 Met <b>Mar</b>ta&nbsp;<i>Ruiz</i> today</td></tr></table><p>Caf&eacute; Norwind<br>Lisbon"
)


@pytest.fixture(scope="module")
def studio(require, tmp_path_factory):
    """As it is by default. Its optional validation rejects even the editor's own results for some of these configs."""
    with label_studio(require, tmp_path_factory.mktemp("gallery"), validates=False) as running:
        yield running


def answers(config, data):
    """Some answer for every control, as results."""
    document, replies = read_document(SentTask(id=1, data=data), config), {}
    for control in (one for one in config.controls if one.kind != "relation"):
        field = config.field_of(control) if control.kind != "text" else ""
        text, ids = document.texts.get(field, ""), document.ids.get(field, ())
        label = (
            _TYPED.get(control.type)
            or (ids if control.kind == "option" else [one.value for one in control.labels] or [""])[-1]
        )
        if control.kind == "ranking":
            advice = [
                Advice.stating([f"{label} {rank}".strip()], span)
                for rank, span in enumerate(spans_of_parts(text)[::-1], 1)
            ]
        elif control.kind == "part":
            advice = [Advice.stating([label], span) for span in spans_of_parts(text)]
        else:
            words = [span for span in segment(text) if text[slice(*span)].isalpha()]
            advice = [Advice.stating([label], None if control.kind in ("text", "option") else words[1])]
        replies[control.name] = Reply(tuple(advice))
    return write_results(config, document, shown_of(config, replies, document), {})


def gist(results):
    values = ((one["from_name"], dict(one["value"])) for one in results)
    return sorted(
        json.dumps([name, {k: v for k, v in value.items() if k != "globalOffsets"}], sort_keys=True)
        for name, value in values
    )


def shown_and_submitted(studio, server, page, xml, data):
    project = Project(studio, server, [data, data], xml)
    taught = answers(read_config(xml), data)
    project.teach([taught]).open(page)
    expect(page.get_by_role("button", name="Submit").first).to_be_enabled()
    return gist(taught), gist(project.submitted(page))


def test_every_text_template_submits_what_was_suggested(studio, server, page):
    helper, wrong, count = Project(studio, None, ["A text"]), {}, 0
    for template in helper.call("GET", "templates")["templates"]:
        # Only the paid editions can show a Chat.
        with suppress(UnsupportedError):
            if read_config(xml := template["config"]) and "<Chat" not in xml:
                data = helper.call("POST", f"projects/{helper.id}/sample-task", {"label_config": xml})["sample_task"]
                taught, submitted = shown_and_submitted(studio, server, page, xml, data)
                # A comment field is suggested for only once people fill it in regularly.
                taught = [one for one in taught if not one.startswith('["comments"')]
                wrong |= {template["title"]: (taught, submitted)} if taught != submitted else {}
                count += 1
    assert not wrong
    assert count >= 25


@pytest.mark.parametrize(
    ("inner", "data"),
    [
        (
            '<Repeater on="$turns" indexFlag="{{idx}}"><Text name="t_{{idx}}" value="$turns[{{idx}}].text"/>'
            + (choices("ab", "c_{{idx}}") + span_labels("ab", "e_{{idx}}")).replace('"text"', '"t_{{idx}}"')
            + "</Repeater>",
            {"turns": [{"text": "Hello"}, {"text": "Good morning"}]},
        ),
        (
            '<Text name="text" value="$text"/><Number name="n" toName="text"/>'
            '<DateTime name="d" toName="text" only="date"/>'
            '<Choices name="c" toName="text" allowNested="true">'
            '<Choice value="a"><Choice value="b"/></Choice></Choices>',
            {"text": "Hello there"},
        ),
    ],
    ids=["repeater", "numbers, dates and nested choices"],
)
def test_other_configs_submit_what_was_suggested(studio, server, page, inner, data):
    taught, submitted = shown_and_submitted(studio, server, page, f"<View>{inner}</View>", data)
    assert taught == submitted


def test_spans_in_a_page_land_on_their_words_across_tags_and_entities(studio, server, page):
    xml = f'<View>{span_labels("a", tag="HyperTextLabels")}<HyperText name="text" value="$text"/></View>'
    config, wanted = read_config(xml), ["chips", "text", "Met", "Marta\xa0Ruiz", "Café", "Lisbon"]
    document = read_document(SentTask(id=1, data={"text": _PAGE}), config)
    spans = [(start := document.texts["$text"].index(words), start + len(words)) for words in wanted]
    taught = write_results(config, document, {"entity": Reply(tuple(Advice.stating("a", span) for span in spans))}, {})
    project = Project(studio, server, [_PAGE] * 3, xml)
    project.teach([taught]).open(page)
    # The second task is suggested from our own results, and the third from those that the editor has written.
    for _ in range(2):
        highlights = page.frame_locator("iframe.lsf-richtext__iframe").locator(".htx-highlight")
        expect(highlights).to_have_text(["chips", "text", "Met", "Mar", "ta\xa0", "Ruiz", "Café", "Lisbon"])
        with page.expect_response(lambda response: "/next" in response.url or "next_task" in response.url):
            assert len(project.submitted(page)) == len(wanted)
