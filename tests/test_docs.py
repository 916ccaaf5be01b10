"""The manual's examples and links. `test_api.py` runs its Python, and the tests of each command run those."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from recommender.cli import app
from recommender.config import Config, Settings, load_config
from recommender.platforms.label_studio.config import read_config
from tests.support.label_studio import choices

PAGES = {path: path.read_text(encoding="utf-8") for path in [Path("README.md"), *sorted(Path("docs").glob("*.md"))]}
MANUAL = "\n".join(PAGES.values())


def blocks(language):
    found = re.findall(rf"(?<!`:\n\n)```{language}\n(.*?)```", MANUAL, re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("line", re.findall(r"^(?:\.venv/bin/)?recommender (.*)", "".join(blocks("sh")), re.MULTILINE))
def test_a_command_takes_the_arguments_shown(line, monkeypatch):
    for secret in ("LABEL_STUDIO_TOKEN", "INCEPTION_PASSWORD"):
        monkeypatch.setenv(secret, "typed at the prompt")
    command, words = get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert not command.make_context("recommender", words).args


@pytest.mark.parametrize("block", blocks("toml"))
def test_the_settings_shown_are_valid_and_change_something(block, tmp_path):
    (path := tmp_path / "recommender.toml").write_text("[recommenders.default]\n" * block.startswith("base") + block)
    assert load_config(path) != Config()


def test_the_controls_shown_are_taken_for_the_flag_and_the_explanation():
    [block] = [one for one in blocks("xml") if "Send to expert" in one]
    config = read_config(f'<View><Text name="text" value="$text"/>{choices("ab")}{block}</View>')
    assert ([control.name for control in config.controls], config.flag.name) == (["topic"], "review")


def test_every_setting_and_command_is_described():
    names = [*Config.model_fields.keys() - {"recommenders"}, *Settings.model_fields, *get_command(app).commands]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = page.parent / file if file else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
