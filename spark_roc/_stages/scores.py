"""A score column as one double per row, whether it holds numbers, text, arrays or ML vectors."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._settings import Settings
from spark_roc._stages.columns import Found, as_number

# Marks of a vector's length. They share a scan's bit mask with the marks of the labels.
_ONE_LONG, _TWO_LONG, _UNFIT = (1 << bit for bit in range(16, 19))


def is_vector(score: Found) -> bool:
    return isinstance(score.type, T.ArrayType) or type(score.type).__name__ == "VectorUDT"


def read_score(score: Found, settings: Settings) -> tuple[Column, Column]:
    """The score (null where invalid) and the mark of its length."""
    if not is_vector(score):
        return as_number(score, "score"), F.lit(0)
    values, element_type = _as_array(score)
    length = F.size(values)
    length_mark = F.when(values.isNull(), 0)
    if settings.score_index is not None:
        index = F.lit(settings.score_index)
        length_mark = length_mark.when(length > index, 0)
    else:
        index = length - 1
        length_mark = length_mark.when(length == 1, _ONE_LONG)
        if settings.positive is None:
            length_mark = length_mark.when(length == 2, _TWO_LONG)
    element = Found(score.name, F.get(values, index), element_type)
    return as_number(element, "score"), length_mark.otherwise(_UNFIT)


def lengths_fit(seen: int) -> bool:
    return not seen & _UNFIT and not (seen & _ONE_LONG and seen & _TWO_LONG)


def _as_array(score: Found) -> tuple[Column, T.DataType]:
    if isinstance(score.type, T.ArrayType):
        return score.column, score.type.elementType
    from pyspark.ml.functions import vector_to_array  # slow to import, and seldom needed

    return F.when(score.column.isNotNull(), vector_to_array(score.column)), T.DoubleType()
