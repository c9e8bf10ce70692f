"""Protocols, metrics, slices and overlap. It scores predictions and opens no model."""
