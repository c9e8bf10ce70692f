"""The steps of "Adding a model family", with the very code that the docs show."""

import re
from pathlib import Path

from vgcli.models.registry import FAMILIES
from vgcli.runs.run import Run

PAGE = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")


def test_the_docs_family_trains_evaluates_and_predicts(cli, scenes, scene_files, monkeypatch):
    blocks = dict(re.findall(r"```(python|yaml)\n(.*?)```", PAGE, re.DOTALL))
    Path("blind.py").write_text(blocks["python"])
    Path("blind.yaml").write_text(blocks["yaml"])
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(FAMILIES, "blind", "blind:BlindTask")

    cli("train", "blind.yaml", "--data", scenes)
    losses = [row["loss"] for row in Run.find("blind-shapes").metrics() if "loss" in row]
    assert sum(losses[-3:]) < sum(losses[:3])
    cells = cli("eval", "--model=blind-shapes", "--json").json["cells"]
    assert [(cell["split"], cell["n"]) for cell in cells] == [("val", 15), ("test", 15)]
    assert "red: (" in cli("predict", scene_files / "val-0.png", "red", "--model=blind-shapes").out
