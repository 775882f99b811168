"""Writing a result so that the output holds one whole result at every moment, with Spark's writer alone.

That writer deletes a folder before it fills it, and can neither rename nor lock. So a result is staged whole beside
the old one, and only then copied into place. `load` reads the tables in place while their `run` is complete, and
otherwise the newest staged copy.

Two rules keep writers apart. One that finds any change since it began gives way before it touches a table in place.
And one that may have overtaken a running writer keeps every staged copy, so that whichever ends last can put the
newest in place.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from uuid import uuid4

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.patterns import literal
from spark_roc._model.progress import phase
from spark_roc._model.schema import COLUMNS
from spark_roc._results import paths, run_table
from spark_roc._results.contents import inspect_output, refuse_own_input
from spark_roc._results.faults import GONE
from spark_roc._results.result import Result
from spark_roc._results.staging import STAGING, StagedCopy, find_staged_copies

TIE_SECONDS = 30  # how long to wait for a writer that staged its result at the same moment to give way


class _OvertakenError(Exception):
    """A later writer has staged its result."""


class Output:
    def __init__(
        self,
        spark: SparkSession,
        path: str | PathLike[str],
        overwrite: bool,
        inputs: Iterable[str],
        source_runs: Sequence[str] = (),
    ) -> None:
        """Refuses, before any work, unless the folder is empty or holds a result that may be replaced.

        `inputs` and `source_runs` are the files and the runs that the new result is made from.
        """
        self._spark, self._path, self._overwrite = spark, paths.as_text(path, "The output"), overwrite
        self._existed = self._list_files("") is not None
        self._old_run_files, self._old_copies = self._list_files("run") or [], self._find_copies()
        self._copy = StagedCopy(1 + max((copy.number for copy in self._old_copies), default=0), uuid4().hex)
        self.scratch = paths.ScratchFolder(self._copy.path_in(self._path))
        with self.naming_rival():
            self._old = inspect_output(spark, self._path, self._old_copies, inputs)
        if self._old.run is not None and self._old.run["run_id"] in source_runs:
            raise refuse_own_input(self._path)
        if self._old.needs_overwrite and not overwrite:
            held = "the tables of a damaged" if self._old.run is None else "a complete"
            raise SparkRocError(
                f"{self._path} already holds {held} result. Choose another folder, or replace it with "
                "overwrite=True (--overwrite)."
            )

    def try_out(self) -> None:
        """Refuse a folder that cannot be written. On a local disk this leaves no trace."""
        if own := self.scratch.try_out(self._spark, f"The output {self._path}"):
            with suppress(OSError):  # only empty folders can go
                for folder in (own, *own.parents[: 2 if self._existed else 3]):
                    folder.rmdir()

    def write(self, result: Result) -> Result:
        """Returns the result as it then lies in the folder."""
        if result.is_empty and self._old.has_rows:
            raise SparkRocError(
                f"The new result has no rows, and the one in {self._path} has, so it is not replaced. "
                "Check the input and its filter. If no rows are right, delete the output first."
            )
        with self.naming_rival():
            self._stage(result)
        self._wait_for_turn()
        self._publish()
        # A writer that was taken for killed may still be running, and would need this copy to undo its last step.
        if not self._old.is_unfinished:
            for number in sorted({copy.number for copy in (*self._old_copies, self._copy)}):
                self._clear(f"{self._path}/{STAGING}/{number}")
        tables = {name: paths.read_back(table, f"{self._path}/{name}") for name, table in result.tables.items()}
        return replace(result, tables=tables, recompute=None)

    def withdraw(self) -> None:
        """Give up what was staged or kept in scratch. The `run` goes first, so that no part of a copy ever counts."""
        own = self._copy.path_in(self._path)
        if self._copy in self._find_copies():
            self._clear(f"{own}/run")
        if paths.list_files(self._spark, literal(own)):
            self._clear(own)

    @contextmanager
    def naming_rival(self) -> Iterator[None]:
        """A writer that ends first clears this one's staged files, which fails in many ways."""
        try:
            yield
        except Exception:
            if not self._has_changed():
                raise
            self.withdraw()
            raise self._refuse_as_slower() from None

    def _stage(self, result: Result) -> None:
        folder = self._copy.path_in(self._path)
        tables = result.tables if result.recompute is None else result.recompute(self.scratch)
        phase("Writing the result")
        for name, table in tables.items():
            _replace_table(table.withColumn("run_id", F.lit(result.run.id)), f"{folder}/{name}")
        if self._has_changed():
            raise self._refuse_as_slower()
        run = run_table.describe(self._spark, result, self._overwrite)
        _replace_table(run, f"{folder}/run")

    def _wait_for_turn(self) -> None:
        """Each writer stages before it looks, so of two at least one sees the other. If both do, the lower id wins."""
        deadline = time.monotonic() + TIE_SECONDS
        while (rivals := self._find_rivals()) or self._has_other_run():
            is_first = all(rival.number == self._copy.number and rival > self._copy for rival in rivals)
            if self._has_other_run() or not is_first or time.monotonic() > deadline:
                self.withdraw()
                raise self._refuse_as_slower()
            time.sleep(0.2)

    def _publish(self) -> None:
        """Copy into place. A later writer cannot tell this one from one that was killed, and so may overtake it."""
        copy, is_shared = self._copy, self._old.is_unfinished
        while True:
            try:
                self._copy_into_place(copy, is_shared)
                break
            except Exception as error:
                newest = self._find_copies()[-1:]
                if not newest:
                    raise self._refuse_as_slower() from None
                if newest == [copy] and not isinstance(error, _OvertakenError):
                    raise
                copy, is_shared = newest[0], True  # the last step may have spoilt that writer's tables
        if copy != self._copy:
            raise self._refuse_as_slower()

    def _copy_into_place(self, copy: StagedCopy, is_shared: bool) -> None:
        """`is_shared` says that another writer may be at the same tables, so that they must prove whole."""
        source, reader = copy.path_in(self._path), paths.strict_reader(self._spark)
        run = run_table.read_complete(self._spark, source)
        if run is None:
            raise SparkRocError(GONE)
        tables = {name: reader.parquet(literal(f"{source}/{name}")) for name in run["tables"]}
        # Spark cannot remove a folder, so a table that the new result lacks is emptied.
        stale = {name: table.limit(0) for name, table in self._old.tables.items() if name not in (*tables, "run")}
        if is_shared:
            others = (name for name in COLUMNS if name not in tables | stale and self._list_files(name))
            stale |= {name: reader.parquet(literal(f"{self._path}/{name}")).limit(0) for name in others}

        def place(name: str, table: DataFrame) -> None:
            _replace_table(table, f"{self._path}/{name}")
            if any(other.number > copy.number for other in self._find_copies()):
                raise _OvertakenError

        writing = run_table.restate(self._spark, run, "writing", {})
        place("run", writing)
        for name, table in (tables | stale).items():
            place(name, table)
        file_counts = Counter(paths.write_id(file) for name in tables for file in self._list_files(name) or ())
        place("run", run_table.restate(self._spark, run, "complete", file_counts))
        if is_shared and not all(self._holds_table(name, table) for name, table in tables.items()):
            place("run", writing)
            raise SparkRocError(
                f"Two jobs wrote to {self._path} at once. `load` gives the later one's result, but the tables in "
                "place are not whole: run that job again."
            )

    def _holds_table(self, name: str, table: DataFrame) -> bool:
        both = (table, paths.read_back(table, f"{self._path}/{name}"))
        staged, in_place = (sorted(each.groupBy("run_id").count().collect()) for each in both)
        return staged == in_place

    def _has_changed(self) -> bool:
        """Whether another writer has staged a result, or got on with placing one, since this one began."""
        return bool(self._find_rivals()) or self._has_other_run()

    def _find_rivals(self) -> set[StagedCopy]:
        return {*self._find_copies()} - {*self._old_copies, self._copy}

    def _has_other_run(self) -> bool:
        return (self._list_files("run") or []) != self._old_run_files  # each write gives its file a new name

    def _find_copies(self) -> list[StagedCopy]:
        return find_staged_copies(self._spark, self._path)

    def _list_files(self, name: str) -> list[str] | None:
        return paths.list_files(self._spark, literal(f"{self._path}/{name}"))

    def _clear(self, folder: str) -> None:
        """A partitioned table without rows leaves no file."""
        _replace_table(self._spark.range(0, numPartitions=1).selectExpr("id", "id AS none"), folder, "none")

    def _refuse_as_slower(self) -> SparkRocError:
        return SparkRocError(
            f"Another job wrote to {self._path} while this one ran, and its result stays. Choose another folder, or "
            "run this job again with overwrite=True (--overwrite)."
        )


def _replace_table(table: DataFrame, path: str, *partitions: str) -> None:
    table.write.mode("overwrite").parquet(path, partitionBy=list(partitions) or None)
