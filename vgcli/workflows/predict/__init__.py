"""`vgcli predict`: from what was asked, through a model, to results and pictures."""
