from dataclasses import fields

import numpy as np
import pytest
from PIL import Image

import vgcli


def test_the_public_names_stay():
    assert vgcli.__all__ == ["Box", "Model", "Result", "VgError", "load"]
    assert [f.name for f in fields(vgcli.Result)] == ["image", "width", "height", "text", "boxes"]
    assert [f.name for f in fields(vgcli.Box)] == ["xyxy", "score"]


def test_a_path_an_image_and_an_array_give_the_commands_box(cli, tiny_run, photo):
    (said,) = cli("predict", photo, "red circle", "--model", tiny_run, "--json").json["results"]
    model, image = vgcli.load(tiny_run), Image.open(photo)
    for given in (photo, image, np.asarray(image)):
        (result,) = model.ground(given, "red circle")
        assert result.boxes == [vgcli.Box(tuple(said["boxes"][0]["xyxy"]), None)]


def test_several_texts_take_one_pass_over_the_image(tiny_run, photo):
    model, passes = vgcli.load(tiny_run), []
    model._grounder.network.visual.register_forward_pre_hook(lambda _, x: passes.append(len(x[0])))
    results = model.ground(photo, ["red circle", "[a man] and [a dog]"])
    assert [result.text for result in results] == ["red circle", "a man", "a dog"]
    assert passes == [1]


def test_mistakes_raise_the_one_error(tiny_run):
    with pytest.raises(vgcli.VgError, match="Did you mean 'tiny-shapes'"):
        vgcli.load("tiny-shape")
    with pytest.raises(vgcli.VgError, match="is no image"):
        vgcli.load(tiny_run).ground(np.zeros(5), "dog")
