"""From the engines' segments to one row per curve: its sums, its thinned points and its best threshold per rule."""

import math

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines import sql
from spark_roc._metrics import delong
from spark_roc._metrics.reduction import POINT, Reduction
from spark_roc._metrics.sweep import Sweep, agrees
from spark_roc._stages import tallies
from spark_roc._stages.holding import unchanged

_FROM_CENSUS = ("rows", "rows_dropped", "pos_rows", "neg_rows", "lowest", "highest")


def combine_segments(
    segments: DataFrame, census: DataFrame, keys: list[str], reduction: Reduction, sign: Column
) -> DataFrame:
    # The census rides along as one more row per curve, which spares a join and finds curves that came or went.
    counted = tallies.completed(census).select(
        *keys, *_FROM_CENSUS, F.col("pos").alias("census_pos"), F.col("neg").alias("census_neg")
    )
    rows = _with_neighbours(segments.unionByName(counted, allowMissingColumns=True), keys, reduction)

    totals = {name: F.max(name) for name in (*_FROM_CENSUS, "census_pos", "census_neg")}
    totals |= {name: F.coalesce(F.max(name), F.lit(0.0)) for name in ("positives", "negatives")}
    sums = ["pos", "neg", "wins", "losses", "unsure_pairs", "thresholds", "precision_sum", "partial_area"]
    totals |= {name: F.coalesce(F.sum(name), F.lit(0.0)) for name in sums if name in segments.columns}
    if reduction.statistics:
        totals |= {"separation": F.max("separation"), **_squared_errors()}
    if reduction.points:
        totals["points"] = F.sort_array(F.flatten(F.collect_list(_kept_points(reduction.points))), asc=False)
    for position, rule in enumerate(reduction.rules):
        point = (F.col(f"best{position}_{name}") for name in POINT)
        totals[f"best{position}"] = F.max(sql.candidate(rule, F.col(f"best{position}_key"), *point))
    curves = rows.groupBy(*keys).agg(*(total.alias(name) for name, total in totals.items()))

    as_counted = F.col("rows").isNotNull()
    for side in ("pos", "neg"):
        as_counted &= agrees(F.col(side), F.col(f"census_{side}"), reduction.weighted)
    checked = curves.where(unchanged(as_counted)).drop("pos", "neg", "census_pos", "census_neg")
    return checked.withColumns(_best_with_origin(reduction, sign)) if reduction.rules else checked


def _with_neighbours(rows: DataFrame, keys: list[str], reduction: Reduction) -> DataFrame:
    in_order = Window.partitionBy(*keys).orderBy(F.desc_nulls_last("first_score"))
    whole = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    added = {}
    if reduction.statistics:
        added["curve_losses"] = F.sum("losses").over(whole)
    if reduction.points:
        added["curve_thresholds"] = F.sum("thresholds").over(whole)
        added["cell_before"] = F.lag("cell", 1, 0.0).over(in_order)
        added["cell_after"] = F.lead("cell").over(in_order)
    return rows.withColumns(added) if added else rows


def _squared_errors() -> dict[str, Column]:
    """Moves each segment's moments from its range's end to the mean placement of the curve."""
    losses, positives = F.col("curve_losses"), F.col("positives")
    centres = {
        "pos": F.try_divide(losses, positives) - F.col("fp_above"),
        "neg": F.try_divide(losses, F.col("negatives")) - (positives - F.col("tp_end")),
    }
    return {f"{side}_errors": F.sum(delong.squared_errors(side, centre)) for side, centre in centres.items()}


def _kept_points(most: int) -> Column:
    """The points that a segment gives to the thinned curve, each as [score, tp, fp].

    A step into a new cell keeps its end. A step over a whole cell keeps its start too, and the skipped cell pays for
    that. With the origin and the last point this makes at most `most`, however the curve was cut into ranges.
    """
    first, last = (F.array(*(f"{end}_{name}" for name in POINT)) for end in ("first", "last"))
    cell, is_single = F.col("cell"), F.col("thresholds") == 1
    keeps_first = (cell != F.col("cell_before")) | (F.col("curve_thresholds") < most)
    keeps_last = F.col("cell_after").isNull() | (F.col("cell_after") - cell > 1)
    return (
        F.when(cell.isNull(), None)
        .when(keeps_first & keeps_last & ~is_single, F.array(first, last))
        .when(keeps_first, F.array(first))
        .when(keeps_last, F.array(last))
    )


def _best_with_origin(reduction: Reduction, sign: Column) -> dict[str, Column]:
    """Flagging nothing is a candidate too, and no range holds it."""
    zero, top = F.lit(0.0), F.lit(math.inf)
    origin = Sweep(
        sql.OPS,
        score=top,
        sign=sign,
        positives=F.col("positives"),
        negatives=F.col("negatives"),
        **dict.fromkeys(("pos", "neg", "pos_mass", "neg_mass", "tp", "fp", "fp_above", "tp_end"), zero),
    )
    return {
        f"best{position}": F.greatest(
            F.col(f"best{position}"), sql.candidate(rule, rule.key(origin, reduction.weighted), top, zero, zero)
        )
        for position, rule in enumerate(reduction.rules)
    }
