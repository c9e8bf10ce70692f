"""A file per command: read options, call one function, print."""
