import shutil

import h5py
import numpy as np
import pytest
from tiny_owl import write_tiny_owl

from vgcli.core.errors import VgError
from vgcli.features.cache import FeatureCache

ORIGIN = {"extractor": "test", "weights": "abc"}


def entry(number):
    return f"key-{number}", {"boxes": np.full((number, 4), 1000.3), "vectors": np.ones((number, 3))}


def test_what_came_before_an_interruption_is_kept():
    def interrupted():
        yield from map(entry, (1, 2))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        FeatureCache(ORIGIN).add(interrupted())
    cache = FeatureCache(ORIGIN)
    assert len(cache) == 2
    assert cache["key-2"]["boxes"].tolist() == [[np.float32(1000.3)] * 4] * 2


def test_other_weights_have_another_cache_and_refuse_a_foreign_shard():
    (ours := FeatureCache(ORIGIN)).add([entry(1)])
    theirs = FeatureCache(ORIGIN | {"weights": "xyz"})
    assert "key-1" not in theirs
    shutil.copytree(ours.folder, theirs.folder)
    with pytest.raises(VgError, match="another extractor"):
        theirs.refresh()


def test_a_newer_or_damaged_shard_says_which_it_is():
    (cache := FeatureCache(ORIGIN)).add([entry(1)])
    (shard,) = cache.folder.glob("*.h5")
    with h5py.File(shard, "r+") as file:
        file.attrs["format"] = 99
    with pytest.raises(VgError, match="format version 99"):
        FeatureCache(ORIGIN)
    shard.write_bytes(shard.read_bytes()[:900])
    with pytest.raises(VgError, match="is damaged"):
        FeatureCache(ORIGIN)


def test_features_skips_what_it_has_and_shares_images_between_data_sets(cli, scenes, scene_files):
    owl = ["--extractor=owl", "--weights", write_tiny_owl("owl"), "--json"]
    assert cli("features", scenes, "--limit=4", *owl).json["computed"] == 4
    rest = cli("features", scenes, *owl).json
    assert rest["computed"] == 11
    assert rest["upper_bound"].keys() == {"train", "val", "test"}
    cli("prepare", scene_files / "shapes.jsonl", "--name=again")
    assert cli("features", "again", *owl).json["computed"] == 0
