"""The paired sort of a comparison, by either engine: both placements meet on one row without any row id."""

from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines import arrow, paired_kernels
from spark_roc._engines.packing import PACKED_SCHEMA
from spark_roc._metrics.reduction import SHIFT_SUMS, Reduction, shift_sums
from spark_roc._metrics.sweep import weight_above
from spark_roc._progress import log
from spark_roc._stages.ranges import Plan

_SIDES = ("pos", "neg")


def shifts(pairs: DataFrame, plan: Plan, reduction: Reduction, challenger: int) -> DataFrame:
    """Partial sums of SHIFT_SUMS, under the keys of the baseline's curves."""
    numbered = plan.roster.numbered(pairs)
    if plan.engine == "arrow" and plan.has_huge_tie:
        log.info("engine: sql for the paired sort, because one tied score is too large for a Python worker")
    if plan.engine == "sql" or plan.has_huge_tie:
        return _by_windows(numbered, plan, reduction, challenger)

    packed = arrow.pack(numbered, ["score", "challenger_score"], plan, reduction, paired_kernels.pack_by_baseline)
    repack = partial(paired_kernels.repack_by_challenger, challenger=challenger)
    repacked = arrow.by_range(packed, plan, reduction, repack, PACKED_SCHEMA)
    sums = arrow.finish(
        repacked, plan, reduction, partial(paired_kernels.sum_shifts, challenger=challenger), SHIFT_SUMS
    )
    if plan.roster.is_everyone:
        return sums
    return sums.unionByName(_by_windows(numbered.where(F.col("curve").isNull()), plan, reduction, challenger))


def _by_windows(numbered: DataFrame, plan: Plan, reduction: Reduction, challenger: int) -> DataFrame:
    keys = plan.roster.keys
    rows = numbered.withColumns({f"{side}_mass": reduction.mass(F.col(side)) for side in _SIDES})
    if plan.has_huge_tie:
        weights = [F.sum(name).alias(name) for side in _SIDES for name in (side, f"{side}_mass")]
        rows = rows.groupBy(*keys, "curve", "score", "challenger_score").agg(*weights)
    by_baseline = _placed(rows, plan, "score", other="challenger_score")
    by_both = _placed(by_baseline.withColumn("curve", F.col("curve") + challenger), plan, "challenger_score", "score")
    terms: dict[str, Column] = {}
    for side, rivals in (("pos", "neg"), ("neg", "pos")):
        shift = F.col(f"{rivals}_above_challenger_score") - F.col(f"{rivals}_above_score")
        terms |= shift_sums(side, F.col(side), F.col(f"{side}_mass"), shift)
    return by_both.groupBy(*keys).agg(*(F.sum(term).alias(name) for name, term in terms.items()))


def _placed(rows: DataFrame, plan: Plan, score: str, other: str) -> DataFrame:
    """Adds the weight of each class that outscores the row."""
    offsets = ("is_tie", "rows", "planned_pos", "planned_neg", "tp_above", "fp_above")
    located = plan.with_offsets(plan.located(rows, score), *offsets)
    # The plan already places the rows of a tie, so a huge one can be spread over many tasks.
    is_tie = F.col("is_tie")
    share = F.when(is_tie, F.pmod(F.hash(other), F.floor(F.col("rows") / plan.range_rows) + 1))
    descending = Window.partitionBy(*plan.roster.keys, "range", "share").orderBy(F.desc(score))
    through = descending.rangeBetween(Window.unboundedPreceding, Window.currentRow)
    tied = descending.rangeBetween(Window.currentRow, Window.currentRow)
    above = {}
    for side, offset in (("pos", "tp_above"), ("neg", "fp_above")):
        planned = F.col(f"planned_{side}")
        counted = weight_above(F.sum(side).over(through), F.sum(side).over(tied))
        in_range = F.when(is_tie, weight_above(planned, planned)).otherwise(counted)
        above[f"{side}_above_{score}"] = F.coalesce(offset, F.lit(0.0)) + in_range
    return located.withColumn("share", share).withColumns(above).drop("range", "share", *offsets)
