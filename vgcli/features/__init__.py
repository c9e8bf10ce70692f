"""Frozen encoders, importers of published features, and their cache."""
