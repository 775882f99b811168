"""Opening a written result."""

from os import PathLike

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.patterns import literal
from spark_roc._results import paths, run_table
from spark_roc._results.faults import REPLACED, naming_bad_files
from spark_roc._results.result import Result
from spark_roc._rows.unions import union


class IncompleteResultError(SparkRocError):
    """There is no finished result at a path."""


def read_result(spark: SparkSession, path: str | PathLike[str]) -> Result:
    folder = paths.as_text(path, "A result")
    with naming_bad_files():
        stored = read_table(spark, folder, "run")
        if stored is None or not run_table.is_run_table(stored):
            raise IncompleteResultError(
                f"There is no complete result in {folder}: it has no table `run`. Give the folder that a job's "
                "--output named, and if that job was interrupted, run it again."
            )
        run = run_table.complete_run(stored)
        if run is None:
            raise IncompleteResultError(
                f"The result in {folder} is incomplete: its job is still writing, or was interrupted. Run it again."
            )
        if run["format_version"] > run_table.FORMAT_VERSION:
            raise SparkRocError(
                f"The result in {folder} has format version {run['format_version']}, from spark-roc "
                f"{run['package_version']}. Upgrade spark-roc to open it."
            )
        tables = {name: _required_table(spark, folder, name) for name in run["tables"]}
        run_ids = union([table.select("run_id") for table in tables.values()])
        if not run_ids.where(F.col("run_id") != run["run_id"]).isEmpty():
            raise SparkRocError(f"The result in {folder} holds rows of another run. Write it again with --overwrite.")
    # Spark Connect and a cached table list the folder anew, and would take a later result's rows for this one's.
    is_own = F.when(F.col("run_id") == run["run_id"], True).otherwise(F.raise_error(REPLACED).isNull())
    return run_table.as_result(run, {name: table.where(is_own) for name, table in tables.items()})


def read_table(spark: SparkSession, folder: str, name: str) -> DataFrame | None:
    path = literal(f"{folder}/{name}")
    return paths.strict_reader(spark).parquet(path) if paths.list_files(spark, path) else None


def _required_table(spark: SparkSession, folder: str, name: str) -> DataFrame:
    table = read_table(spark, folder, name)
    if table is None:
        raise SparkRocError(f"The result in {folder} has lost its table `{name}`. Write it again with --overwrite.")
    return table
