"""Users' values inside messages: short, and unable to steer a terminal."""

import unicodedata
from collections.abc import Iterable

LONGEST_VALUE = 120
# Control characters, line separators, lone surrogates, and those that reorder or hide text.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, and of emoji


def printable(text: str) -> str:
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in _UNPRINTABLE and each not in _JOINERS else each
        for each in text
    )


def shortened(text: str, most: int = LONGEST_VALUE) -> str:
    """Long names often differ only at their ends, so the middle goes."""
    return printable(text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 + most * 2 // 3 - most :]}")


def described(value: object) -> str:
    """Plain values as they are typed. Others by their type, since a table would print all of itself."""
    if isinstance(value, list | tuple):
        return f"[{listed(value)}]"
    if isinstance(value, str | bytes | int | float | None):
        return shortened(repr(value))
    return f"a {type(value).__module__.partition('.')[0]} {type(value).__name__}"


def listed(values: Iterable[object], most: int = 20) -> str:
    given = list(values)
    return ", ".join(map(described, given[:most])) + (" and more" if len(given) > most else "")
