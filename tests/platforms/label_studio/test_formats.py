import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.domain.documents import Document, Label
from recommender.domain.segmentation import segment
from recommender.errors import RecommenderError, UnsupportedError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.places import Places
from recommender.platforms.label_studio.sources import Source
from recommender.platforms.label_studio.tasks import read_document
from recommender.platforms.parsing import parse_request
from tests.support.label_studio import choices, config_of

XML_TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1)


@given(st.lists(XML_TEXT, min_size=1, max_size=5, unique=True))
def test_any_label_survives_the_config(labels):
    [control] = read_config(config_of(choices(labels))).controls
    assert [label.value for label in control.labels] == labels


@given(st.data())
def test_a_damaged_config_is_read_or_refused(data):
    xml = config_of(choices(["a", "b"]))
    start, length = data.draw(st.integers(0, len(xml))), data.draw(st.integers(0, 30))
    with suppress(RecommenderError):
        assert read_config(xml[:start] + data.draw(st.text(max_size=3)) + xml[start + length :]).controls


def test_tags_and_attributes_may_have_any_letter_case():
    config = read_config(
        '<view><!-- note --><text name="t" value="$t"/><choices name="c" toname="t">'
        '<choice value="Billing" alias="b" hint="Money"/></choices></view>'
    )
    assert config.controls[0].labels == (Label("b", "Billing", "Money"),)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (config_of('<RectangleLabels name="box" toName="text"/>'), "is a RectangleLabels control"),
        (config_of(choices("ab", attributes='perItem="true"')), "applies to the items of a list"),
        (config_of(choices("ab", attributes='perRegion="true"')), "which no Labels control marks"),
        (
            config_of(choices("", attributes='value="$o"'), '<!-- {"o": [{"value": "a", "html": "<img src=a>"}]} -->'),
            "among images",
        ),
        (config_of('<Pairwise name="p" toName="text"/>'), "needs two texts"),
        (config_of('<Image name="i" value="$i"/><TextArea name="a" toName="text"/>'), "questions about 'i'"),
        (config_of(choices(["a", "Send to expert"])), "a Choices control of its own"),
        (config_of(choices("ab"), objects='<Image name="text" value="$image"/>'), "is on an image"),
        (config_of(choices("ab"), objects='<Text name="text" value="$text" valueType="url"/>'), "given as a URL"),
    ],
)
def test_an_unsupported_control_is_named_with_the_reason(config, reason):
    with pytest.raises(UnsupportedError, match=reason):
        read_config(config)


@pytest.mark.parametrize(
    ("value", "text"),
    [("$n", "7"), ("$post.title", "Hi"), ("$turns[1]", "two"), ("Q: $post.title ($n)", "Hi\u20297"), ("$absent", "")],
)
def test_a_text_is_looked_up_in_the_tasks_data(value, text):
    config = read_config(config_of(choices("ab"), objects=f'<Text name="text" value="{value}"/>'))
    task = messages.SentTask(id=1, data={"n": 7, "post": {"title": "Hi"}, "turns": ["one", "two"]})
    assert list(read_document(task, config).texts.values()) == [text]


@given(st.text(st.sampled_from(["a", "\\", "u", "d", "8", "😀", "\ud83d", "\r"])))
def test_half_an_emoji_becomes_one_character(text):
    task = parse_request(messages.SentTask, json.dumps({"id": 1, "data": {"text": text}}).encode())[0]
    assert task.data["text"] == text.replace("\ud83d", "\ufffd")


@pytest.mark.parametrize("path", sorted(Path("plugin_manifest/label-studio").glob("*.xml")), ids=lambda path: path.name)
def test_the_shipped_configs_have_a_flag_and_an_explanation(path):
    config = read_config(path.read_text(encoding="utf-8"))
    assert config.controls
    assert config.flag
    assert config.explanation


PIECES = [
    "<p>",
    "</p>",
    "<b>",
    "</b>",
    "<br>",
    "<li>",
    "<td>",
    "&amp;",
    "&#x1F600;",
    "😀",
    "word",
    " ",
    "\n",
    "<!-- c -->",
    "<style>x</style>",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_each_word_of_a_page_keeps_its_place(pieces):
    source = Source("page", "$page", "hypertext")
    shown = source.read({"page": "".join(pieces)})
    places = Places(source, Document("1", {"$page": shown.text}, markup={"$page": shown.markup}))
    assert "x" not in shown.text
    assert all(places.read(places.write(span)) == span for span in segment(shown.text))
