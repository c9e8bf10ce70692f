"""The commands that the README and the docs show."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from vgcli.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE = re.compile(r"vgcli (recipes|datasets|doctor|.*--dry-run|--help)")


def commands_in(page):
    text = "".join(page.read_text("utf-8").split("```")[1::2]).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"^vgcli .*", text, re.M)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_only_commands_options_and_links_that_exist(page):
    commands = typer.main.get_command(app).commands
    for _, name, *arguments in commands_in(page):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {a.partition("=")[0] for a in arguments if a.startswith("--")} <= known
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_the_readmes_offline_commands_run(cli, monkeypatch):
    monkeypatch.setenv("VGCLI_OFFLINE", "1")
    monkeypatch.setattr("vgcli.workflows.doctor.LITTLE_SPACE", 0)
    offline = [words for words in commands_in(PAGES[0]) if OFFLINE.match(" ".join(words))]
    assert len(offline) >= 3
    for _, *arguments in offline:
        assert cli(*arguments).out
