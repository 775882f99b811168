"""The record of what was evaluated, as far as a job knows it. It holds no secrets."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from spark_roc._config.secrets import digest_sql, hide_credentials, hide_literals
from spark_roc._config.sql import split_tokens

Origin: TypeAlias = dict[str, Any]  # some of the job's options, and how its input was read, as JSON

GIVEN = ("input", "table", "where", "column", "results", "reference")
_RECORDED = (*GIVEN, "rows_unlabelled", "feed_used", "feed_reason")
DIFFERS = "(differs between the results)"


def record_origin(given: Mapping[str, Any]) -> Origin:
    """From a job's options, or from stored settings, which may hold whole SQL. Reader options hold passwords."""
    found = {name: given[name] for name in _RECORDED if given.get(name) not in (None, "", [], {})}
    for name in found.keys() & {"input", "results"}:
        found[name] = list(map(hide_credentials, found[name]))
    for name in found.keys() & {"reference", "feed_reason"}:
        found[name] = hide_credentials(found[name])
    if found.get("where", DIFFERS) != DIFFERS:
        found["where"] = hide_literals(found["where"])
    if found.get("column", DIFFERS) != DIFFERS:
        found["column"] = _digest_columns(found["column"])
    return found


def _digest_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """Each digest covers the earlier columns that the SQL names."""
    digests: dict[str, str] = {}
    for name, sql in columns.items():
        named = {token.path[0] for token in split_tokens(sql) if token.kind == "n"}
        digests[name] = digest_sql(sql, *(digest for other, digest in digests.items() if other.lower() in named))
    return digests


def combine_origins(origins: Sequence[Origin]) -> Origin:
    """What can be said of the rows of several runs together."""
    found: Origin = {}
    if inputs := list(dict.fromkeys(path for origin in origins for path in origin.get("input", ()))):
        found["input"] = inputs
    for name in ("table", "where", "column"):
        values = [origin.get(name) for origin in origins]
        if any(values):
            found[name] = values[0] if all(value == values[0] for value in values) else DIFFERS
    if origins and all("rows_unlabelled" in origin for origin in origins):
        found["rows_unlabelled"] = sum(origin["rows_unlabelled"] for origin in origins)
    return found
