"""Contextual Grounding (Lai et al., 2019): a caption's phrases choose among an image's regions."""
