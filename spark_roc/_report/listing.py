"""Which curves the page holds, and all that it knows of each."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._config.messages import shorten_text
from spark_roc._report import extract
from spark_roc._report.extract import MAX_CURVES, Row
from spark_roc._report.trend import Axis, name_series
from spark_roc._results.result import Result, name_curve

MAX_LISTED, LARGEST, WEAKEST, MAX_AVERAGES = 3000, 300, 300, 64
# These keep the page under 10 MB, of which Plotly takes half.
_POINTS, _TABLE_ROWS = 70_000, 9_000
_HEADLINE_CELLS, _MAX_CELLS = 1500, 150


class Quartiles(NamedTuple):
    series: str
    curves: int
    aucs: list[float]


class Spread(NamedTuple):
    """Of all the curves that are no headlines, listed or not."""

    curves: int
    undefined: int
    quartiles: list[Quartiles]  # of the largest series


@dataclass(frozen=True)
class ListedCurve:
    summary: Row  # with `name`, `series` and `is_headline`
    points: pd.DataFrame | None
    tables: dict[str, list[Row]]

    def row(self, table: str) -> Row | None:
        return next(iter(self.tables[table]), None)


@dataclass(frozen=True)
class Listing:
    """Headlines are the curves of all rows: pooled or ungrouped, and of the latest day if there are many."""

    curves: list[ListedCurve]  # the headlines first
    headline_count: int
    spread: Spread
    averages: list[Row]
    rules: tuple[str, ...]  # those that every curve has
    has_all_bands: bool
    vanished: int  # curves with an AUC in the reference alone

    @property
    def headlines(self) -> list[ListedCurve]:
        return [curve for curve in self.curves if curve.summary["is_headline"]]

    @property
    def others(self) -> list[ListedCurve]:
        return [curve for curve in self.curves if not curve.summary["is_headline"]]

    @property
    def left_out(self) -> int:
        return self.headline_count + self.spread.curves - len(self.curves)


def build_listing(result: Result, axis: Axis | None) -> Listing:
    settings = result.settings
    is_headline = F.col("is_overall") if settings.groups else F.lit(True)
    if axis is not None and axis.is_tag:
        times = [tag.value for run in result.runs if not run.is_empty for tag in run.tags if tag.name == axis.name]
        is_headline &= F.col(axis.key).eqNullSafe(F.lit(max(map(str, times), default=None)).cast(axis.type))
    summary = extract.name_curves(result, "summary").select(
        "*", name_series(result, axis), is_headline.alias("is_headline")
    )
    summary = summary.withColumn("name", F.when(is_headline, name_curve(settings, True)).otherwise(F.col("name")))
    others = ~F.col("is_headline")
    counts = F.count_if("is_headline"), F.count_if(others), F.count_if(others & F.col("auc").isNull())
    headline_count, other_count, undefined = summary.agg(*counts).collect()[0]
    spread = Spread(
        other_count, undefined, _compute_quartiles(summary.where(others)) if other_count > undefined else []
    )
    rows = _choose_curves(summary, result, is_whole=headline_count + spread.curves <= MAX_LISTED)

    ids = [row["curve_id"] for row in rows]
    first = ids[: min(headline_count, MAX_CURVES) or 1]
    cells = min(_MAX_CELLS, _POINTS // 2 // max(len(ids), 1))
    points = extract.collect_points(result, {_HEADLINE_CELLS: first, cells: ids}) if "curve" in result.tables else {}
    rules = settings.at[: _TABLE_ROWS // max(len(ids), 1)]
    bands = max(
        own.bands if isinstance(own.bands, int) else len(own.edges) + 1
        for own in (part.settings for part in result.parts)
    )
    has_all_bands = bands * len(ids) <= _TABLE_ROWS
    tables = {name: extract.collect_rows(result, name, ids) for name in ("group_auc", "comparison", "drift")}
    tables["bands"] = extract.collect_rows(result, "bands", ids if has_all_bands else first)
    tables["operating_points"] = extract.collect_rows(result, "operating_points", ids, F.col("rule").isin(list(rules)))
    curves = [
        ListedCurve(row, points.get(own), {name: table.get(own, []) for name, table in tables.items()})
        for row, own in zip(rows, ids, strict=True)
    ]
    averages = []
    if "averages" in result.tables:
        table = extract.name_curves(result, "averages").where(is_headline if headline_count else F.lit(True))
        averages = extract.collect_records(
            table.orderBy(*extract.order_for_reading(settings, "averages")).limit(MAX_AVERAGES), settings
        )
    gone = F.col("auc").isNull() & F.col("reference_auc").isNotNull()
    vanished = extract.name_curves(result, "drift").where(gone).count() if "drift" in result.tables else 0
    return Listing(curves, headline_count, spread, averages, rules, has_all_bands, vanished)


def _compute_quartiles(curves: DataFrame) -> list[Quartiles]:
    # An even number of curves has two middles. Spark's `median` would hold every AUC in one task.
    figures = F.count("auc").alias("curves"), F.percentile_approx("auc", [0.25, 0.5, 0.5 + 1e-9, 0.75], 100_000)
    found = curves.where(F.col("auc").isNotNull()).groupBy("series").agg(*figures)
    largest = found.orderBy(F.desc("curves"), "series").limit(MAX_CURVES).collect()
    return [
        Quartiles(shorten_text(series), count, [low, (middle + other_middle) / 2, high])
        for series, count, (low, middle, other_middle, high) in largest
    ]


def _choose_curves(summary: DataFrame, result: Result, is_whole: bool) -> list[Row]:
    settings = result.settings
    if is_whole:
        in_order = summary.orderBy(F.desc("is_headline"), *extract.order_for_reading(settings))
        rows = extract.collect_records(in_order.limit(MAX_LISTED), settings)
    else:
        # The weakest go by the top of their intervals, or they would only be tiny groups that were unlucky. The order
        # of the ids is a random one, so the rest are a fair sample.
        others, has_width = summary.where(~F.col("is_headline")), F.col("auc_ci_high") > F.col("auc_ci_low")
        parts = (
            summary.where("is_headline").orderBy(*extract.order_for_reading(settings)).limit(MAX_LISTED // 2),
            others.orderBy(*extract.order_by_size(settings)).limit(LARGEST),
            others.orderBy(F.when(has_width, F.col("auc_ci_high")).asc_nulls_last(), F.asc_nulls_last("auc")).limit(
                WEAKEST
            ),
            summary.orderBy("is_headline", "curve_id").limit(MAX_LISTED),
        )
        rows = list(
            {row["curve_id"]: row for part in parts for row in extract.collect_records(part, settings)}.values()
        )
    if rows and not rows[0]["is_headline"]:  # the largest group then stands first
        rows.insert(0, rows.pop(max(range(len(rows)), key=lambda at: (rows[at]["auc"] is not None, rows[at]["rows"]))))
    return rows[:MAX_LISTED]
