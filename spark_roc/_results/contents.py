"""What an output folder holds before a write, and whether that may be replaced."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pyspark.sql import DataFrame, Row, SparkSession

from spark_roc._model.errors import SparkRocError
from spark_roc._model.patterns import from_uri, literal
from spark_roc._model.schema import STORED_TABLES
from spark_roc._results import paths, run_table
from spark_roc._results.staging import StagedCopy

_SPARKS_OWN_FILE = re.compile(r"part-\d+-[^/]*\.parquet")


@dataclass(frozen=True)
class Contents:
    tables: dict[str, DataFrame]  # those in place
    run: Row | None  # of the result that `load` gives, if there is one
    needs_overwrite: bool
    is_unfinished: bool  # a write has staged its result and not ended: it was killed, or is still running

    @property
    def has_rows(self) -> bool:
        if self.run is not None:
            return not run_table.as_run(self.run).is_empty
        return "summary" in self.tables and not self.tables["summary"].isEmpty()


def inspect_output(spark: SparkSession, path: str, staged: list[StagedCopy], inputs: Iterable[str]) -> Contents:
    """Refuses a folder with files that are not ours, or with the `inputs`."""
    tables = _find_tables(spark, path, inputs)
    rows = run_table.rows_of(tables["run"], 2) if "run" in tables else []
    in_place = run_table.complete(rows)
    newest = run_table.read_complete(spark, staged[-1].path_in(path)) if staged else None
    if in_place is not None:
        return Contents(tables, in_place, True, newest is not None and newest["run_id"] != in_place["run_id"])
    is_writing = [row["state"] for row in rows] == ["writing"]
    if newest is not None:
        # The command that was interrupted must work again. If it had overwrite, its result stands for an older one.
        return Contents(tables, newest, run_table.was_overwriting(newest) or ("run" in tables and not is_writing), True)
    return Contents(tables, None, bool(tables) and not is_writing, False)


def refuse_own_input(path: str) -> SparkRocError:
    return SparkRocError(f"The output {path} holds the input. Choose a folder apart from it.")


def _find_tables(spark: SparkSession, path: str, inputs: Iterable[str]) -> dict[str, DataFrame]:
    files = paths.list_files(spark, literal(path))
    if not files:
        return {}
    if not set(files).isdisjoint(inputs):
        raise refuse_own_input(path)
    listed = {name: paths.list_files(spark, literal(f"{path}/{name}")) for name in STORED_TABLES}
    if not any(listed.values()):
        raise _refuse_foreign_file(path, files[0])
    return {name: _read_own_table(spark, path, name, own) for name, own in listed.items() if own}


def _read_own_table(spark: SparkSession, path: str, name: str, files: list[str]) -> DataFrame:
    """Writing would empty the table's folder, so every file there must be ours."""
    for file in files:
        parent, file_name = file.split("/")[-2:]
        if parent != name or not _SPARKS_OWN_FILE.fullmatch(file_name):
            raise _refuse_foreign_file(path, file)
    filled = {*files} - {*paths.empty_files(spark, [literal(f"{path}/{name}")], files)}
    if not filled:
        return paths.strict_reader(spark).schema(run_table.SCHEMA).parquet(literal(f"{path}/{name}"))
    for file in {paths.write_id(file): file for file in sorted(filled)}.values():  # one file speaks for each write
        table = paths.strict_reader(spark).parquet(from_uri(file))
        is_ours = table.columns[-1] == "run_id" and {"is_overall", "score_column"} <= set(table.columns)
        if not (run_table.is_run_table(table) if name == "run" else is_ours):
            raise _refuse_foreign_file(path, file)
    return paths.read_back(table, f"{path}/{name}")


def _refuse_foreign_file(path: str, file: str) -> SparkRocError:
    return SparkRocError(
        f"{path} holds files that spark-roc did not write, such as {file}. They are never replaced, "
        "even with overwrite: move them, or choose an empty folder."
    )
