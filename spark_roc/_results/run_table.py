"""The table `run`: the one row that says what a result is, and whether it is complete."""

import json
from datetime import UTC, datetime, timedelta

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.tags import tags_from_json
from spark_roc._results.origin import FACTS
from spark_roc._results.result import Result, Run

FORMAT_VERSION = 2
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_TYPES = {
    **dict.fromkeys(("run_id", "state", "package_version", "settings"), "string"),
    **{"format_version": "int", "created_at": "timestamp", "tables": "array<string>", "sources": "array<string>"},
}
SCHEMA = ", ".join(f"{name} {kind}" for name, kind in _TYPES.items())


def describe(spark: SparkSession, result: Result, state: str, file_counts: dict[str, int]) -> DataFrame:
    run = result.run
    settings = result.settings.to_json(
        grid_version=run.grid_version, is_empty=run.is_empty, file_counts=file_counts, **run.origin
    )
    return spark.range(1, numPartitions=1).select(
        F.lit(run.id).alias("run_id"),
        F.lit(state).alias("state"),
        F.lit(FORMAT_VERSION).alias("format_version"),
        F.lit(run.package_version).alias("package_version"),
        F.timestamp_micros(F.lit((run.created_at - _EPOCH) // _MICROSECOND)).alias("created_at"),
        F.lit(settings).alias("settings"),
        F.from_json(F.lit(json.dumps(list(result.tables))), "array<string>").alias("tables"),
        F.from_json(F.lit(json.dumps(run.sources)), "array<string>").alias("sources"),
    )


def is_run_table(table: DataFrame) -> bool:
    return set(table.columns) >= _TYPES.keys()


def rows_of(table: DataFrame, most: int) -> list[Row]:
    return table.withColumn("created_at", F.unix_micros("created_at")).limit(most).collect()


def complete(rows: list[Row]) -> Row | None:
    """Of the rows of one result."""
    return rows[0] if len(rows) == 1 and rows[0]["state"] == "complete" else None


def file_counts_of(row: Row) -> dict[str, int]:
    """By the id of each write. A result need not have them."""
    return dict(json.loads(row["settings"]).get("file_counts", {}))


def as_run(row: Row) -> Run:
    stored = json.loads(row["settings"])
    return Run(
        tags=tags_from_json(stored),
        origin={fact: stored[fact] for fact in FACTS if fact in stored},
        is_empty=stored.get("is_empty", False),
        sources=tuple(row["sources"]),
        id=row["run_id"],
        created_at=_EPOCH + row["created_at"] * _MICROSECOND,
        package_version=row["package_version"],
        grid_version=stored["grid_version"],
    )
