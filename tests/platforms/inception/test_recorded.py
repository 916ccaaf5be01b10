"""Replays what INCEpTION 41.4 sent during the browser tests, and compares the stand-in with what its API answered."""

from tests.support.client import Client
from tests.support.inception import read_reply, xmi_of
from tests.support.inception_api import FACTS, facts_of, remote_api
from tests.support.mock import serving
from tests.support.recording import recorded_steps


def test_the_recorded_requests_get_the_suggestions_that_the_page_showed(serve):
    client, latest, checked = Client(f"{serve()}/inception"), {}, 0
    for step in recorded_steps():
        if "shown" in step:
            offered = (one for reply in latest.values() for some in reply.values() for one in some)
            found = {(one.text if isinstance(one.text, str) else one.text[0], one.label) for one in offered}
            assert found >= set(map(tuple, step["shown"]))
            checked += 1
        elif reply := client.post(step["route"], step["body"]):
            metadata = step["body"]["metadata"]
            latest[metadata["layer"], metadata["feature"]] = read_reply(reply, metadata["feature"])
        else:
            client.settle()
    assert checked > 5


def test_the_stand_in_answers_as_the_real_api_did():
    with serving(remote_api([["One."], ["Two."]])) as origin:
        base = f"{origin}/api/aero/v1/projects/7"
        assert facts_of(base, ("api", "pässword"), 0, "flags", xmi_of(["One."]), xmi_of(["Other."])) == FACTS
