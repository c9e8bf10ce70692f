"""Real processes over gloo. The 45 examples make steps of 22, 22 and 1."""

import json

import pytest
import torch
from families import final_state, settings, vgcli

from vgcli.training.learner import Learner

# Adam turns a gradient of rounding errors into a full step, so rates bound the differences.
STEADY = settings(
    "train.batch_size=22",
    "train.augment=none",
    "train.freeze_backbone_epochs=1",
    "train.learning_rate=1e-4",
    "train.pretrained_learning_rate=1e-4",
)
ON_CPU = ["--device=cpu", "--precision=fp32"]


def assert_same_training(first, second):
    states = final_state(first), final_state(second)
    assert states[0]["head.prototypes.bank.counts"].any()
    torch.testing.assert_close(*states, atol=5e-4, rtol=2e-3)
    rows = [list(map(json.loads, (run / "metrics.jsonl").open())) for run in (first, second)]
    assert rows[0] == [pytest.approx(row, rel=1e-4) for row in rows[1]]


@pytest.fixture
def train(tiny_recipe, scenes):
    return ["train", tiny_recipe, *STEADY, *ON_CPU]


def test_two_processes_and_two_halves_train_as_one_process_does(cli, train, scratch):
    cli(*train, "--out=one")
    halves = cli(*train, "--out=halves", "--set=train.device_batch_size=11")
    two = vgcli(*train, "--out=two", "--gpus=2", "--json")
    assert "1 process × 2 passes × up to 11" in halves.err
    assert "2 processes × 1 pass × up to 11" in two.stderr
    assert json.loads(two.stdout)["steps"] == 6
    assert_same_training(scratch / "one", scratch / "halves")
    assert_same_training(scratch / "one", scratch / "two")


def test_a_run_resumes_on_another_number_of_processes(cli, train, scratch, monkeypatch):
    cli(*train, "--out=one")
    step = Learner.step

    def interrupted(learner, number, batches):
        if number == 2:
            raise KeyboardInterrupt
        return step(learner, number, batches)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "step", interrupted)
        cli(*train, "--out=moved", "--set=train.save_every_seconds=0", status=130)
    assert "Resuming at step 2" in vgcli(*train, "--out=moved", "--gpus=2", "--resume").stderr
    assert_same_training(scratch / "one", scratch / "moved")


def test_two_processes_evaluate_each_sample_once(cli, tiny_run):
    evaluate = ["eval", "--model", tiny_run, "--data=shapes:val", "--json", *ON_CPU]
    (two,) = json.loads(vgcli(*evaluate, "--gpus=2").stdout)["cells"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VGCLI_HOME", str(tiny_run / "other-home"))
        evaluate[3] = f"--data={tiny_run.parents[1]}/home/datasets/shapes.h5:val"
        (one,) = cli(*evaluate).json["cells"]
    assert two["n"] == one["n"] == 15
    assert two["mean_iou"] == pytest.approx(one["mean_iou"], abs=1e-3)
