import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import requests
from flask import Flask
from werkzeug.exceptions import ServiceUnavailable

from recommender.domain import limits
from recommender.errors import ConfigError
from recommender.store.directory import logs_where
from recommender.web.admission import Admission
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.mock import serving
from tests.support.tickets import LABELS, UNSEEN

CONFIG, TEXT = config_of(choices(LABELS)), UNSEEN[0][0]


class Team:
    def __init__(self, installation, command, name):
        self.token, admin = re.findall(r"token: (\w+)", command("workspace", "create", name))
        self.url, self.dashboard = f"{installation.origin}/t/{self.token}/default", f"{installation.origin}/dashboard"
        self.project, self.browser = LabelStudio(self.url, CONFIG, 1), requests.Session()
        self.form = re.search(
            r'name="csrf_token" value="([^"]+)"', self.browser.post(f"{self.dashboard}/sign-in", {"token": admin}).text
        )[1]


def test_two_workspaces_with_one_project_id_share_nothing(install, command):
    installation = install(recommenders={"other": {}})
    red, blue = Team(installation, command, "red"), Team(installation, command, "blue")
    red.project.teach([(TEXT, "Account")])
    assert (red.project.predict(TEXT).label, blue.project.predict(TEXT).label) == ("Account", "Billing")
    [theirs] = logs_where(installation.database, workspace="red")
    assert theirs.uid not in requests.get(f"{blue.project.url}/versions").text + blue.browser.get(blue.dashboard).text
    assert blue.browser.get(f"{blue.dashboard}/projects/{theirs.uid}").status_code == 404
    refusal = requests.get(f"{installation.origin}/t/{red.token}/other/inception/health")
    assert (refusal.status_code, "other" in refusal.text) == (404, False)
    shown = LabelStudio(re.search(r"<code>(\S+)/label-studio", red.browser.get(red.dashboard).text)[1], CONFIG, 1)
    assert shown.predict({"id": 100, "data": {"text": TEXT}}).label == "Account"
    command("workspace", "rotate", "red")
    assert {requests.get(f"{one.url}/health").status_code for one in (red.project, shown)} == {403}


def test_deleting_leaves_no_text_or_vector_and_an_export_brings_it_back(install, command, tmp_path):
    installation = install()
    LabelStudio(installation.url, CONFIG).submit("Another team's", "Billing")
    red = Team(installation, command, "red")
    red.project.teach([(TEXT, "Account")])
    assert "Wrote 1 label" in command("workspace", "export", "red", "red.db")
    assert list((tmp_path / "data").glob("vectors-*"))
    command("workspace", "delete", "red", "--yes")
    assert not list((tmp_path / "data").glob("vectors-*"))
    assert not any(TEXT.encode() in path.read_bytes() for path in (tmp_path / "data").glob("*.db*"))
    command("restore", "red.db", "--data-dir", "new")
    assert "1 label;" in command("status", "--workspace", "red", "--data-dir", "new")
    assert "No project" in command("status", "--data-dir", "new")


def test_a_team_can_make_the_server_call_only_an_allowed_origin(install, command):
    calls, platform = [], Flask("platform")
    platform.before_request(lambda: (calls.append(1), ("", 401))[1])
    with serving(platform) as allowed, serving(platform) as other:
        red = Team(install(origins=[allowed]), command, "red")
        form = {"csrf_token": red.form, "project": 1, "secret": "x", "recommender": "default"}
        page = f"{red.dashboard}/connect/label-studio"
        assert "may not call that address" in red.browser.post(page, form | {"url": other}).text
        assert not calls
        assert "refuses the token" in red.browser.post(page, form | {"url": allowed}).text


@pytest.mark.parametrize(
    ("limit", "most", "status"),
    [("REQUESTS_PER_MINUTE", 2, 429), ("PREDICTIONS_AT_ONCE", 0, 429), ("PROJECTS", 1, 413)],
)
def test_a_limit_is_named_and_costs_no_label(install, monkeypatch, limit, most, status):
    project = LabelStudio(url := install().url, CONFIG)
    project.setup()
    monkeypatch.setattr(limits, limit, most)
    other = LabelStudio(url, CONFIG)
    project.setup()
    refusal = requests.post(f"{other.url}/predict", json=other.predict_body([TEXT]))
    assert (refusal.status_code, "limit of" in refusal.text) == (status, True)
    project.submit(TEXT, "Account")


def test_requests_at_the_same_moment_are_all_admitted_and_counted(install, monkeypatch):
    monkeypatch.setattr(limits, "LABEL_REQUESTS_PER_MINUTE", 20_000)
    count = partial(Admission(install()).count, has_labels=True)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(count, ["default"] * 20_000))
    with pytest.raises(ServiceUnavailable):
        count("default")


def test_metrics_need_their_token_and_show_no_other(install, monkeypatch):
    installation = install()
    LabelStudio(installation.url, CONFIG).setup()
    monkeypatch.setenv("RECOMMENDER_METRICS_TOKEN", "scraper")
    assert requests.get(f"{installation.origin}/metrics").status_code == 403
    text = requests.get(f"{installation.origin}/metrics", headers={"Authorization": "Bearer scraper"}).text
    assert 'recommender_request_seconds_count{route="/t/<token>/<name>/label-studio/setup",status="200"} 1' in text
    assert installation.token not in text


def test_a_backup_moves_to_postgresql_and_back(install, command, postgres, monkeypatch):
    LabelStudio(install().url, CONFIG).teach([(TEXT, "Account")])
    monkeypatch.setenv("RECOMMENDER_DATABASE_URL", postgres.new_database())
    assert "Restored 1 label" in command("move")
    with pytest.raises(ConfigError, match="holds projects already"):
        command("move")
    moved = install()
    LabelStudio(moved.url, CONFIG).submit(TEXT, "Billing")
    assert "Wrote 2 labels" in command("backup", "copy.db")
    with pytest.raises(ConfigError, match="exists already"):
        command("backup", "copy.db")


def test_a_full_disk_is_named_and_loses_nothing(install):
    from sqlalchemy import event

    installation = install()
    project, pool = LabelStudio(installation.url, CONFIG).teach([(TEXT, "Account")]), installation.database._engine

    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count=1")

    event.listen(pool, "checkout", fill)
    task = project.task("Long. " * 20_000)
    body = project.event_body("ANNOTATION_CREATED", annotation=project.annotation(task, "Billing"), task=task)
    refusal = requests.post(f"{project.url}/webhook", json=body)
    assert (refusal.status_code, "disk is full" in refusal.text) == (503, True)
    event.remove(pool, "checkout", fill)
    pool.dispose()
    project.submit("Short", "Billing")
    assert project.predict(TEXT).label == "Account"
