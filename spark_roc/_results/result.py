"""A result as data: which run made it, and its tables."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.outcome import Scratch
from spark_roc._metrics.grid import GRID_VERSION
from spark_roc._metrics.summary import Summary
from spark_roc._model.keys import group_keys
from spark_roc._model.schema import COLUMNS, TYPES, group_names, own_keys, public_names
from spark_roc._model.settings import Settings
from spark_roc._pipeline import measure_rows
from spark_roc._rows.columns import quoted
from spark_roc._version import __version__


@dataclass(frozen=True)
class Result:
    settings: Settings
    tables: dict[str, DataFrame]  # only those that were asked for
    run_id: str = field(default_factory=lambda: str(uuid4()))
    sources: tuple[str, ...] = ()
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    package_version: str = __version__
    grid_version: int = GRID_VERSION
    inputs: tuple[DataFrame, ...] = ()  # what it was made from, which writing must not destroy
    recompute: Callable[[Scratch], dict[str, DataFrame]] | None = None  # as in Measured

    def table(self, name: str) -> DataFrame:
        if name in self.tables:
            return self.tables[name]
        return in_current_format(name, self.tables["summary"], self.settings, known=()).limit(0)


def in_current_format(name: str, table: DataFrame, settings: Settings, known: Container[str]) -> DataFrame:
    """The keys and the known columns by their names, and null for the other columns."""
    public = public_names(settings)
    keys = (*group_names(settings), *(public[key] for key in own_keys(name, settings)))
    own = (
        public[each] if each in known else F.lit(None).cast(TYPES[each]).alias(public[each]) for each in COLUMNS[name]
    )
    return table.select(*map(quoted, keys), *own)


def evaluate_rows(df: DataFrame, settings: Settings, scratch: Scratch | None, statistics: bool = True) -> Result:
    measured = measure_rows(df, Summary(settings, statistics), scratch)
    return Result(measured.settings, measured.outcome.tables(), inputs=(df,), recompute=measured.recompute)


def curve_name(settings: Settings, always_score: bool = False, table: str = "summary") -> Column:
    """What to call a row of a table with group keys, such as "boosted, carrier=UA"."""
    values = (F.coalesce(F.col(key).cast("string"), F.lit("null")) for key in group_keys(settings))
    pairs = (F.concat(F.lit(f"{name}="), value) for name, value in zip(settings.group_by, values, strict=True))
    parts = [F.col("score_column")] if always_score or len(settings.models) > 1 or not settings.group_by else []
    if "class" in own_keys(table, settings):
        parts.append(F.concat(F.lit("class="), F.col("class")))
    if settings.group_by:
        parts.append(F.when(F.col("is_overall"), "overall").otherwise(F.concat_ws(", ", *pairs)))
    return F.concat_ws(", ", *parts).alias("name")
