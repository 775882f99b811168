"""Between Spark's rows and the kernels' batches and pieces."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, Row

from spark_roc._kernels.parquet_files import Work
from spark_roc._kernels.pieces import ROW_COLUMNS, Piece, from_rows

PIECE_ORDER = ("address", "sender", "position")
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
}


def as_ddl(types: dict[str, str]) -> str:
    return ", ".join(f"`{name}` {kind}" for name, kind in types.items())


PIECE_ROWS = as_ddl(ROW_COLUMNS)


def as_schema(types: dict[str, str]) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in types.items()})


def as_batch(rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.RecordBatch.from_arrays(list(map(pa.array, columns, schema.types)), schema=schema)


def as_pieces(rows: list[Row]) -> list[Piece]:
    return list(from_rows([as_batch(rows, as_schema(ROW_COLUMNS))]))


def shuffled(pieces: DataFrame) -> DataFrame:
    return pieces.repartition("address").sortWithinPartitions(*PIECE_ORDER)


def map_partitions(table: DataFrame, work: Work) -> DataFrame:
    """The pieces that `work` makes of each partition."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        return work(task.partitionId() if task else 0, batches)

    return table.mapInArrow(run, PIECE_ROWS)
