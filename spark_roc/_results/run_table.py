"""The table `run`: the one row that says what a result is, and whether it is complete."""

import json
from datetime import UTC, datetime, timedelta

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.schema import COLUMNS, VERSION_1_COLUMNS
from spark_roc._model.settings import Settings
from spark_roc._results.result import Result, in_current_format

FORMAT_VERSION = 2
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_COLUMNS = {"run_id", "state", "format_version", "package_version", "created_at", "settings", "tables", "sources"}


def describe(spark: SparkSession, result: Result, state: str) -> DataFrame:
    return spark.range(1, numPartitions=1).select(
        F.lit(result.run_id).alias("run_id"),
        F.lit(state).alias("state"),
        F.lit(FORMAT_VERSION).alias("format_version"),
        F.lit(result.package_version).alias("package_version"),
        F.timestamp_micros(F.lit((result.created_at - _EPOCH) // _MICROSECOND)).alias("created_at"),
        F.lit(result.settings.to_json(grid_version=result.grid_version)).alias("settings"),
        F.from_json(F.lit(json.dumps(list(result.tables))), "array<string>").alias("tables"),
        F.from_json(F.lit(json.dumps(result.sources)), "array<string>").alias("sources"),
    )


def is_run_table(table: DataFrame) -> bool:
    return set(table.columns) >= _COLUMNS


def complete_run(table: DataFrame) -> Row | None:
    rows = table.withColumn("created_at", F.unix_micros("created_at")).limit(2).collect()
    return rows[0] if len(rows) == 1 and rows[0]["state"] == "complete" else None


def as_result(run: Row, stored: dict[str, DataFrame]) -> Result:
    settings = Settings.from_json(run["settings"])
    columns = VERSION_1_COLUMNS if run["format_version"] == 1 else COLUMNS
    tables = {name: in_current_format(name, table, settings, columns[name]) for name, table in stored.items()}
    return Result(
        settings,
        tables,
        run_id=run["run_id"],
        sources=tuple(run["sources"]),
        created_at=_EPOCH + run["created_at"] * _MICROSECOND,
        package_version=run["package_version"],
        grid_version=json.loads(run["settings"])["grid_version"],
        inputs=tuple(tables.values()),
    )
