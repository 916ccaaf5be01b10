import pytest

from tests.support.process import Recommender


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Recommender(tmp_path_factory.mktemp("server")) as running:
        yield running
