"""The observations as the kernels take them, and what can be learnt of them without reading them all."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._engines.arrow import plans
from spark_roc._engines.arrow.rows import as_batch, as_schema, map_partitions
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.parquet_files import Work
from spark_roc._model.keys import class_flags
from spark_roc._rows.observations import ParsedRows

FIRST_ROWS, _FIRST_CELLS = 50_000, 250_000
_FIRST_KEY_BYTES = 256


class KeyCoding(NamedTuple):
    """A key as an integer or as bytes, which are equal just where Spark finds the keys equal."""

    type: str
    encode: Callable[[Column], Column]
    decode: Callable[[Column], Column]


def key_coding(kind: T.DataType) -> KeyCoding | None:
    """None for keys that only Spark can group: structs, arrays, intervals, and text with a collation."""
    if isinstance(kind, T.IntegralType | T.BooleanType):
        return KeyCoding("bigint", lambda key: key.cast("bigint"), lambda key: key.cast(kind))
    if isinstance(kind, T.DateType):
        return KeyCoding(
            "bigint", lambda key: F.unix_date(key).cast("bigint"), lambda key: F.date_from_unix_date(key.cast("int"))
        )
    if isinstance(kind, T.TimestampType):
        return KeyCoding("bigint", F.unix_micros, F.timestamp_micros)
    if kind in (T.StringType(), T.BinaryType()):
        return KeyCoding("binary", lambda key: key.cast("binary"), lambda key: key.cast(kind))
    if isinstance(kind, T.FractionalType | T.TimestampNTZType):
        # Adding 0 turns -0.0 into 0.0.
        return KeyCoding(
            "binary",
            lambda key: (key + 0 if kind.typeName() in ("float", "double") else key).cast("string").cast("binary"),
            lambda key: key.cast("string").cast(kind),
        )
    return None


def key_codings(rows: ParsedRows) -> dict[str, KeyCoding | None]:
    return {name: key_coding(kind) for name, kind in rows.key_types.items()}


class Feed:
    """Any DataFrame, through `mapInArrow`."""

    def __init__(self, rows: ParsedRows) -> None:
        self.keys = {name: coding for name, coding in key_codings(rows).items() if coding}
        # Turning rows into Arrow batches is the costliest step, so Python gets as few columns as will do.
        weights = ["pos", "neg"] if rows.settings.weighted else []
        scores = [f"score{position}" for position in range(rows.settings.target_count)]
        types = {"label_mark": "smallint"} | dict.fromkeys(rows.score_marks, "int")
        types |= dict.fromkeys(class_flags(rows.settings), "boolean") | dict.fromkeys(weights + scores, "double")
        keys = (coding.encode(F.col(name)).alias(name) for name, coding in self.keys.items())
        self.frame = rows.observations.select(*types, *keys)
        self.spark = self.frame.sparkSession
        self.types = types | {name: coding.type for name, coding in self.keys.items()}
        self._schema = as_schema(self.types)

    def first_rows(self) -> tuple[pa.RecordBatch, bool]:
        """And whether they are the whole input. Long keys are left out, so that the bytes are capped too."""
        most = min(FIRST_ROWS, _FIRST_CELLS // len(self._schema))
        capped = self.frame
        if texts := [name for name, coding in self.keys.items() if coding.type == "binary"]:
            is_long = F.greatest(F.lit(0), *map(F.length, texts)) > _FIRST_KEY_BYTES
            capped = capped.withColumns({name: F.when(~is_long, F.col(name)) for name in texts} | {"is_cut": is_long})
        rows = capped.limit(most + 1).collect()
        return as_batch(rows, self._schema), len(rows) <= most and not (texts and any(row[-1] for row in rows))

    def sample(self, share: float) -> pa.RecordBatch:
        return as_batch(self.frame.sample(fraction=min(share, 1.0), seed=0).collect(), self._schema)

    def estimated_bytes(self) -> float:
        """Files are compressed, so Spark's guess is doubled."""
        return 2 * plans.estimated_bytes(self.frame)

    def pieces(self, work: Work) -> DataFrame:
        """What `work` makes of each task's rows."""
        return map_partitions(self.frame, work)

    def check_all_read(self, facts: Facts) -> None:
        """Spark raises by itself."""
