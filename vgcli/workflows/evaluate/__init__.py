"""`vgcli eval`: `matrix.evaluate` for models by name, and `asking.score_split` for a grounder."""
