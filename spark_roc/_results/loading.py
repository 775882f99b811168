"""Opening written results. Those that were made alike are read together, as one table each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.frames import is_connect
from spark_roc._model.patterns import from_uri, literal
from spark_roc._model.schema import COLUMNS, VERSION_1_COLUMNS
from spark_roc._model.settings import Settings
from spark_roc._model.tags import side_by_side
from spark_roc._results import paths, run_table
from spark_roc._results.faults import REPLACED, naming_bad_files, naming_replaced_result
from spark_roc._results.locating import Choice, Stored, require_unchanged, stored_runs, tag_table, wanted_paths
from spark_roc._results.result import Result, in_current_format
from spark_roc._results.stacking import stacked
from spark_roc._rows.unions import union


def read_result(spark: SparkSession, given: object, choice: Choice | None = None) -> Result:
    """`given` is a path or a pattern, several of them, or a dict from them to tags."""
    return stacked(read_parts(spark, given, choice))


def read_parts(spark: SparkSession, given: object, choice: Choice | None = None) -> list[Result]:
    with naming_bad_files(), naming_replaced_result():
        found = stored_runs(spark, wanted_paths(given), choice or Choice())
        kinds: dict[object, list[Stored]] = {}
        for stored in found:
            kinds.setdefault(_kind(stored), []).append(stored)
        try:
            return [part for alike in kinds.values() for part in _read_alike(spark, alike)]
        finally:
            require_unchanged(spark, found)  # also after a failure, of which it is then the cause


def _kind(stored: Stored) -> object:
    settings = Settings.from_json(stored.row["settings"])
    tags = [tuple((tag.name, tag.type) for tag in own) for own in (settings.tags, stored.run.tags)]
    tables = tuple(stored.row["tables"])
    return replace(settings, tags=()), *tags, tables, stored.row["format_version"], stored.run.is_empty


def _read_alike(spark: SparkSession, alike: Sequence[Stored]) -> list[Result]:
    first, runs = alike[0].row, tuple(stored.run for stored in alike)
    as_written = Settings.from_json(first["settings"])
    settings = as_written.with_tags(side_by_side(run.tags for run in runs))
    try:
        # Only their footers tell whether the groups have the same types in all.
        tables = {
            name: _table(spark, alike, name, merges_types=name == "summary" and bool(settings.group_by))
            for name in first["tables"]
        }
    except Exception as error:
        if len(alike) == 1 or "CANNOT_MERGE" not in str(error):
            raise
        half = len(alike) // 2
        return [*_read_alike(spark, alike[:half]), *_read_alike(spark, alike[half:])]

    is_own = F.col("run_id").isin([run.id for run in runs])
    for (file,) in union([table.where(~is_own).select("_metadata.file_path") for table in tables.values()]).head(1):
        folder = alike[0].folder if len(alike) == 1 else file.rsplit("/", 2)[0]
        raise SparkRocError(f"The result in {folder} holds rows of another run. Write it again with --overwrite.")
    # A cached table lists the folder anew, and would take a later result's rows for this one's.
    is_still_own = F.when(is_own, True).otherwise(F.raise_error(REPLACED).isNull())
    tables = {name: table.where(is_still_own) for name, table in tables.items()}
    if len(settings.tags) > len(as_written.tags):
        given = F.broadcast(tag_table(spark, {run.id: run.tags[len(as_written.tags) :] for run in runs}, "run_id"))
        # An inner join would let Spark skip other runs' rows before the check above sees them.
        tables = {name: table.join(given, "run_id", "left") for name, table in tables.items()}
    columns = VERSION_1_COLUMNS if first["format_version"] == 1 else COLUMNS
    current = {name: in_current_format(name, table, settings, columns[name]) for name, table in tables.items()}
    return [Result(settings, current, runs, inputs=tuple(current.values()), stored_buckets=tables.get("buckets"))]


def _table(spark: SparkSession, alike: Sequence[Stored], name: str, merges_types: bool) -> DataFrame:
    folders = {literal(f"{stored.folder}/{name}"): stored.folder for stored in alike}

    def require_each() -> None:
        for path, folder in folders.items():
            if not (own := [file for file in paths.list_files(spark, path) or () if file.endswith(".parquet")]):
                raise SparkRocError(
                    f"The result in {folder} has lost its table `{name}`. Write it again with --overwrite."
                )
            _refuse_empty_files(spark, [path], own)

    try:
        table = paths.table_reader(spark).option("mergeSchema", merges_types).parquet(*folders)
        files = set(table.inputFiles())
        if len({file.rpartition("/")[0] for file in files}) < len(folders):
            require_each()
    except AnalysisException:
        require_each()
        raise
    _refuse_empty_files(spark, list(folders), files)
    _require_every_file(alike, name, files)
    # Spark Connect lists a folder anew at each use, and would take one that a writer has emptied for no rows.
    return (
        paths.table_reader(spark).schema(table.schema).parquet(*map(from_uri, sorted(files)))
        if is_connect(spark)
        else table
    )


def _refuse_empty_files(spark: SparkSession, folders: list[str], files: Iterable[str]) -> None:
    for file in paths.empty_files(spark, folders, files):
        raise SparkRocError(
            f"{file} has zero bytes, so its result has lost rows. Copy it again, or write it again with --overwrite."
        )


def _require_every_file(alike: Sequence[Stored], name: str, files: Iterable[str]) -> None:
    folders = {file: file.rpartition("/")[0] for file in files}
    sizes = Counter(folders.values())
    found = {paths.write_id(file): sizes[folder] for file, folder in folders.items()}
    for stored in alike:
        for write, count in run_table.file_counts_of(stored.row).items():
            if found.get(write, count) != count:  # with none, the write is another table's, or this one was compacted
                raise SparkRocError(
                    f"The result in {stored.folder} has {found[write]:,} files in its table `{name}`, which was "
                    f"written as {count:,}. Copy it again, or write it again with --overwrite."
                )
