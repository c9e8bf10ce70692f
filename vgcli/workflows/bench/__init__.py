"""`vgcli bench`: TransCP's fast path against the plain one, on the same weights and inputs."""
