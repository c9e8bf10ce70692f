"""A tiny reranker recipe, around a tiny random OWL-ViT."""

import json
from pathlib import Path

from tiny_owl import write_tiny_owl


def write_recipe(folder, tiny_bert=None) -> Path:
    """Two epochs of three steps on "shapes". Unlike the other families, this one needs no BERT."""
    recipe = {
        "extends": "reranker",
        "data": "shapes",
        "model": {"owl": str(write_tiny_owl(Path(folder) / "owl")), "width": 16, "layers": 1},
        "train": {"epochs": 2, "batch_size": 16},
    }
    path = Path(folder) / "tiny-reranker.yaml"
    path.write_text(json.dumps(recipe))
    return path
