"""Keeping a computed table, so that using it does not read the input again.

`cache` and `checkpoint` are missing on serverless compute, so a table is collected if it is small, else written to
scratch, else left lazy.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._errors import INPUT_CHANGED, SparkRocError

MOST_CELLS = 3_000_000  # about 40 MB as JSON

# Rows travel as Spark's own JSON. Python objects would merge the two hours at the end of summer time, and
# createDataFrame needs Python on the executors.
LOSSLESS_JSON = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "mode": "FAILFAST",
}


class Scratch(Protocol):
    def keep(self, table: DataFrame) -> DataFrame:
        """Write the table, and return it as read back."""


class Holder:
    def __init__(self, scratch: Scratch | None) -> None:
        self._scratch = scratch
        self._collected: list[DataFrame] = []

    def hold(self, table: DataFrame, most_rows: int | None = None, nested_cells: int = 0) -> DataFrame:
        """`most_rows` bounds the table's length, where that is known; `nested_cells` bounds its arrays' sum."""
        cap = (MOST_CELLS - nested_cells) // len(table.columns)
        fits = most_rows is not None and most_rows <= cap
        with naming_changed_input():
            if not fits and self._scratch is not None:
                return self._scratch.keep(table)
            if fits or most_rows is None:
                # A limit makes Spark run the last stage a few tasks at a time, so it is used only where needed.
                rows = _as_json(table if fits else table.limit(cap + 1))
                if fits or len(rows) <= cap:
                    table = _from_json(table, rows)
                    self._collected.append(table)
        return table

    def is_collected(self, held: DataFrame) -> bool:
        return any(held is table for table in self._collected)

    def is_lazy(self, held: DataFrame) -> bool:
        return self._scratch is None and not self.is_collected(held)


def collected(table: DataFrame) -> DataFrame:
    """A table that is known to be small, as a local one in one partition and in the same order."""
    with naming_changed_input():
        return _from_json(table, _as_json(table))


def local_table(spark: SparkSession, rows: Iterable[Mapping[str, object]], schema: T.StructType | str) -> DataFrame:
    row_type = f"array<struct<{schema}>>" if isinstance(schema, str) else T.ArrayType(schema)
    return _parsed(spark, json.dumps(list(rows)), row_type)


def unchanged(holds: Column) -> Column:
    """A filter that keeps every row, or fails the query. Unlike a column, Spark cannot prune it away."""
    return F.when(holds, True).otherwise(F.raise_error(INPUT_CHANGED).isNotNull())


@contextmanager
def naming_changed_input() -> Iterator[None]:
    """Turn a task's complaint about changed input back into our own error."""
    try:
        yield
    except Exception as error:  # classic Spark, Connect and Python workers each wrap it in another class
        if INPUT_CHANGED in str(error):
            raise SparkRocError(INPUT_CHANGED) from None
        raise


def _for_json(table: DataFrame) -> DataFrame:
    """Short names save bytes. Text goes as binary, since JSON would merge values that are not valid UTF-8."""
    renamed = table.toDF(*(f"c{position:x}" for position in range(len(table.columns))))
    texts = {field.name: F.col(field.name).cast("binary") for field in _text_fields(renamed)}
    return renamed.withColumns(texts) if texts else renamed


def _text_fields(table: DataFrame) -> list[T.StructField]:
    return [field for field in table.schema if isinstance(field.dataType, T.StringType)]


def _as_json(table: DataFrame) -> list[str]:
    return [row[0] for row in _for_json(table).select(F.to_json(F.struct("*"), LOSSLESS_JSON)).collect()]


def _from_json(like: DataFrame, rows: list[str]) -> DataFrame:
    parsed = _parsed(like.sparkSession, f"[{','.join(rows)}]", T.ArrayType(_for_json(like).schema)).toDF(*like.columns)
    texts = {field.name: F.col(field.name).cast(field.dataType) for field in _text_fields(like)}
    return parsed.withColumns(texts) if texts else parsed


def _parsed(spark: SparkSession, text: str, row_type: T.ArrayType | str) -> DataFrame:
    # Over VALUES the optimizer folds the text into local data, which keeps it out of logged plans.
    packed = spark.sql("VALUES (0)").select(F.from_json(F.lit(text), row_type, LOSSLESS_JSON).alias("rows"))
    # Known to be one partition, the table needs no shuffle for any aggregate or window.
    return packed.select(F.inline("rows")).coalesce(1)
