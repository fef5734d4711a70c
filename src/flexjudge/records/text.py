"""Users' and models' text, made safe to show."""

import re

# Terminals obey control codes, direction overrides make text read backwards, and half a character cannot be encoded.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def printable(text: str) -> str:
    """Only tabs and line breaks are left of the control codes."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))
