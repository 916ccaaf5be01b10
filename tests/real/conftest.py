import pytest

from tests.support.process import Process, Recommender, free_port
from tests.support.studio import API_TOKEN, PASSWORD, USER, signed_in


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Recommender(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def studio(require, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("label-studio"), free_port()
    program = require(".venv-label-studio/bin/label-studio")
    environment = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        **{f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA", "CACHE")},
        "LABEL_STUDIO_USERNAME": USER,
        "LABEL_STUDIO_PASSWORD": PASSWORD,
        "LABEL_STUDIO_USER_TOKEN": API_TOKEN,
        "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
        # It may call a backend on loopback, and nothing outside.
        **dict.fromkeys(["ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"], "false"),
        **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
        **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], ""),
        "FEATURE_FLAGS_OFFLINE": "true",
        # Fewer than we ask for.
        "TASK_API_PAGE_SIZE_MAX": "150",
        # Makes it reject a prediction that does not fit the config.
        "fflag_feat_utc_210_prediction_validation_15082025": "true",
    }
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    with Process(command, port, folder / "log", environment) as running:
        yield running


@pytest.fixture(scope="module")
def page(browser, studio):
    with signed_in(browser, studio, height=420) as page:
        yield page
