"""A result as tables of a catalog, for dashboards. The tags partition them, and a run replaces its own part."""

import re
from functools import reduce
from operator import and_
from uuid import uuid4

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._config.arguments import Tags
from spark_roc._config.messages import SparkRocError, describe_value, describe_values, log_phase
from spark_roc._config.schema import COLUMNS
from spark_roc._results import run_table
from spark_roc._results.gaps import add_gaps
from spark_roc._results.result import Result, add_tags
from spark_roc._results.run_table import RunState
from spark_roc._rows.columns import get_column

# `buckets` serves only `merge`, which reads folders. `run` is last, and says `complete` once the others are.
_TABLES = (*(name for name in COLUMNS if name != "buckets"), "run")
_NAME = re.compile(r"(`[\w-]+`|[\w-]+)(\.(`[\w-]+`|[\w-]+)){0,2}")


def parse_table_name(name: object, tags: Tags) -> list[str]:
    """Its parts. Only plain words pass, here and as tags' names, so SQL can take them as they are."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise SparkRocError(
            f"The tables need a name such as main.ml.roc, of letters, digits, _ and -, not {describe_value(name)}."
        )
    for tag in tags:
        if not re.fullmatch(r"\w+", tag.name, re.ASCII) or tag.name.lower() in run_table.COLUMNS:
            raise SparkRocError(
                f"The tag {tag.name!r} cannot name a partition. Give it a name of letters, digits and _ that is no "
                "column of the table `run`."
            )
        # A folder's name would not tell these from another tag: a null, or the same hour after summer time ends.
        if tag.type == "timestamp" or tag.value in ("", "__HIVE_DEFAULT_PARTITION__"):
            raise SparkRocError(
                f"The tag {tag.name!r} cannot be a partition's value. Give text that is not empty, a number, a date, "
                "or a time without a zone."
            )
    return name.replace("`", "").split(".")


class CatalogOutput:
    def __init__(self, spark: SparkSession, name: str, tags: Tags, overwrite: bool) -> None:
        """Refuses, before any work, unless each table is absent or may be written to."""
        self._spark, self._parts, self._tags = spark, parse_table_name(name, tags), tags
        if (schema := self._parts[:-1]) and not spark.catalog.databaseExists(_quote_parts(schema)):
            raise SparkRocError(f"The schema {'.'.join(schema)} does not exist. Create it, or name another.")
        self._old = {
            table: spark.table(self._quote_table(table))
            for table in _TABLES
            if spark.catalog.tableExists(self._quote_table(table))
        }
        for table in self._old:
            self._require_own(table)
            if not tags and not overwrite:
                raise SparkRocError(
                    f"The table {self._show_name(table)} already exists. Replace it with overwrite=True "
                    "(--overwrite), or choose another name. To keep each day's rows, give tags."
                )

    def list_writes(self, result: Result) -> list[tuple[str, DataFrame]]:
        """Each table with its new rows, in order. Refuses a result that does not fit."""
        result, run = add_gaps(result), run_table.describe_run(result, False)
        new = {name: rows.withColumn("run_id", F.lit(result.run.id)) for name, rows in result.tables.items()}
        if result.is_empty:
            self._require_no_rows()
            # A result without rows may not know the types of its groups, and must not make tables with a guess.
            new = {name: rows for name, rows in new.items() if name in self._old or not result.settings.groups}
        writing, new["run"] = (
            add_tags(run_table.build_run_table(self._spark, run, state), self._tags)
            for state in (RunState.WRITING, RunState.COMPLETE)
        )
        writes = [("run", writing)] if self._old and self._tags else []
        writes += [
            (name, new[name] if name in new else self._build_empty(name)) for name in _TABLES if name in new | self._old
        ]
        return [(name, self._fit_columns(name, rows, result.is_empty)) for name, rows in writes]

    def write(self, result: Result) -> None:
        log_phase(f"Writing the tables {'.'.join(self._parts)}_*")
        for table, rows in self.list_writes(result):
            (self._replace_partition if self._tags else self._replace_table)(table, rows)

    def _require_own(self, table: str) -> None:
        fields = self._old[table].schema
        if "run_id" not in fields.names or fields["run_id"].metadata.get("comment") != self._describe_table(table):
            raise SparkRocError(
                f"The table {self._show_name(table)} exists, and spark-roc did not make it. It is never replaced, "
                "even with overwrite: drop or rename it, or choose another name."
            )
        columns = self._spark.catalog.listColumns(self._quote_table(table))
        theirs = sorted(f"{each.name} ({each.dataType})" for each in columns if each.isPartition)
        if theirs != (ours := sorted(f"{tag.name} ({tag.type})" for tag in self._tags)):
            raise SparkRocError(
                f"The table {self._show_name(table)} has the tags {describe_values(theirs) or 'none'}, and the result "
                f"{describe_values(ours) or 'none'}. Give the result the same tags, or choose another name."
            )

    def _require_no_rows(self) -> None:
        if "summary" in self._old and not self._old["summary"].where(self._match_tags()).isEmpty():
            raise SparkRocError(
                f"The new result has no rows, and the one in {self._show_name('summary')} has, so it is not replaced. "
                "Check the input and its filter."
            )

    def _fit_columns(self, table: str, rows: DataFrame, is_empty: bool) -> DataFrame:
        if not self._tags or table not in self._old:
            return rows
        old = self._old[table]
        ours, theirs = ({name if is_empty else f"{name} ({kind})" for name, kind in own.dtypes} for own in (rows, old))
        if ours != theirs:
            raise SparkRocError(
                f"The table {self._show_name(table)} and the result differ in the columns "
                f"{describe_values(sorted(ours ^ theirs))}. Evaluate with the same groups, or choose another name."
            )
        return rows.select(*(get_column(field.name).cast(field.dataType) for field in old.schema))

    def _build_empty(self, table: str) -> DataFrame:
        """Not by reading the table, which Spark would then refuse to overwrite."""
        nulls = (F.lit(None).cast(field.dataType).alias(field.name) for field in self._old[table].schema)
        return self._spark.range(0, numPartitions=1).select(*nulls)

    def _replace_table(self, table: str, rows: DataFrame) -> None:
        """Spark's own catalog drops a table before it computes the new one, so that is first written beside it."""
        staged = self._quote_table(f"{table}_staged_{uuid4().hex[:8]}")
        if table in self._old:
            rows.write.saveAsTable(staged)
            rows = self._spark.table(staged)
        self._mark_rows(table, rows).write.option("overwriteSchema", True).saveAsTable(
            self._quote_table(table), mode="overwrite"
        )
        self._spark.sql(f"DROP TABLE IF EXISTS {staged}")

    def _replace_partition(self, table: str, rows: DataFrame) -> None:
        name = self._quote_table(table)
        if not self._spark.catalog.tableExists(name):
            # As an option of the table, this holds whatever the session says. Spark then writes a partition's new
            # files whole before it removes the old ones, and touches no other partition.
            empty = self._mark_rows(table, rows).limit(0).write.option("partitionOverwriteMode", "dynamic")
            empty.partitionBy(*(tag.name for tag in self._tags)).saveAsTable(name, mode="error")
        if not self._overwrites_dynamically(table):
            # Delta and Iceberg do this in one commit. A table that cannot do it refuses.
            rows.writeTo(name).overwrite(self._match_tags())
        elif rows.isEmpty():
            self._drop_partition(table)
        else:
            by_position = rows.select(*map(get_column, self._spark.table(name).columns))
            by_position.write.insertInto(name, overwrite=True)

    def _overwrites_dynamically(self, table: str) -> bool:
        facts = {
            row[0]: row[1].lower() for row in self._spark.sql(f"DESCRIBE EXTENDED {self._quote_table(table)}").collect()
        }
        is_dynamic = "partitionoverwritemode=dynamic" in facts.get("Storage Properties", "")
        return facts.get("Provider") in ("parquet", "orc") and is_dynamic

    def _drop_partition(self, table: str) -> None:
        """An insert of no rows replaces nothing. DROP takes no parameters, so each character goes as its code."""
        rows = self._spark.table(self._quote_table(table)).where(self._match_tags())
        for values in rows.select(*(get_column(tag.name).cast("string") for tag in self._tags)).head(1):
            codes = (re.sub("....", r"\\u\g<0>", value.encode("utf-16-be").hex()) for value in values)
            spec = ", ".join(f"`{tag.name}` = '{code}'" for tag, code in zip(self._tags, codes, strict=True))
            self._spark.sql(f"ALTER TABLE {self._quote_table(table)} DROP PARTITION ({spec})")

    def _match_tags(self) -> Column:
        return reduce(
            and_, (get_column(tag.name) == F.lit(tag.value).cast(tag.type) for tag in self._tags), F.lit(True)
        )

    def _mark_rows(self, table: str, rows: DataFrame) -> DataFrame:
        return rows.withMetadata("run_id", {"comment": self._describe_table(table)})

    def _describe_table(self, table: str) -> str:
        """The comment on `run_id`, by which the table is known as ours. A copy under another name is not."""
        return f"The run of spark-roc that wrote this row of {self._parts[-1].lower()}_{table}"

    def _quote_table(self, table: str) -> str:
        return _quote_parts([*self._parts[:-1], f"{self._parts[-1]}_{table}"])

    def _show_name(self, table: str) -> str:
        return f"{'.'.join(self._parts)}_{table}"


def _quote_parts(parts: list[str]) -> str:
    return ".".join(f"`{part}`" for part in parts)
