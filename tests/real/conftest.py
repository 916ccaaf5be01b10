import os
import shutil
from pathlib import Path

import pytest

from tests.support.process import Recommender


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Recommender(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def require():
    """Finds a program or file. A test that lacks one is skipped, except in CI, where it fails."""

    def find(*candidates):
        for candidate in candidates:
            if found := shutil.which(candidate) or (Path(candidate).is_file() and candidate):
                return str(Path(found).absolute())
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{candidates[0]} is missing; see scripts/test")

    return find
