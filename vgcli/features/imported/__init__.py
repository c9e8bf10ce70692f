"""Region features that others computed and published."""
