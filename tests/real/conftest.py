import pytest

from tests.support.process import Recommender
from tests.support.studio import label_studio, signed_in


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Recommender(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def studio(require, tmp_path_factory):
    with label_studio(require, tmp_path_factory.mktemp("label-studio"), validates=True) as running:
        yield running


@pytest.fixture(scope="module")
def page(browser, studio):
    with signed_in(browser, studio, height=420) as page:
        yield page
