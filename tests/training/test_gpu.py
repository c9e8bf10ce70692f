"""Where there is a GPU, every family trains on it, and its answers are the CPU's."""

import numpy as np
import pytest
import torch
from families import FAMILIES, recipe_of, vgcli

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_trains_on_a_gpu_and_answers_as_on_the_cpu(
    cli, family, precision, scenes, scene_files, scratch, tiny_recipe, tiny_bert
):
    recipe = recipe_of(family, scratch, tiny_recipe, tiny_bert)
    cli("train", recipe, "--out=run", "--device=cuda", f"--precision={precision}")
    ask = ["predict", scene_files / "val-0.png", "red circle", "--model=run", "--precision=fp32"]
    boxes = [
        cli(*ask, f"--device={device}", "--json").json["results"][0]["boxes"][0]["xyxy"]
        for device in ("cuda", "cpu")
    ]
    np.testing.assert_allclose(*boxes, atol=0.5)


def test_a_compiled_network_trains_as_the_eager_one(cli, scenes, tiny_recipe):
    train = ["train", tiny_recipe, "--precision=fp32", "--set=train.max_steps=2", "--json"]
    eager = cli(*train, "--out=eager").json["last_loss"]
    compiled = cli(*train, "--out=compiled", "--set=train.compile=true").json["last_loss"]
    assert compiled == pytest.approx(eager, rel=0.02)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
def test_two_gpus_share_a_step(scenes, tiny_recipe):
    assert "2 processes × 1 pass" in vgcli("train", tiny_recipe, "--gpus=2").stderr
