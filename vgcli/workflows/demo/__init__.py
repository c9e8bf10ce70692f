"""`vgcli demo`: the whole road on generated scenes, with nothing downloaded."""
