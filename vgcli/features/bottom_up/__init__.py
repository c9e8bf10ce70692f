"""Anderson et al.'s Bottom-Up detector, a Faster R-CNN trained on Visual Genome."""
