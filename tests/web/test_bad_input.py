import pytest
import requests

from recommender.domain import limits
from recommender.platforms.label_studio import recording
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.process import TOKEN

ENTITY = '<!DOCTYPE x [<!ENTITY e "expanded">]>'


def assert_refused(response, status, cause):
    assert response.status_code == status
    assert cause in response.json()["error"]
    assert len(response.text) < 500
    assert not any(secret in response.text for secret in (TOKEN, "secret", "Traceback"))


@pytest.mark.parametrize(
    "route",
    [
        "label-studio/setup",
        "label-studio/predict",
        "label-studio/webhook",
        "inception/train",
        "inception/predict",
        "inception/expert/predict",
    ],
)
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"access_token": "secret"', "Invalid JSON"),
        (b"\xff", "Invalid JSON"),
        (b'{"a":' * 5000, "Invalid JSON"),
        (b"[]", "object"),
        (b'{"access_token": "secret"}', "required"),
    ],
    ids=["cut", "binary", "deep", "list", "incomplete"],
)
def test_broken_json(url, route, body, cause):
    assert_refused(requests.post(f"{url}/{route}", body), 400, cause)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/t/wrong-secret/default/label-studio/health", 403, "Unknown token"),
        ("/t/é/default/inception/health", 403, "Unknown token"),
        (f"/t/{TOKEN}/absent/inception/health", 404, "default, paper"),
        (f"/t/{TOKEN}/default/elsewhere", 404, "recommender urls"),
        (f"/t/{TOKEN}/default/inception/train", 405, "method"),
    ],
)
def test_wrong_urls(origin, path, status, cause):
    assert_refused(requests.get(origin + path), status, cause)


@pytest.mark.parametrize(
    ("config", "status", "cause"),
    [
        ("<View><Text></View>", 400, "not well-formed"),
        (ENTITY + config_of(choices("ab")), 400, "DOCTYPE"),
        ("<View>" * 1000 + "</View>" * 1000, 400, "depth"),
        (config_of('<KeyPointLabels name="points" toName="text"/>'), 422, "'points' is a KeyPointLabels control"),
        (config_of(choices(map(str, range(limits.LABELS + 1)))), 413, "limit of 2,000"),
    ],
    ids=["broken", "entity", "deep", "unsupported", "too many labels"],
)
def test_bad_labelling_configs(url, config, status, cause):
    project = LabelStudio(url, config)
    assert_refused(requests.post(f"{project.url}/predict", json=project.predict_body(["text"])), status, cause)


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [({"body": "x"}, 400, "no text under"), ({"text": "x" * (limits.TEXT_CHARACTERS + 1)}, 413, "limit of 1,000,000")],
    ids=["wrong key", "too long"],
)
def test_bad_tasks(url, data, status, cause):
    project = LabelStudio(url, config_of(choices("ab")))
    task = project.task(data)
    body = project.event_body("ANNOTATION_CREATED", annotation=project.annotation(task, "a"), task=task)
    assert_refused(requests.post(f"{project.url}/webhook", json=body), status, cause)


@pytest.mark.parametrize(
    ("part", "key", "change", "status", "cause"),
    [
        ("document", "xmi", lambda xmi: xmi[:-20], 400, "not well-formed"),
        ("document", "xmi", lambda xmi: xmi.replace("?>", "?>" + ENTITY), 400, "DOCTYPE"),
        ("document", "xmi", lambda xmi: xmi.replace('end="4"', 'end="400"'), 400, "outside its text"),
        ("document", "xmi", lambda xmi: "<other/>", 400, "no text"),
        (None, "typeSystem", lambda xml: xml.replace("?>", "?>" + ENTITY), 400, "DOCTYPE"),
        (None, "typeSystem", lambda xml: xml.replace("uima.tcas.Annotation", "no.Such"), 400, "not valid UIMA"),
        ("metadata", "layer", lambda _: "webanno.custom.Absent", 400, "lacks webanno.custom.Absent/value"),
        ("metadata", "layer", lambda _: "webanno.custom.Overall", 422, "not on a span or relation layer"),
        ("metadata", "feature", lambda _: "count", 422, "uima.cas.Integer"),
        ("metadata", "anchoringMode", lambda _: "pages", 400, "anchoringMode"),
    ],
)
def test_bad_inception_requests(url, part, key, change, status, cause):
    client = Inception(url)
    body = client.predict_body(["Text"])
    place = body[part] if part else body
    place[key] = change(place[key])
    assert_refused(requests.post(f"{client.url}/predict", json=body), status, cause)


def test_our_own_fault_shows_no_detail(url, monkeypatch):
    monkeypatch.setattr(recording, "read_config", lambda _: {}["secret"])
    project = LabelStudio(url, "")
    assert_refused(requests.post(f"{project.url}/predict", json=project.predict_body([])), 500, "server's log")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_past_its_routes_limit(url, is_chunked):
    parts = [b" " * limits.MEGABYTE] * (limits.PART_BYTES // limits.MEGABYTE) + [b"{}"]
    response = requests.post(f"{url}/label-studio/setup", iter(parts) if is_chunked else b"".join(parts))
    assert_refused(response, 413, "this route's limit of 16 MB")


def test_one_bad_task_costs_no_other(url):
    project = LabelStudio(url, config_of(choices("ab")))
    good, long = project.task("Hello"), project.task("x" * (limits.TEXT_CHARACTERS + 1))
    annotations = [project.annotation(task, "b") for task in (long, good)]
    project.event("ANNOTATIONS_CREATED", annotation=annotations, task=[long, good])
    *bad, last = project.predict_all([long, {"id": 9, "data": 5}, "Hello"])
    assert [one.entry for one in bad] == [[], []]
    assert "The same text was labelled b" in last.explanation


def test_one_bad_document_costs_no_other(install, command):
    client = Inception(install().url, ["a", "b"])
    client.train(client.document([("Hello", "b")], 0), client.document(["Text"], 1) | {"xmi": "<cut"})
    assert "The same text was labelled b" in client.predict(client.document(["Hello"], 2))["Hello"][0].explanation
    assert "Document 1 of first is skipped: Document 1 is not well-formed" in command("status")
    client.train(client.document([("Hello", "b")], 0), client.document([("Text", "a")], 1))
    assert "skipped" not in command("status")
