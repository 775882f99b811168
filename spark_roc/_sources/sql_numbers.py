"""Showing the user's SQL a text file's numbers as numbers. As texts, 9 would be greater than 10."""

from collections.abc import Container, Iterator
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.sql import Token, replace_tokens, split_tokens
from spark_roc._rows.columns import quoted, text_as_number, trimmed
from spark_roc._rows.labels import MISSING_WORDS, as_word
from spark_roc._sources import decimals
from spark_roc._sources.sql_uses import find_double_casts, find_number_uses
from spark_roc._sources.wanted import Wanted

NUMBER_PREFIX = "_spark_roc_number_"
_SAMPLE_ROWS = 1000
_CODE = r"^0\d+$|^[+-]?\d{20,}$"  # 007, or an id that no integer type holds
_WHOLE = r"^[+-]?\d+(\.0*)?$"


def name_number_sources(rows: DataFrame, wanted: Wanted) -> dict[str, str]:
    """The text columns that the SQL may take as numbers, each with the name of a column for those."""
    used = {token.path for sql, added in _list_sql(wanted) for token in _find_uses(sql, added)}
    texts = (name for name, kind in rows.dtypes if kind == "string" and (name.lower(),) in used)
    return {name: NUMBER_PREFIX + name.lower() for name in texts}


def add_numbers(rows: DataFrame, wanted: Wanted, is_sound: Column, partitions: list[str]) -> tuple[DataFrame, Wanted]:
    """With a column of numbers beside each text column that holds them, and SQL that names those in its place.

    Such a column may be there already, as text with a decimal point.
    """
    tokens = [token for sql, _ in _list_sql(wanted) for token in find_double_casts(split_tokens(sql))]
    numbers: dict[tuple[str, ...], str] = {}
    for name, own in name_number_sources(rows, wanted).items():
        if kind := _infer_type(rows.where(is_sound), name):
            kind = "double" if any(token.path == (name.lower(),) for token in tokens) else kind
            number = _read_number(name, quoted(own if own in rows.columns else name), kind)
            # A folder's value is sound on every line, and left bare it lets Spark skip folders.
            rows = rows.withColumn(own, number if name in partitions else F.when(is_sound, number))
            numbers[name.lower(),] = own

    def rewrite(sql: str, added: Container[str]) -> str:
        uses = (token for token in _find_uses(sql, added) if token.path in numbers)
        return replace_tokens(sql, {token: f"`{numbers[token.path].replace('`', '``')}`" for token in uses})

    *columns, where = (rewrite(*each) for each in _list_sql(wanted))
    return rows, replace(wanted, columns=dict(zip(wanted.columns, columns, strict=True)), where=where or wanted.where)


def _list_sql(wanted: Wanted) -> Iterator[tuple[str, list[str]]]:
    """Each `--column` and then `--where`, with the names that no longer mean the input's columns by then."""
    added = list(map(str.lower, wanted.columns))
    for at, sql in enumerate([*wanted.columns.values(), wanted.where or ""]):
        yield sql, added[:at]


def _find_uses(sql: str, added: Container[str]) -> list[Token]:
    return [token for token in find_number_uses(sql) if token.path[0] not in added]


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
    return F.coalesce(number, F.when(~_is_missing(text), fault.cast(kind)))


def _is_missing(text: Column) -> Column:
    return text.isNull() | as_word(text).isin("", *MISSING_WORDS)
