"""What arrives in place of the file that someone meant to download."""

import re

WEB_PAGE = "a web page"


def impostor(start: bytes) -> str | None:
    """What a file is, by its first bytes, where that is no kind of data."""
    if not start:
        return "empty"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer (run `git lfs pull` to get the file)"
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|script)", start, re.I):
        return WEB_PAGE
    return None
