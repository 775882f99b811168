"""A score column as one double per row, whether it holds numbers, text, arrays or ML vectors."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._model.marks import EXACT_DIGITS, EXACT_INTEGERS, ONE_LONG, ROUNDED, TWO_LONG, UNFIT
from spark_roc._model.settings import Settings
from spark_roc._rows.columns import NUMBER, Found, as_number, trimmed

# As Python, NumPy, DuckDB, Spark and PostgreSQL print one.
_VECTOR_TEXT = rf"^[\[{{]\s*{NUMBER}((\s*+,\s*+|\s++){NUMBER})*+\s*[\]}}]$"
# Programs print a double with up to 17 significant digits.
_MORE_DIGITS = r"^[^eE1-9]*[1-9](\.?\d){16}[.0]*[1-9]"


def is_vector(score: Found) -> bool:
    return isinstance(score.type, T.ArrayType) or type(score.type).__name__ == "VectorUDT"


def may_be_vector(score: Found) -> bool:
    return is_vector(score) or isinstance(score.type, T.StringType)


def read_score(score: Found, settings: Settings) -> tuple[Column, Column | None]:
    """The score, null where it is invalid; and its mark, for the types that can have one."""
    if not may_be_vector(score):
        return read_number(score)
    values, element_type = as_array(score)
    length = F.size(values)
    mark = F.when(values.isNull(), 0)
    if settings.score_index is not None:
        index = F.lit(settings.score_index)
        mark = mark.when(length > index, 0)
    else:
        index = length - 1
        mark = mark.when(length == 1, ONE_LONG)
        if settings.positive is None:
            mark = mark.when(length == 2, TWO_LONG)
    picked = F.get(values, index)
    element = Found(score.name, picked if is_vector(score) else F.coalesce(picked, score.column), element_type)
    mark, rounding = mark.otherwise(UNFIT), _rounding_mark(element)
    return as_number(element, "score"), mark if rounding is None else mark + rounding


def read_number(score: Found) -> tuple[Column, Column | None]:
    return as_number(score, "score"), _rounding_mark(score)


def as_array(score: Found) -> tuple[Column, T.DataType]:
    if isinstance(score.type, T.ArrayType):
        return score.column, score.type.elementType
    if isinstance(score.type, T.StringType):
        text = trimmed(score.column)
        is_listed = (score.column.contains("[") | score.column.contains("{")) & text.rlike(_VECTOR_TEXT)
        return F.when(is_listed, F.regexp_extract_all(text, F.lit(NUMBER), 0)), score.type
    from pyspark.ml.functions import vector_to_array  # slow to import, and seldom needed

    return F.when(score.column.isNotNull(), vector_to_array(score.column)), T.DoubleType()


def _rounding_mark(score: Found) -> Column | None:
    kind, value = score.type, score.column
    if isinstance(kind, T.LongType):
        is_rounded = F.abs(value.cast("double")) >= EXACT_INTEGERS
    elif isinstance(kind, T.DecimalType) and kind.precision > EXACT_DIGITS:
        # Rounded up, the largest values would overflow their type.
        is_large = F.abs(value.cast("double")) >= min(EXACT_INTEGERS, 10.0 ** (kind.precision - kind.scale))
        is_rounded = F.when(is_large, True).otherwise(value.cast("double").cast(kind) != value)
    elif isinstance(kind, T.StringType):
        is_rounded = (F.octet_length(value) > EXACT_DIGITS) & value.rlike(rf"{_MORE_DIGITS}|^[^\d.]*\d{{16}}")
    else:
        return None
    return F.when(is_rounded, ROUNDED).otherwise(0)
