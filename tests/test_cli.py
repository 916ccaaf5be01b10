import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from recommender.config import Settings, load_config
from recommender.errors import ConfigError
from recommender.projects.installation import Installation


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("RECOMMENDER_TOKEN", raising=False)


def token_in(folder):
    return Installation(folder, create=True).token


def run(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False)


def test_the_version_is_the_changelogs_latest(tmp_path):
    version = run("-m", "recommender", "--version", cwd=tmp_path).stdout
    assert re.search(r"^## (\d\S*)", Path("CHANGELOG.md").read_text(), re.MULTILINE)[1] == version.strip()


def test_help_imports_no_machine_learning_library(tmp_path):
    result = run("-X", "importtime", "-m", "recommender", "--help", cwd=tmp_path)
    assert "serve" in result.stdout
    assert not {"torch", "numpy", "faiss", "sklearn"} & set(result.stderr.split())


def test_the_token_is_made_once_and_only_its_owner_can_read_it(tmp_path):
    token = token_in(tmp_path)
    assert len(token) == 40
    assert token_in(tmp_path) == token
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600


def test_a_token_that_does_not_fit_in_a_url_is_refused_unseen(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOMMENDER_TOKEN", "sec/ret")
    with pytest.raises(ConfigError, match="RECOMMENDER_TOKEN") as error:
        token_in(tmp_path)
    assert "sec/ret" not in str(error.value)


def test_urls_prints_every_recommender(tmp_path):
    assert "Run `recommender serve` first" in run("-m", "recommender", "urls", cwd=tmp_path).stderr
    token = token_in(tmp_path)
    (tmp_path / "recommender.toml").write_text("\ufeff[recommenders.tickets]\r\nexpert_share = 0\r\n", encoding="utf-8")
    printed = run("-m", "recommender", "urls", "--data-dir", ".", "--port", "8000", cwd=tmp_path).stdout
    assert f"http://127.0.0.1:8000/t/{token}/default/label-studio\n" in printed
    assert f"http://127.0.0.1:8000/t/{token}/tickets/inception/expert\n" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("expert_share = 20", r"recommenders.a.expert_share = 20: .* less than or equal to 1"),
        ('eviction = "oldest"', r"eviction = 'oldest': .*'class-aware', 'class-fifo', 'fifo' or 'noisy'"),
        ("neighbors = 5", r"unknown key 'neighbors'; the keys are .*neighbours"),
        ("preset = paper", r"TOML.*line 2"),
    ],
)
def test_a_bad_setting_is_named_with_its_value_and_the_choices(tmp_path, line, message):
    path = tmp_path / "recommender.toml"
    path.write_text(f"[recommenders.a]\n{line}\n")
    with pytest.raises(ConfigError, match=message):
        load_config(path)


def test_a_projects_preset_brings_its_constants_for_what_is_unset():
    tuned = Settings(neighbours=5).changed({"preset": "paper"})
    assert (tuned.neighbours, tuned.memory_size) == (5, 1000)
