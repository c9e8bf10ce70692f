import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture
def shared():
    """The folder of real samples, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the real samples in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in an empty folder, with an empty VGCLI_HOME."""
    monkeypatch.setenv("VGCLI_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    log = logging.getLogger("vgcli")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `vgcli` in this process, and check its exit status."""
    from vgcli.cli.main import main

    def run(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["vgcli", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        outcome = Outcome(exit_info.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run
