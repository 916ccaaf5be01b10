from contextlib import ExitStack, closing, contextmanager

import pytest
from hypothesis import settings

from recommender.config import Settings
from recommender.service.app import create_app
from recommender.service.engine import Engine
from recommender.service.offline import shared_encoders
from recommender.store.database import Database, sqlite_url
from tests.support.mock import serving
from tests.support.process import TOKEN

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--inception-requests", help="a folder of real INCEpTION requests (*.json.gz) to replay as well")


@pytest.fixture(scope="session")
def encoders():
    return shared_encoders()


def new_database(folder):
    database = Database(sqlite_url(folder / "recommender.db"))
    database.migrate()
    return database


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    return new_database(tmp_path_factory.mktemp("store"))


@contextmanager
def running(database, encoders, recommenders):
    """The app with real encoders, served from this process so that a test can reach inside. Tests use new projects."""
    settings = {name: Settings.model_validate(table) for name, table in recommenders.items()}
    with closing(Engine(database, settings, encoders)) as engine, serving(create_app(engine, TOKEN)) as origin:
        yield origin


@pytest.fixture(scope="session")
def origin(database, encoders):
    with running(database, encoders, {"default": {}, "paper": {"preset": "paper"}}) as origin:
        yield origin


@pytest.fixture
def serve(tmp_path, encoders):
    """Starts a server of the test's own with some settings, and returns its URL."""
    with ExitStack() as stack:

        def start(**settings):
            origin = stack.enter_context(running(new_database(tmp_path), encoders, {"default": settings}))
            return f"{origin}/t/{TOKEN}/default"

        yield start


@pytest.fixture(scope="session")
def url(origin):
    return f"{origin}/t/{TOKEN}/default"
