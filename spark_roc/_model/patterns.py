"""Spark reads a path as a pattern, but writes to it as it stands."""

import re
from urllib.parse import unquote


def literal(path: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def as_in_metadata(uri: str) -> str:
    """A listed file as `_metadata.file_path` spells it."""
    return uri.replace(":///", ":/", 1)


def from_uri(file: str) -> str:
    """A listed file as a path to read."""
    return literal(unquote(file))
