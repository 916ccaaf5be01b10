"""Connecting and finishing over a stand-in for INCEpTION's remote API."""

import json
import re

import pytest
from cassis import load_cas_from_xmi, load_typesystem

from recommender.errors import ConfigError, RemoteError
from recommender.experts.certifying import truths_of
from recommender.projects.project import Project
from recommender.store.directory import connected_logs, entries_by_author
from tests.support.inception import Inception, type_system, xmi_of
from tests.support.inception_api import remote_api
from tests.support.mock import serving
from tests.support.tickets import LABELS, MIXED, many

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

        [log] = connected_logs(installation.database)
        queue = Project(installation.engine, log).pool.awaiting()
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
        [log] = connected_logs(installation.database)
        Project(installation.engine, log).pool.flag({"0": (1, ""), "1": (1, "")})
        list(Project(installation.engine, log).connection().write_flags("flags", "Review/value"))
    assert values(api.work[1, "flags"][1], "Review") == [(ITEMS[0][0], "Send to expert")]


@pytest.fixture
def small(install, command):
    """Three documents, of which the first is `MIXED`. `connect` reads them, and `label` asks the pooled learner."""
    installation, api = install(), remote_api([[MIXED], [ITEMS[0][0]], [ITEMS[1][0]]])
    api.client = Inception(installation.url, LABELS, project=7, user="anna")
    api.client.predict(api.client.document([MIXED], 0))

    def labels():
        command("export", "labels.jsonl")
        rows = map(json.loads, (installation.data_dir.parent / "labels.jsonl").read_text().splitlines())
        return {(row["annotator"], int(row["document"])): (row["label"], row["provenance"]) for row in rows}

    with serving(api) as origin:
        login = ["--project", 7, "--user", "api", "--password", "pässword", "--audit-share", 0]
        api.connect, api.labels = lambda *options: command("connect", "inception", origin, *login, *options), labels
        api.installation = installation
        yield api


@pytest.mark.parametrize("stamp", [None, 5], ids=["exports without stamps", "exports with stamps"])
def test_work_that_arrives_while_the_project_is_read_stays(small, stamp):
    small.work[0, "anna"] = "IN-PROGRESS", xmi_of([(MIXED, "Billing")], stamp=stamp)

    def edit_meanwhile(path):
        if path.endswith("/0/annotations/anna"):
            edited = small.client.document([(MIXED, "Account")], 0, stamp=9)
            small.client.train(edited, small.client.document([("A document that was just added.", "Account")], 3))

    small.before = edit_meanwhile
    small.connect()
    assert small.labels() == dict.fromkeys([("anna", 0), ("anna", 3)], ("Account", "human"))


@pytest.mark.parametrize(
    ("state", "label", "provenance"),
    [("CURATION-IN-PROGRESS", "Billing", "human"), ("CURATION-COMPLETE", "Account", "expert")],
)
def test_curation_outranks_finished_work_only_once_it_is_done(small, state, label, provenance):
    small.work[0, "anna"] = "COMPLETE", xmi_of([(MIXED, "Billing")], stamp=5)
    small.states[0], small.curated[0] = state, xmi_of([(MIXED, "Account")], stamp=9)
    small.connect()
    assert small.labels()["CURATION_USER", 0] == ("Account", provenance)
    assert small.client.predict(small.client.document([MIXED], 8))[MIXED][0].label == label
    engine, [log] = small.installation.engine, connected_logs(small.installation.database)
    assert truths_of(log, Project(engine, log).settings, ["0"])["0"].marks[0].labels == (label,)


def test_only_what_we_wrote_is_replaced(small):
    flags = ["--budget", 3, "--write-flags", "Review/value", "--as-user", "flags"]
    assert "Wrote flags on 3 documents" in small.connect(*flags)
    # INCEpTION saves a document with other ids and with defaults, and a person adds to another on a third layer.
    cas = load_cas_from_xmi(small.work[1, "flags"][1], load_typesystem(type_system(predicting=False)))
    small.work[1, "flags"] = "COMPLETE", cas.to_xmi()
    marks = [("Review", 0, 0, {"value": "Send to expert"}), ("Tone", 0, 0, {"value": "Angry"})]
    small.work[0, "flags"] = own = "COMPLETE", xmi_of([MIXED], marks=marks)
    printed = small.connect(*flags)
    assert "Wrote flags on 2 documents.\nLeft 1 alone" in printed
    assert small.work[0, "flags"] == own


@pytest.mark.parametrize("source_label", [None, "Other"], ids=["bare", "pre-annotated"])
def test_exactly_the_machine_labels_are_written_and_one_that_a_person_corrects_stays(install, command, source_label):
    installation, api = install(), remote_api([[(text, source_label)] for text, _ in ITEMS[:90]])
    api.work |= {(number, "anna"): ("COMPLETE", xmi_of([ITEMS[number]])) for number in range(24)}
    client = Inception(installation.url, LABELS, project=7)
    client.predict(client.document([ITEMS[0][0]], 0))
    with serving(api) as origin:
        login = ["--project", 7, "--user", "api", "--password", "pässword", "--audit-share", 0.5, "--budget", 1]
        command("connect", "inception", origin, *login)
        queue = Project(installation.engine, connected_logs(installation.database)[0]).pool.awaiting()
        api.work |= {(int(one.key), "anna"): ("COMPLETE", xmi_of([ITEMS[int(one.key)]])) for one in queue}
        command("finish", "--max-error", 0.5, "--write", "--as-user", "machine")
        first, *others = [key for key in api.work if key[1] == "machine"]
        assert all(values(api.work[key][1], "Topic") == [ITEMS[key[0]]] for key in others)
        api.work[first] = own = "COMPLETE", xmi_of([(ITEMS[first[0]][0], "Other")])
        assert f"kept {len(others)}" in command("finish", "--max-error", 0.5, "--write", "--as-user", "machine")
        assert f"Withdrew {len(others)}" in command("finish", "--max-error", 0.001, "--write", "--as-user", "machine")
    assert {key: work for key, work in api.work.items() if key[1] == "machine"} == {first: own}


@pytest.mark.parametrize("fault", ["broken XMI", "server error"])
def test_an_unreadable_document_is_named_and_keeps_its_labels(small, command, fault):
    small.work |= {(0, "anna"): ("COMPLETE", xmi_of([(MIXED, "Billing")]))}
    small.connect()
    small.work |= {(0, "anna"): ("COMPLETE", "<cut"), (1, "anna"): ("COMPLETE", xmi_of([ITEMS[0]]))}
    if fault == "server error":
        small.before = lambda path: ("", 500) if path.endswith("/0/annotations/anna") else None
    small.connect()
    assert list(small.labels()) == [("anna", 0), ("anna", 1)]
    assert "Document 0 (0.txt) is skipped" in command("status")
