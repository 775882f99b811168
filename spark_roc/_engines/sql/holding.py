"""Keeping a table without Python on the executors: on the driver if it is small, else in scratch, else lazy."""

import json
from collections.abc import Iterable, Mapping

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._engines.outcome import Scratch
from spark_roc._model.errors import INPUT_CHANGED

# As JSON. A comparison has a table twice in one plan, and a message of Spark Connect holds 128 MiB.
MOST_BYTES = 48 << 20
_ROW_BYTES = 128

# Rows travel as Spark's own JSON. Python objects would merge the two hours at the end of summer time, and
# createDataFrame needs Python on the executors.
LOSSLESS_JSON = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "mode": "FAILFAST",
}


class Holder:
    def __init__(self, scratch: Scratch | None) -> None:
        self._scratch = scratch
        self._collected: list[DataFrame] = []

    def hold(self, table: DataFrame, least_rows: float = 0) -> DataFrame:
        if self._scratch is not None:
            table = _as_given(self._scratch.keep(_plain(table)), table)
        if least_rows * _ROW_BYTES <= MOST_BYTES and (local := collected(table)) is not None:
            self._collected.append(table := local)
        return table

    def is_collected(self, held: DataFrame) -> bool:
        return any(held is table for table in self._collected)

    def is_lazy(self, held: DataFrame) -> bool:
        return self._scratch is None and not self.is_collected(held)


def collected(table: DataFrame) -> DataFrame | None:
    """The table as a local one, in one partition and in the same order. None if it is too large."""
    plain = _plain(table)
    text = F.concat(F.to_json(F.struct("*"), LOSSLESS_JSON), F.lit(","))
    # Cut into rows of one size, so that the limit counts bytes.
    cut = plain.select(F.explode(F.regexp_extract_all(text, F.lit(f".{{1,{_ROW_BYTES}}}"), 0)))
    rows = cut.limit(MOST_BYTES // _ROW_BYTES + 1).collect()
    if len(rows) * _ROW_BYTES > MOST_BYTES:
        return None
    whole = "".join(row[0] for row in rows).removesuffix(",")
    return _as_given(_parsed(table.sparkSession, f"[{whole}]", T.ArrayType(plain.schema)), table)


def local_table(spark: SparkSession, rows: Iterable[Mapping[str, object]], schema: T.StructType | str) -> DataFrame:
    row_type = f"array<struct<{schema}>>" if isinstance(schema, str) else T.ArrayType(schema)
    return _parsed(spark, json.dumps(list(rows)), row_type)


def unchanged(holds: Column) -> Column:
    """A filter that keeps every row, or fails the query. Unlike a column, Spark cannot prune it away."""
    return F.when(holds, True).otherwise(F.raise_error(INPUT_CHANGED).isNotNull())


def _plain(table: DataFrame) -> DataFrame:
    """Under short, distinct names at every depth. Text goes as bytes, since JSON would merge what is not UTF-8."""
    names = [f"c{position:x}" for position in range(len(table.columns))]
    return _cast(table, names, [_nullable(field.dataType, is_plain=True) for field in table.schema])


def _as_given(plain: DataFrame, like: DataFrame) -> DataFrame:
    return _cast(plain, like.columns, [_nullable(field.dataType, is_plain=False) for field in like.schema])


def _cast(table: DataFrame, names: list[str], types: list[T.DataType]) -> DataFrame:
    changed = {
        name: kind for name, kind, field in zip(names, types, table.schema, strict=True) if kind != field.dataType
    }
    renamed = table.toDF(*names)
    return renamed.withColumns({name: F.col(name).cast(kind) for name, kind in changed.items()}) if changed else renamed


def _nullable(kind: T.DataType, is_plain: bool) -> T.DataType:
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_nullable(kind.elementType, is_plain))
    if isinstance(kind, T.StructType):
        names = [f"c{position:x}" for position in range(len(kind))] if is_plain else kind.names
        return T.StructType(list(map(T.StructField, names, (_nullable(field.dataType, is_plain) for field in kind))))
    return T.BinaryType() if is_plain and isinstance(kind, T.StringType) else kind


def _parsed(spark: SparkSession, text: str, row_type: T.ArrayType | str) -> DataFrame:
    # Over VALUES the optimizer folds the text into local data, which keeps it out of logged plans.
    packed = spark.sql("VALUES (0)").select(F.from_json(F.lit(text), row_type, LOSSLESS_JSON).alias("rows"))
    # Known to be one partition, the table needs no shuffle for any aggregate or window.
    return packed.select(F.inline("rows")).coalesce(1)
