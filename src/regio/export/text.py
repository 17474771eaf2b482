"""Keeping a file name plain text wherever it is shown."""

import unicodedata
from collections.abc import Mapping


def printable(text: str) -> str:
    """Spell out control characters, direction overrides and undecodable bytes, such as ``\\x1b``."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def spreadsheet_text(text: str) -> str:
    """Return a CSV cell that a spreadsheet will not run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def hint_options(hints: Mapping[str, str]) -> str:
    """Return hints, such as one of a result's alternatives, as the command's options."""
    return " ".join(f"--{name} {value}" for name, value in hints.items())
