import os
import shutil
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from recommender.cli import app
from recommender.config import Config
from recommender.projects.housekeeping import Housekeeping
from recommender.projects.installation import Installation, open_database
from recommender.projects.offline import shared_encoders
from recommender.store.database import sqlite_url
from recommender.store.log import Log
from recommender.web.app import create_app
from tests.support.connected import Connected
from tests.support.label_studio import choices, config_of
from tests.support.mock import serving
from tests.support.postgres import Postgres
from tests.support.process import TOKEN
from tests.support.studio_api import StudioApi
from tests.support.tickets import LABELS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--record-inception", action="store_true", help="keep what INCEPTION_JAR sends, for replays")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each of the test processes would start a Label Studio of its own, and a file's tests share their fixtures."""
    for item in items:
        shares_studio = "studio" in item.fixturenames and item.path.name != "test_gallery.py"
        item.add_marker(pytest.mark.xdist_group("studio" if shares_studio else str(item.path)))


@pytest.fixture(scope="session")
def encoders():
    return shared_encoders()


@pytest.fixture(scope="session")
def postgres(require, tmp_path_factory):
    with Postgres(require) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    sqlite = sqlite_url(tmp_path_factory.mktemp("store") / "recommender.db")
    url = sqlite if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    with closing(open_database(url)) as database:
        yield database


@contextmanager
def running(folder, encoders, *, is_serving=False, **config):
    """The app with real encoders, served from this process so that a test can reach inside. Tests use new projects."""
    with closing(
        Installation(folder, Config.model_validate(config), create=True, is_serving=is_serving)
    ) as installation:
        installation.token, installation.models = TOKEN, encoders.models
        served = create_app(installation)
        with closing(Housekeeping(installation)), serving(served) as installation.origin:
            installation.url = f"{installation.origin}/t/{TOKEN}/default"
            yield installation


@pytest.fixture(scope="session")
def installation(tmp_path_factory, encoders):
    with running(
        tmp_path_factory.mktemp("data"), encoders, recommenders={"paper": {"preset": "paper"}}
    ) as installation:
        yield installation


@pytest.fixture(scope="session")
def origin(installation):
    return installation.origin


@pytest.fixture(scope="session")
def url(installation):
    return installation.url


@pytest.fixture
def install(tmp_path, encoders):
    """Starts a server of the test's own, with some keys of recommender.toml."""
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(running(tmp_path / "data", encoders, **config))


@pytest.fixture
def serve(install):
    """The same with some settings of its recommender. Returns its URL."""
    return lambda **settings: install(recommenders={"default": settings}).url


@pytest.fixture(scope="session")
def require():
    """Finds a program or file. A test that lacks one is skipped, except in CI, where it fails."""

    def find(*candidates):
        for candidate in candidates:
            if found := shutil.which(candidate) or (Path(candidate).is_file() and candidate):
                return str(Path(found).absolute())
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{candidates[0]} is missing; see scripts/test")

    return find


@pytest.fixture(scope="session")
def browser(require):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def command(tmp_path, monkeypatch, encoders):
    """Runs `recommender` in this process, on the data folder that `install` uses. Returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECOMMENDER_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("RECOMMENDER_TOKEN", TOKEN)
    monkeypatch.setattr(Installation, "models", encoders.models)

    def run(*arguments, status=0, typed=None):
        result = CliRunner().invoke(app, [*map(str, arguments)], typed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def new(install, command, monkeypatch):
    """An empty project on the stand-in for Label Studio's API, which the server may call."""
    opened = Log.open
    # The uid seeds the audit's draw.
    monkeypatch.setattr(Log, "open", lambda *arguments: opened(*arguments).set(uid="seeded"))
    with serving((studio := StudioApi(config_of(choices(LABELS)))).app) as origin:
        yield Connected(studio, origin, command, install(origins=[origin]))


@pytest.fixture
def project(new):
    """The same, connected, with 200 tasks of which about 50 are in the audit."""
    new.add(200).answer(list(new.truth)[:24])
    new.connect("--audit-share", 0.3, "--budget", 10)
    return new
