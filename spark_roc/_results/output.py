"""Writing a result so that nothing is lost, with Spark's writer alone.

That writer deletes a folder before it computes what goes there, cannot commit two folders together, and cannot remove
one. So all computing comes first, the table `run` is spoilt first and completed last, and what is stale is emptied.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.patterns import from_uri, literal
from spark_roc._model.progress import phase
from spark_roc._model.schema import STORED_TABLES
from spark_roc._results import paths, run_table
from spark_roc._results.result import Result, Run

_STAGING = "_spark_roc_staging"
_SPARKS_OWN_FILE = re.compile(r"part-\d+-[^/]*\.parquet")


class Output:
    def __init__(self, spark: SparkSession, path: str | PathLike[str]) -> None:
        self._spark = spark
        self._path = paths.as_text(path, "The output")
        self._old_tables: dict[str, DataFrame] = {}
        self._exists = self._has_old_staging = False
        self.old_run: Run | None = None
        self.staging = paths.ScratchFolder(f"{self._path}/{_STAGING}")

    def claim(self, overwrite: bool, inputs: Iterable[str], source_runs: Sequence[str] = ()) -> None:
        """Refuse, before any work, unless the folder is empty or holds a result that may be replaced.

        `inputs` are the files that the new result is made from.
        """
        files = self._list("")
        self._exists = files is not None
        self._has_old_staging = self._exists and self._list(_STAGING) is not None
        if not files:
            return
        if not set(files).isdisjoint(inputs):
            raise self._holds_input()
        listed = {name: self._list(name) or [] for name in STORED_TABLES}
        if not any(listed.values()):
            raise self._foreign(files[0])
        tables = {name: self._own_files(name, own) for name, own in listed.items()}
        self._old_tables = {name: self._own_table(name, own) for name, own in tables.items() if own}
        run = run_table.complete(run_table.rows_of(self._old_tables["run"], 2)) if "run" in self._old_tables else None
        if run is not None and run["run_id"] in source_runs:
            raise self._holds_input()
        self.old_run = None if run is None else run_table.as_run(run)
        if run is not None and not overwrite:
            raise SparkRocError(
                f"{self._path} already holds a complete result. Choose another folder, or replace it with "
                "overwrite=True (--overwrite)."
            )

    def try_out(self) -> None:
        """Refuse a claimed folder that cannot be written. On a local disk this leaves no trace."""
        if staging := self.staging.try_out(self._spark, f"The output {self._path}"):
            with suppress(OSError):  # only empty folders can go
                staging.rmdir()
                if not self._exists:
                    staging.parent.rmdir()

    def write(self, result: Result) -> Result:
        """Returns the result as it then lies in the folder."""
        computed = result.tables if result.recompute is None else result.recompute(self.staging)
        phase("Writing the result")
        if self._old_tables:
            computed = {name: self._secured(table, result.inputs) for name, table in computed.items()}
            self._replace("run", run_table.describe(self._spark, result, "writing", file_counts={}))
        for name, table in computed.items():
            self._replace(name, table.withColumn("run_id", F.lit(result.run.id)))
        for name, table in self._old_tables.items():
            if name != "run" and name not in computed:
                self._replace(name, table.limit(0))
        self.clear_staging()
        written = {name: paths.read_back(table, f"{self._path}/{name}") for name, table in computed.items()}
        file_counts = Counter(paths.write_id(file) for table in written.values() for file in table.inputFiles())
        self._replace("run", run_table.describe(self._spark, result, "complete", file_counts))
        return replace(result, tables=written, recompute=None)

    def _secured(self, table: DataFrame, inputs: Sequence[DataFrame]) -> DataFrame:
        """Files elsewhere may be gone by now, or be the old result's own under another path. So they are copied."""
        files = table.inputFiles()  # a cached table names none
        is_safe = all(map(self.staging.holds, files)) if files else all(table is not loaded for loaded in inputs)
        return table if is_safe else self.staging.keep(table)

    def clear_staging(self) -> None:
        if self.staging.is_used or self._has_old_staging:
            self._replace(_STAGING, self._spark.range(0))

    def _replace(self, name: str, table: DataFrame) -> None:
        table.write.mode("overwrite").parquet(f"{self._path}/{name}")

    def _list(self, name: str) -> list[str] | None:
        return paths.list_files(self._spark, literal(f"{self._path}/{name}"))

    def _own_files(self, name: str, files: list[str]) -> list[str]:
        """Those that hold anything, in a folder that writing would empty, provided that Spark named them all."""
        for file in files:
            parent, file_name = file.split("/")[-2:]
            if parent != name or not _SPARKS_OWN_FILE.fullmatch(file_name):
                raise self._foreign(file)
        return sorted({*files} - {*paths.empty_files(self._spark, [literal(f"{self._path}/{name}")], files)})

    def _own_table(self, name: str, files: list[str]) -> DataFrame:
        """The table in these files, provided that every one is ours."""
        for file in {paths.write_id(file): file for file in files}.values():  # one file speaks for each write
            table = paths.strict_reader(self._spark).parquet(from_uri(file))
            is_ours = table.columns[-1] == "run_id" and {"is_overall", "score_column"} <= set(table.columns)
            if not (run_table.is_run_table(table) if name == "run" else is_ours):
                raise self._foreign(file)
        return paths.read_back(table, f"{self._path}/{name}")

    def _foreign(self, file: str) -> SparkRocError:
        return SparkRocError(
            f"{self._path} holds files that spark-roc did not write, such as {file}. They are never replaced, "
            "even with overwrite: move them, or choose an empty folder."
        )

    def _holds_input(self) -> SparkRocError:
        return SparkRocError(f"The output {self._path} holds the input. Choose a folder apart from it.")
