"""A tiny Contextual Grounding recipe, on the regions of a tiny random OWL-ViT."""

import json
from pathlib import Path

from tiny_owl import write_tiny_owl


def write_recipe(folder, tiny_bert) -> Path:
    """Two epochs of three steps on "shapes". BERT learns, and dropout and mirrors are on."""
    folder = Path(folder)
    recipe = {
        "extends": "contextual",
        "data": "shapes",
        "model": {
            "extractor": "owl",
            "weights": str(write_tiny_owl(folder / "tiny-owl").absolute()),
            "bert": str(tiny_bert),
            "spatial_width": 16,
            "inner_width": 16,
            "head_width": 16,
        },
        "train": {"epochs": 2, "batch_size": 16, "augment": "mirror", "learning_rate": 1e-2},
    }
    path = folder / "tiny-contextual.yaml"
    path.write_text(json.dumps(recipe))
    return path
