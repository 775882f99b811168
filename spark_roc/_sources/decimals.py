"""Decimal commas and thousands separators in delimited files."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._rows.columns import quoted, trimmed

_OTHER = {".": ",", ",": "."}
_SAMPLE_ROWS = 1000


def decimal_mark(rows: DataFrame, columns: list[str], separator: str, trusts_start: bool) -> str:
    """The mark that the values prove.

    The first rows mostly do. They can be trusted if a later value that disagrees, being invalid, stops the run.
    """
    values = rows.select(F.explode(F.array(*(_bare(quoted(name)) for name in columns))).alias("text"))
    text = F.col("text")
    either_way = text.rlike(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}(\h?%)?$")
    # A point is the usual decimal mark, except in the lands that separate fields with semicolons.
    is_doubtful = either_way if separator == ";" else either_way & text.contains(",")
    proofs = [text.rlike(_number(mark)) & ~text.rlike(_number(_OTHER[mark])) for mark in _OTHER]
    examples = [F.min(F.when(condition, text)) for condition in (*proofs, is_doubtful)]
    start = [values.limit(_SAMPLE_ROWS * len(columns))] if trusts_start else []
    for evidence in (*start, values.where(text.rlike("[.,]"))):
        point, comma, doubtful = evidence.agg(*examples).collect()[0]
        if point and comma:
            raise _ambiguous(f"The numbers {point!r} and {comma!r} have different decimal marks")
        if point or comma:
            return "." if point else ","
    if doubtful:
        raise _ambiguous(f"The number {doubtful!r} may have a decimal mark or a thousands separator")
    return "."


def with_decimal_point(text: Column, mark: str) -> Column:
    """A number that is written with `mark`, as Spark reads numbers."""
    bare = _bare(text)
    if mark == ".":
        return F.when(text.contains(",") & bare.rlike(_number(mark)), F.translate(bare, ",", "")).otherwise(bare)
    number = F.when(bare.rlike(_number(mark)), F.translate(bare, ",.", "."))
    return number.when(text.rlike("[.,]"), F.concat(text, F.lit(" among decimal commas"))).otherwise(text)


def is_number(text: Column) -> Column:
    return _bare(text).rlike("|".join(map(_number, _OTHER)))


def _bare(text: Column) -> Column:
    """Without the spaces or apostrophes that some lands put between thousands, outside a list."""
    return F.regexp_replace(trimmed(text), "(?<=\\d)[ \u00a0\u202f'](?=\\d{3}(?!\\d|.*[\\]}]))", "")


def _number(mark: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{_OTHER[mark]}]\d{{3}})+)"
    return rf"^[+-]?(?=[{mark}]?\d){whole}([{mark}]\d*)?([eE][+-]?\d+|\h?%)?$"


def _ambiguous(cause: str) -> SparkRocError:
    return SparkRocError(f"{cause}. Say which is the decimal mark with --option decimal=. or --option decimal=,")
