"""With ANSI mode off, Spark makes null of a value that does not fit a cast, and a condition then drops its row.

A job may not own its session, so it changes no setting. It writes the check into the SQL instead.
"""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.arrow.plans import explained
from spark_roc._model.errors import SparkRocError
from spark_roc._model.sql import Token, replace_tokens, split_tokens
from spark_roc._sources.sql_uses import GIVES_TEXT, find_double_casts, find_number_uses

_TYPES = {"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "date", "timestamp"}
_PARSERS = {"to_date", "to_timestamp", "to_unix_timestamp", "unix_timestamp"}
# In an analyzed plan, where every cast that is left is one that Spark added.
_CAST_OF_COLUMN = r"(?<!try_)cast\({name}#\d+ as (?!string|binary)(\w+(?:\(\d+,\d+\))?)\)"
_CAST_OF_TEXT = re.compile(rf"(?<!try_)cast\(({GIVES_TEXT})\(")


def guard_casts(rows: DataFrame, sql: str) -> str:
    """SQL that fails on such a value, as it does with ANSI mode on."""
    # With ANSI mode on, text gives way to a number.
    if rows.select(F.expr("coalesce('1', 1)")).dtypes[0][1] != "string":
        return sql
    analyzed = explained(rows.select(F.expr(_guard_calls(sql)).alias("spark_roc_checked")), "EXTENDED")
    plan = next(line for line in analyzed.splitlines() if "AS spark_roc_checked#" in line)
    for found in _CAST_OF_TEXT.finditer(plan):
        if not re.match(r" as (string|binary)", plan[_find_end(plan, found.end()) :]):
            raise SparkRocError(
                f"The SQL takes the text that {found[1]}() gives for a number or a date. ANSI mode is off, so Spark "
                "would drop the rows that do not fit: write the cast out, as in double(...), or turn that mode on."
            )
    guarded = {}
    texts: dict[tuple[str, ...], str] = {(name.lower(),): name for name, kind in rows.dtypes if kind == "string"}
    uses = {*find_number_uses(sql)} - find_double_casts(split_tokens(sql))
    for token in (token for token in uses if token.path in texts):
        if cast := re.search(_CAST_OF_COLUMN.format(name=re.escape(texts[token.path])), plan, re.IGNORECASE):
            fits = f"try_cast({token.text} AS {cast[1]}) IS NOT NULL"
            guarded[token] = f"if({fits}, {token.text}, {_fail_unless_null(token.text, cast[1])})"
    return _guard_calls(replace_tokens(sql, guarded))


def _guard_calls(sql: str) -> str:
    """Each cast that is written out, with those inside it."""
    tokens = split_tokens(sql)
    for at, token in enumerate(tokens):
        function = token.text.lower()
        if token.kind != "f" or function not in {"cast", *_TYPES, *_PARSERS} or (at and tokens[at - 1].kind == "A"):
            continue
        inside = [each for each in tokens[at + 2 :] if each.depth <= token.depth + 1]
        closing = next((each for each in inside if each.depth == token.depth), None)
        stop = _find_first(inside, "A" if function == "cast" else ",", closing)
        if closing is None or stop is None or inside[0] == closing:
            continue
        value, rest = _guard_calls(sql[tokens[at + 1].end : stop.start]), sql[stop.start : closing.start]
        kind = rest[2:].strip() if function == "cast" else function
        # Named once, since Spark works out a repeated expression first, even behind an AND that fails.
        own = value if len(split_tokens(value)) == 1 else "_value"
        call = f"{function}({own}{rest})" if function in _PARSERS else f"try_cast({own} AS {kind})"
        guarded = f"coalesce({call}, {_fail_unless_null(own, kind)})"
        guarded = guarded if own == value else f"transform(array({value}), {own} -> {guarded})[0]"
        return sql[: token.start] + guarded + _guard_calls(sql[closing.end :])
    return sql


def _find_first(tokens: list[Token], kind: str, closing: Token | None) -> Token | None:
    return next((token for token in tokens if token == closing or (token.kind == kind and token.text != "::")), None)


def _fail_unless_null(value: str, kind: str) -> str:
    target = re.sub(r"\W.*", "", kind, flags=re.DOTALL).removeprefix("to_").upper()
    message = f"concat('[CAST_INVALID_INPUT] The value \\'', string({value}), '\\' cannot be cast to {target}')"
    return f"if(({value}) IS NULL, NULL, raise_error({message}))"


def _find_end(plan: str, start: int) -> int:
    """Of the call whose arguments start there."""
    depth = 1
    for at in range(start, len(plan)):
        depth += (plan[at] == "(") - (plan[at] == ")")
        if not depth:
            return at + 1
    return len(plan)
