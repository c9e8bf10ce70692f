import shutil

import pytest


@pytest.fixture
def photo(scene_files, scratch):
    """The file photo.png, 80×60."""
    shutil.copy(scene_files / "val-0.png", "photo.png")
    return "photo.png"


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    """The name of a tiny model that has scores."""
    from tiny_owl import write_tiny_owl

    return f"hf:{write_tiny_owl(tmp_path_factory.mktemp('owl'))}"
