"""Connecting and finishing over a stand-in for INCEpTION's remote API."""

import re

import pytest
from cassis import load_cas_from_xmi, load_typesystem

from recommender.connect.upkeep import project_of
from recommender.errors import ConfigError, RemoteError
from recommender.store.directory import entries_by_author, linked_logs
from tests.support.inception import Inception, type_system, xmi_of
from tests.support.inception_api import remote_api
from tests.support.mock import serving
from tests.support.tickets import LABELS, many

ITEMS = many(400)
DOCUMENTS = [ITEMS[start : start + 2] for start in range(0, 400, 2)]


def values(xmi, layer):
    cas = load_cas_from_xmi(xmi, load_typesystem(type_system(predicting=False)))
    return [(one.get_covered_text(), one.value) for one in cas.select(f"webanno.custom.{layer}")]


def test_from_connecting_to_finishing(install, command):
    installation, api = install(), remote_api([[text for text, _ in some] for some in DOCUMENTS])
    api.work |= {(number, "anna"): ("COMPLETE", xmi_of(DOCUMENTS[number], stamp=5)) for number in range(15)}
    client = Inception(installation.url, LABELS, project=7)
    with serving(api) as origin:
        connect = ["connect", "inception", origin, "--project", 7, "--user", "api", "--password"]
        with pytest.raises(ConfigError, match="open a document"):
            command(*connect, "pässword")
        client.predict(client.document([ITEMS[0][0]], 0))
        assert "Training supported" in command("doctor", "--public-url", installation.origin, status=1)
        with pytest.raises(RemoteError, match="Check the user and the password"):
            command(*connect, "wrong")
        flags = ["--budget", 50, "--audit-share", 0.2, "--write-flags", "Review/value", "--as-user"]
        with pytest.raises(ConfigError, match="'anna' has worked"):
            command(*connect, "pässword", *flags, "anna")
        assert "documents await an expert" in command(*connect, "pässword", *flags, "flags")

        [log] = linked_logs(installation.database)
        queue = installation.engine.pool_of(log).awaiting()
        assert {number for number, user in api.work if user == "flags"} == {int(one.key) for one in queue}
        assert {value for _, value in values(api.work[int(queue[0].key), "flags"][1], "Review")} == {"Send to expert"}
        audited = int(next(one.key for one in queue if one.audit))
        assert client.predict(client.document([text for text, _ in DOCUMENTS[audited]], audited)) == {}

        # Half-finished work is no answer.
        api.work |= {(int(one.key), "anna"): ("IN-PROGRESS", xmi_of(DOCUMENTS[int(one.key)])) for one in queue}
        assert "audits are unanswered" in command("finish", "--max-error", 0.2)
        api.work |= {key: ("COMPLETE", xmi) for key, (_, xmi) in api.work.items()}
        written = int(
            re.search(r"Wrote (\d+)", command("finish", "--max-error", 0.2, "--write", "--as-user", "machine"))[1]
        )
        machine = {number: xmi for (number, user), (_, xmi) in api.work.items() if user == "machine"}
        assert len(machine) == written == 200 - 15 - len(queue)
        assert all(values(xmi, "Topic") == DOCUMENTS[number] for number, xmi in machine.items())
        command("finish")
        assert entries_by_author(log) == {"anna": 15 + len(queue)}


def test_an_empty_document_in_the_queue_does_not_stop_the_flags(install, command):
    installation, api = install(), remote_api([[], [ITEMS[0][0]]])
    client = Inception(installation.url, LABELS, project=7)
    client.predict(client.document([ITEMS[0][0]], 1))
    with serving(api) as origin:
        command("connect", "inception", origin, "--project", 7, "--user", "api", "--password", "pässword")
        [log] = linked_logs(installation.database)
        installation.engine.pool_of(log).set({"0": {"audit": True}, "1": {"audit": True}})
        project_of(installation.engine, installation.links, log).write_flags("flags", "Review/value")
    assert values(api.work[1, "flags"][1], "Review") == [(ITEMS[0][0], "Send to expert")]
