"""A small learned chooser over the candidates of `zero-shot`, which starts from its answer."""
