"""Where regions come from: for a data set, as `vgcli features` left it, and for a run."""
