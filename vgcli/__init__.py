"""Visual grounding: find the thing in a picture that words refer to."""

__version__ = "0.1.0"
