"""Jobs that join the parts."""
