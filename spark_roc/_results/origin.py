"""The record of what was evaluated, as far as a job knows it. It holds no credentials."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Origin: TypeAlias = dict[str, Any]  # some of FACTS, as JSON

FACTS = ("input", "table", "where", "column", "results", "reference", "rows_unlabelled")
DIFFERS = "(differs between the results)"
# In Azure's schemes, what precedes the @ is a container. A secret may hold slashes, but does not look like a port.
_USER = re.compile(r"^(?!abfs|wasb)(\w+://)(?:[^/@:]*:(?!\d*/)[^@]*|[^/@]*)@", re.IGNORECASE)
_QUERY = re.compile(r"^(\w+://.*?)\?[\w-]+=.*")
_TAKES_A_KEY = re.compile(r"(aes_(en|de)crypt|hmac)\s*\(", re.IGNORECASE)
_LITERAL = re.compile(r"""(['"])(?:\\.|(?!\1).)*\1""", re.DOTALL)


def without_credentials(path: str) -> str:
    return _QUERY.sub(r"\1", _USER.sub(r"\1", path))


def of_job(given: Mapping[str, Any]) -> Origin:
    """The reader's options are left out, since that is where passwords go."""
    found = {
        "input": [without_credentials(path) for path in given.get("input", ())],
        "table": given.get("table"),
        "where": _without_keys(given.get("where", "")),
        "column": {name: _without_keys(sql) for name, sql in given.get("column", {}).items()},
    }
    return {fact: value for fact, value in found.items() if value}


def combined(origins: Sequence[Origin]) -> Origin:
    """What can be said of the rows of several runs together."""
    found: Origin = {}
    if inputs := list(dict.fromkeys(path for origin in origins for path in origin.get("input", ()))):
        found["input"] = inputs
    for fact in ("table", "where", "column"):
        values = [origin.get(fact) for origin in origins]
        if any(values):
            found[fact] = values[0] if all(value == values[0] for value in values) else DIFFERS
    if origins and all("rows_unlabelled" in origin for origin in origins):
        found["rows_unlabelled"] = sum(origin["rows_unlabelled"] for origin in origins)
    return found


def _without_keys(sql: str) -> str:
    return _LITERAL.sub("'…'", sql) if _TAKES_A_KEY.search(sql) else sql
