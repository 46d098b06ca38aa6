import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_cell(text: str) -> str:
    """A spreadsheet must not run it as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def printable(text: str) -> str:
    """Text from a trace or a cluster must not steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
