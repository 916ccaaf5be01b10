"""No request, however odd, is the server's fault."""

import json

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lxml import etree

from recommender.errors import RecommenderError
from recommender.platforms.inception.features import find_feature
from recommender.platforms.inception.messages import XmiDocument
from recommender.platforms.inception.reading import read_entry
from recommender.platforms.label_studio.config import read_config
from recommender.web.openapi import describe_api
from tests.support.inception import type_system, xmi_of
from tests.support.marked import sentences
from tests.support.studio import CONFIGS

OPERATIONS = [one.ok() for one in schemathesis.openapi.from_dict(describe_api()).get_all_operations()]


# Schemathesis's own decorator gives all these tests one id, and xdist would then run only one of them.
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda one: one.label)
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_the_described_routes(operation, url, data):
    case = data.draw(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    assert case.call(base_url=url).status_code < 500


def damaged(xml, data):
    """With a few attributes or elements changed."""
    root = etree.fromstring(xml.encode())
    values = st.one_of(
        st.sampled_from(["", "0", "-1", "2", "9" * 30, "true", "$", "1 2", "$a[0]"]), st.text("ab1 .é²", max_size=4)
    )
    for element in data.draw(st.lists(st.sampled_from(list(root.iter())[1:]), min_size=1, max_size=4)):
        name = data.draw(st.sampled_from([*element.attrib, "perRegion", "maxRating", None]))
        if name is None:
            element.tag = data.draw(st.sampled_from([one.tag for one in root.iter()]))
        elif data.draw(st.booleans()):
            element.set(name, data.draw(values))
        else:
            element.attrib.pop(name, None)
    return etree.tostring(root, encoding=str)


@settings(max_examples=300)
@given(st.sampled_from(sorted(CONFIGS.values())), st.data())
def test_a_damaged_config_is_read_or_refused(xml, data):
    try:
        assert read_config(damaged(xml, data)).targets
    except RecommenderError as error:
        assert len(str(error)) < 1000  # noqa: PT017


@settings(max_examples=300)
@given(
    st.sampled_from([("Entity", "value"), ("Entity", "tags"), ("Entity", "arguments"), ("Relation", "value")]),
    st.data(),
)
def test_a_damaged_document_is_read_or_refused(target, data):
    xmi = damaged(xmi_of(sentences(1), stamp=1, links=target[1] == "arguments"), data)
    feature = find_feature(type_system(predicting=False), f"webanno.custom.{target[0]}", target[1])
    try:
        entry = read_entry(XmiDocument(xmi=xmi, document_id=1, user_id="a"), [feature], with_tokens=True)
        assert all(0 <= mark.span[0] <= mark.span[1] <= len(entry.document.texts["text"]) for mark in entry.marks)
    except RecommenderError as error:
        assert len(str(error)) < 1000  # noqa: PT017


@pytest.mark.parametrize(
    "body",
    [
        '{"project": ' + "[" * 100_000,
        json.dumps({"project": "1.1", "schema": "<View>" * 100_000 + "</View>" * 100_000}),
        json.dumps(
            {"project": "1.1", "schema": '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><View>&b;</View>'}
        ),
    ],
    ids=["deep JSON", "deep XML", "entities"],
)
def test_a_body_past_a_limit_is_refused_by_name(url, body):
    refusal = requests.post(f"{url}/label-studio/setup", body)
    assert refusal.status_code == 400
    assert any(word in refusal.text for word in ("recursion limit", "depth", "DOCTYPE"))
