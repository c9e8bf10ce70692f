"""TransCP (Tang et al., TPAMI 2023). `network.py` is the paper's Figure 2."""
