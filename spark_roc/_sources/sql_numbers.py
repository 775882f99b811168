"""Showing the user's SQL a text file's numbers as numbers. As texts, 9 would be greater than 10."""

from collections.abc import Iterator
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.sql import Token, replace_tokens, split_tokens
from spark_roc._rows.columns import quote_name, quoted, text_as_number, trimmed
from spark_roc._rows.labels import MISSING_WORDS, as_word
from spark_roc._sources import decimals
from spark_roc._sources.sql_uses import Use, find_uses
from spark_roc._sources.wanted import Wanted

_NUMBER_PREFIX, _DECIMAL_PREFIX = "_spark_roc_number_", "_spark_roc_decimal_"
_SAMPLE_ROWS = 1000
_CODE = r"^0\d+$|^[+-]?\d{20,}$"  # 007, or an id that no integer type holds
_WHOLE = r"^[+-]?\d+(\.0*)?$"


def name_decimal_columns(rows: DataFrame, wanted: Wanted) -> dict[str, str]:
    """The text columns that the SQL may take as numbers, each with a name for its text with a decimal point."""
    used = {source for _, uses in _list_uses(wanted) for source, _ in uses.values()}
    return {
        name: _DECIMAL_PREFIX + name.lower() for name, kind in rows.dtypes if kind == "string" and name.lower() in used
    }


def add_numbers(rows: DataFrame, wanted: Wanted, is_sound: Column, partitions: list[str]) -> tuple[DataFrame, Wanted]:
    """With a column of numbers beside each text column that holds them, and SQL that names those in its place."""
    every_use = {use for _, uses in _list_uses(wanted) for use in uses.values()}
    columns: dict[tuple[str, Use], str] = {}
    for name, decimal in name_decimal_columns(rows, wanted).items():
        uses = {use for source, use in every_use if source == name.lower()}
        if decimal in rows.columns:
            columns[name.lower(), Use.CAST] = decimal
        if uses != {Use.CAST} and (kind := _infer_type(rows.where(is_sound), name)):
            text = quoted(decimal if decimal in rows.columns else name)
            number = _read_number(name, text, "double" if Use.DOUBLE in uses else kind)
            # A folder's value is sound on every line, and left bare it lets Spark skip folders.
            rows = rows.withColumn(
                own := _NUMBER_PREFIX + name.lower(), number if name in partitions else F.when(is_sound, number)
            )
            columns |= {(name.lower(), use): own for use in (Use.NUMBER, Use.DOUBLE)}

    *added, where = (
        replace_tokens(sql, {token: quote_name(columns[use]) for token, use in uses.items() if use in columns})
        for sql, uses in _list_uses(wanted)
    )
    return rows, replace(wanted, columns=dict(zip(wanted.columns, added, strict=True)), where=where or wanted.where)


def hide_prefixes(message: str) -> str:
    return message.replace(_NUMBER_PREFIX, "").replace(_DECIMAL_PREFIX, "")


def _list_uses(wanted: Wanted) -> Iterator[tuple[str, dict[Token, tuple[str, Use]]]]:
    """Each `--column` and then `--where`, with the input's column that each name means, and how it is taken."""
    keys = set(map(str.lower, wanted.settings.group_columns))
    sources: dict[str, str | None] = {}  # of the added columns: the input's that one only renames

    def find_source(token: Token) -> str | None:
        return sources.get(token.path[0], token.path[0]) if token.kind == "n" and len(token.path) == 1 else None

    for name, sql in [*wanted.columns.items(), ("", wanted.where or "")]:
        uses = find_uses(sql, is_key=name.lower() in keys).items()
        yield sql, {token: (source, use) for token, use in uses if (source := find_source(token))}
        tokens = split_tokens(sql)
        sources[name.lower()] = find_source(tokens[0]) if len(tokens) == 1 else None


def _infer_type(rows: DataFrame, name: str) -> str | None:
    """From the first values. None for text. A few words among numbers do not make it text, but an error."""
    text = trimmed(quoted(name))
    first = rows.where(~_is_missing(text)).select(text.alias("text")).limit(_SAMPLE_ROWS)
    text = F.col("text")
    is_number = decimals.is_number(text) | text_as_number(text).isNotNull()
    counts = (F.count(text), *map(F.count_if, (is_number, text.rlike(r"^[+-]?\d+$"), text.rlike(_CODE))))
    values, numbers, integers, codes = first.agg(*counts).collect()[0]
    if codes or 2 * numbers < values:
        return None
    return "bigint" if integers == numbers > 0 else "double"


def _read_number(name: str, text: Column, kind: str) -> Column:
    number = text_as_number(text)
    if kind == "bigint":
        digits = F.regexp_extract(trimmed(text), r"^[+-]?\d+", 0)
        number = F.when(trimmed(text).rlike(_WHOLE) & (F.abs(number) < 2.0**63), digits.cast("bigint"))
    expected = "a whole number" if kind == "bigint" else "a number"
    cause = f"' of the column {name!r} is not {expected}, as its first values are"
    cause += f" (double({name}) takes fractions)" * (kind == "bigint")
    fault = F.raise_error(F.concat(F.lit("[CAST_INVALID_INPUT] The value '"), quoted(name), F.lit(cause)))
    return F.coalesce(F.when(~trimmed(quoted(name)).rlike(_CODE), number), F.when(~_is_missing(text), fault.cast(kind)))


def _is_missing(text: Column) -> Column:
    return text.isNull() | as_word(text).isin("", *MISSING_WORDS)
