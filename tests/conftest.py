import threading

import pytest
from hypothesis import settings
from werkzeug.serving import make_server

from recommender.config import Settings
from recommender.encoders.loading import Encoders
from recommender.service.app import create_app
from recommender.service.engine import Engine
from recommender.store.database import Database, sqlite_url
from recommender.store.vectors import VectorFile
from tests.support.process import TOKEN

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--inception-requests", help="a folder of real INCEpTION requests (*.json.gz) to replay as well")


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    return Encoders(VectorFile(tmp_path_factory.mktemp("vectors") / "vectors.db"))


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    database = Database(sqlite_url(tmp_path_factory.mktemp("store") / "recommender.db"))
    database.migrate()
    return database


@pytest.fixture(scope="session")
def origin(database, encoders):
    """The app with real encoders, served from this process so that a test can reach inside. Tests use new projects."""
    recommenders = {"default": Settings(), "paper": Settings.model_validate({"preset": "paper"})}
    engine = Engine(database, recommenders, encoders)
    server = make_server("127.0.0.1", 0, create_app(engine, TOKEN), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    engine.close()


@pytest.fixture(scope="session")
def url(origin):
    return f"{origin}/t/{TOKEN}/default"
