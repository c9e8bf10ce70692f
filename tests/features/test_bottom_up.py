import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from vgcli.core.images import read_image
from vgcli.features.bottom_up.extractor import centred_bgr, choose, input_size, load_detector


def test_the_stand_in_weights_give_the_published_networks_values(shared, scratch):
    command = [sys.executable, shared / "standins/standin.py", "bottom-up", "a.pth"]
    subprocess.run(command, check=True)
    expected = json.loads((shared / "standins/bottom-up.expected.json").read_text())
    network = load_detector(scratch / "a.pth")
    pixels = centred_bgr(read_image(shared / "data" / expected["image"]))
    with torch.no_grad():
        res4 = network.backbone(pixels[None])
        boxes, objectness = network.proposal_generator(res4, pixels.shape[1:])
        vectors, probabilities = network.roi_heads(res4, boxes[:5])
    assert list(res4.shape[1:]) == expected["res4_shape"]
    assert len(boxes) == expected["proposal_count"]
    np.testing.assert_allclose(res4[0, :8, 10, 12], expected["res4_row10_col12"], atol=1e-3)
    for row, proposal in enumerate(expected["top_proposals"]):
        np.testing.assert_allclose(boxes[row], proposal["box_xyxy"], atol=0.02)
        found = {
            "objectness_logit": objectness[row],
            "feature_head": vectors[row, :6],
            "feature_mean": vectors[row].mean(),
            "best_class": probabilities[row].argmax(),
            "best_probability": probabilities[row].max(),
        }
        for name, values in found.items():
            np.testing.assert_allclose(values, proposal[name], atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    ("size", "resized"),
    [
        ((640, 480), (800, 600)),
        ((333, 500), (600, 901)),
        ((2000, 500), (1000, 250)),
        ((1, 5000), (16, 1000)),
    ],
)
def test_the_short_side_becomes_600_unless_the_long_one_would_pass_1000(size, resized):
    assert input_size(size) == resized


APART = torch.tensor([[20.0 * n, 0, 20 * n + 10, 10] for n in range(150)])


@pytest.mark.parametrize(("confident", "kept"), [(0, 10), (37, 37), (150, 100)])
def test_from_10_to_100_of_the_surest_boxes_are_kept(confident, kept):
    falling = torch.linspace(0.19, 0.01, 150) + 0.5 * (torch.arange(150) < confident)
    assert choose(APART, falling[:, None]).tolist() == list(range(kept))


def test_a_copy_of_a_box_counts_only_for_a_class_that_it_wins():
    boxes = torch.cat([APART[:12], APART[:2]])
    probabilities = torch.tensor([[0.9, 0.0]] * 12 + [[0.8, 0.0], [0.8, 0.3]])
    assert sorted(choose(boxes, probabilities).tolist()) == [*range(12), 13]


def test_without_the_weights_the_message_offers_other_ways(cli, scenes, monkeypatch):
    monkeypatch.setenv("VGCLI_OFFLINE", "1")
    error = cli("features", scenes, status=1).err
    assert "--extractor owl" in error
    assert "--import" in error
