"""Small extracts of a result. However many groups it has, what reaches the driver is capped."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.sql import OPS
from spark_roc._metrics.reduction import cell
from spark_roc._result import Result
from spark_roc._settings import Settings
from spark_roc._stages import series, tables
from spark_roc._stages.holding import LOSSLESS_JSON

MOST_CURVES = 8
_DRAWN_CELLS = 1500


@dataclass(frozen=True)
class Curve:
    summary: dict[str, Any]  # with `name`
    points: pd.DataFrame  # in the order of the sweep


def curve_name(settings: Settings, always_score: bool = False) -> Column:
    """What to call a row of a table from `named_table`, such as "boosted, carrier=UA"."""
    values = (F.coalesce(F.col(key).cast("string"), F.lit("null")) for key in series.group_keys(settings))
    pairs = (F.concat(F.lit(f"{name}="), value) for name, value in zip(settings.group_by, values, strict=True))
    parts = [F.col("score_column")] if always_score or len(settings.score) > 1 or not settings.group_by else []
    if settings.group_by:
        parts.append(F.when(F.col("is_overall"), "overall").otherwise(F.concat_ws(", ", *pairs)))
    return F.concat_ws(", ", *parts).alias("name")


def named_table(result: Result, name: str) -> DataFrame:
    """A result table with its group columns under internal names, `name`, and `curve_id`, which is unique."""
    settings = result.settings
    table = tables.with_group_keys(result.table(name), settings)
    identity = F.to_json(F.struct(*series.group_keys(settings), "is_overall", "score_column"), LOSSLESS_JSON)
    return table.select("*", curve_name(settings), identity.alias("curve_id"))


def in_reading_order(settings: Settings) -> list[Column]:
    return [F.desc("is_overall"), *map(F.col, series.group_keys(settings)), series.from_names(settings)]


def largest_first(settings: Settings) -> list[Column]:
    return [F.desc("is_overall"), F.desc("rows"), *in_reading_order(settings)]


def records(table: DataFrame, settings: Settings) -> list[dict[str, Any]]:
    """The rows of a table that is already limited. Group values stay in Spark; `name` stands for them."""
    return [row.asDict() for row in table.drop(*series.group_keys(settings)).collect()]


def main_curves(result: Result) -> list[Curve]:
    """The overall curves, then those of the largest groups."""
    settings = result.settings
    defined = named_table(result, "summary").where(F.col("auc").isNotNull())
    chosen = records(defined.orderBy(*largest_first(settings)).limit(MOST_CURVES), settings)
    points = named_table(result, "curve").where(F.col("curve_id").isin([row["curve_id"] for row in chosen]))
    # A whole curve may have billions of points. The first and last of each cell draw the same line.
    point = F.struct("tp", "fp", *(name for name in tables.COLUMNS["curve"] if name not in ("tp", "fp")))
    cells = points.groupBy("curve_id", cell(OPS, F.col("tpr"), F.col("fpr"), _DRAWN_CELLS))
    ends = cells.agg(F.array_distinct(F.array(F.min(point), F.max(point))).alias("ends"))
    drawn = ends.select("curve_id", F.inline("ends"))
    frame = pd.DataFrame(drawn.collect(), columns=drawn.columns).astype(dict.fromkeys(drawn.columns[1:], float))
    by_curve = dict(iter(frame.sort_values(["tp", "fp"]).groupby("curve_id")))
    return [Curve(row, by_curve[row["curve_id"]]) for row in chosen if row["curve_id"] in by_curve]
