"""From all that an engine has measured to the result's tables. This reads only those drafts, never the input."""

from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._engines.formulas import COLUMN, OPS
from spark_roc._engines.publishing import Draft, by_score, published
from spark_roc._metrics.averages import average_columns, class_terms
from spark_roc._metrics.comparison import difference_columns
from spark_roc._metrics.delong import interval_columns
from spark_roc._metrics.sweep import Terms
from spark_roc._model.keys import curve_keys
from spark_roc._model.schema import COLUMNS, MEASURED_COLUMNS, TYPES, in_stored_order, tables_measured
from spark_roc._model.settings import Settings
from spark_roc._rows.unions import union


def assembled(drafts: dict[str, Draft], settings: Settings) -> dict[str, DataFrame]:
    tables = {name: draft for name, draft in drafts.items() if name in COLUMNS}
    if settings.cluster is not None:
        tables |= {
            name: _with_cluster_errors(name, drafts[name], drafts["cluster_errors"], columns, settings)
            for name, columns in _CLUSTERED.items()
            if name in drafts
        }
    if settings.classes:
        tables["averages"] = _averages(drafts["summary"], drafts.get("pooled_classes"), settings)
    return {name: published(name, draft, settings) for name, draft in tables.items()}


def empty_tables(spark: SparkSession, settings: Settings, group_types: list[T.DataType]) -> dict[str, DataFrame]:
    types = zip(curve_keys(settings), (*group_types, T.BooleanType(), T.IntegerType()), strict=True)
    keys = spark.range(0, numPartitions=1).select(*(F.lit(None).cast(kind).alias(key) for key, kind in types))
    names = [name for name in tables_measured(settings) if name in COLUMNS] + ["averages"] * bool(settings.classes)
    return {name: published(name, Draft.of(name, keys, {}, settings, True), settings) for name in names}


_CLUSTERED: dict[str, Callable[[Settings], Terms]] = {
    "summary": lambda settings: {
        "clusters": F.coalesce("clusters", F.lit(0)),
        **interval_columns(OPS, F.col("auc"), F.col("auc_se"), settings),
    },
    "comparison": lambda settings: difference_columns(OPS, F.col("difference"), F.col("difference_se"), settings),
}


def _with_cluster_errors(
    name: str, own: Draft, errors: Draft, columns: Callable[[Settings], Terms], settings: Settings
) -> Draft:
    together = _stacked(own._replace(rows=own.rows.withColumn("is_own", F.lit(True))), errors)
    curve = Window.partitionBy(*curve_keys(settings))
    filled = together.rows.withColumns({each: F.max(each).over(curve) for each in MEASURED_COLUMNS["cluster_errors"]})
    kept = {column: F.col(column) for column in COLUMNS[name]}
    return Draft.of(name, filled.where("is_own"), kept | columns(settings), settings, together.is_collected)


def _averages(summary: Draft, pooled: Draft | None, settings: Settings) -> Draft:
    terms = class_terms(OPS, COLUMN)
    classes = summary.rows.withColumns({name: F.lit(term) for name, term in terms.items()})
    classes = classes.withColumn("score_position", by_score([target.model for target in settings.targets]))
    together = _stacked(summary._replace(rows=classes), *([pooled] if pooled else []))
    # Each pooled figure stands in one row, so its sum is itself.
    sums = (F.sum(name).alias(name) for name in (*terms, *(MEASURED_COLUMNS["pooled_classes"] if pooled else ())))
    entries = []
    for position, average in enumerate(settings.average):
        columns = in_stored_order("averages", average_columns(OPS, COLUMN, average))
        own = (F.lit(value).cast(TYPES[name]).alias(name) for name, value in columns.items())
        entries.append(F.struct(F.lit(position).alias("order"), *own))
    keys = curve_keys(settings)
    return together._replace(rows=together.rows.groupBy(*keys).agg(*sums).select(*keys, F.inline(F.array(*entries))))


def _stacked(*drafts: Draft) -> Draft:
    """Unlike a join, this needs no care for null keys. In one partition it needs no shuffle either."""
    rows, is_collected = union([draft.rows for draft in drafts]), all(draft.is_collected for draft in drafts)
    return Draft(rows.coalesce(1) if is_collected else rows, is_collected)
