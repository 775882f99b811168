"""Placements: for each row, the weight of each class that outscores it."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines.sql.counting import has_weight, observations
from spark_roc._engines.sql.ranges import Plan
from spark_roc._metrics.counts import SIDES, weighted_counts
from spark_roc._metrics.sweep import weight_above
from spark_roc._model.keys import CLUSTER
from spark_roc._rows.observations import ParsedRows

_TOTALS = {"pos": "positives", "neg": "negatives"}


def placed_rows(rows: ParsedRows, plan: Plan) -> DataFrame:
    """Under every target."""
    weighty = observations(rows).where(has_weight(rows.settings))
    return _placed(_collapsed(weighty, plan, [CLUSTER], []), plan, "score", [CLUSTER], "")


def placed_pairs(rows: ParsedRows, plan: Plan, challenger: int) -> DataFrame:
    """Sorted by the baseline and then by the challenger, so that both placements meet on one row without any row id."""
    settings, baseline = rows.settings, rows.settings.target(challenger).class_position
    pairs = observations(rows, [baseline], F.col(f"score{challenger}").alias("other")).where(has_weight(settings))
    squares = {name: term for name, term in weighted_counts(*map(F.col, SIDES)).items() if name.endswith("squares")}
    cluster = [] if settings.cluster is None else [CLUSTER]
    pairs = _collapsed(pairs.withColumns(squares), plan, ["other", *cluster], list(squares))
    by_baseline = _placed(pairs, plan, "score", ["other", *cluster], "baseline_").drop(*_TOTALS.values())
    return _placed(by_baseline.withColumn("score_position", F.lit(challenger)), plan, "other", ["score", *cluster], "")


def _collapsed(rows: DataFrame, plan: Plan, carried: list[str], counts: list[str]) -> DataFrame:
    sums = (F.sum(name).alias(name) for name in (*SIDES, *counts, "checksum"))
    return rows.groupBy(*plan.keys, "score", *carried).agg(*sums) if plan.has_huge_tie else rows


def _placed(rows: DataFrame, plan: Plan, score: str, carried: list[str], prefix: str) -> DataFrame:
    """Adds the placements, and the totals of the row's curve."""
    offsets = ("is_tie", "rows", "tp_above", "fp_above", "tp_end", "fp_end")
    located = plan.joined(plan.located(rows, score), *offsets, *_TOTALS.values())
    # The plan already places the rows of a tie, so a huge one can be spread over many tasks.
    is_tie = F.col("is_tie")
    share = F.when(is_tie, F.pmod(F.hash(*carried), F.floor(F.col("rows") / plan.range_rows) + 1))
    descending = Window.partitionBy(*plan.keys, "range", "share").orderBy(F.desc(score))
    through = descending.rangeBetween(Window.unboundedPreceding, Window.currentRow)
    tied = descending.rangeBetween(Window.currentRow, Window.currentRow)
    whole = descending.rangeBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    added = {}
    for side, count in zip(SIDES, ("tp", "fp"), strict=True):
        start, end = F.coalesce(f"{count}_above", F.lit(0.0)), F.col(f"{count}_end")
        counted = start + weight_above(F.sum(side).over(through), F.sum(side).over(tied))
        added[f"{prefix}{side}_above"] = F.when(is_tie, weight_above(end, end - start)).otherwise(counted)
        added[_TOTALS[side]] = F.coalesce(_TOTALS[side], F.sum(side).over(whole))
    return located.withColumn("share", share).withColumns(added).drop("range", "share", *offsets)
