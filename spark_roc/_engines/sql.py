"""The window-function engine: a running sum inside each range, plus the range's offset. It needs no Python workers."""

from dataclasses import fields

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spark_roc._metrics.reduction import POINT, RANGE_FACTS, Reduction
from spark_roc._metrics.rules import Rule
from spark_roc._metrics.sweep import Ops, Sweep, agrees, pinned
from spark_roc._stages import tallies
from spark_roc._stages.holding import unchanged
from spark_roc._stages.ranges import Plan

OPS = Ops(
    where=lambda condition, then, otherwise: F.when(condition, then).otherwise(otherwise),
    least=lambda a, b: F.least(F.lit(a), F.lit(b)),
    greatest=lambda a, b: F.greatest(F.lit(a), F.lit(b)),
    ratio=lambda a, b: F.when(F.lit(b) != 0, a / b).otherwise(0.0),
    floor=lambda value: F.floor(value).cast("double"),
    log1p=F.log1p,
)
CANDIDATE_FIELDS = 1 + 2 * len(POINT)  # a key, then the point twice: to break ties, and as it is


def sweep_tallies(buckets: DataFrame, keys: list[str], reduction: Reduction) -> DataFrame:
    """The counts at each threshold, where each bucket is one. A curve's buckets are few enough for one range."""
    mass = "{}_squares" if reduction.squared_mass else "{}"
    counts = buckets.where(F.col("lowest").isNotNull()).select(
        *keys,
        F.col("lowest").alias("score"),
        "pos",
        "neg",
        *(F.col(mass.format(side)).alias(f"{side}_mass") for side in ("pos", "neg")),
        F.when(tallies.is_mixed(), F.col("pos") * F.col("neg")).otherwise(0.0).alias("unsure_pairs"),
    )
    return _unplanned(_running_sums(counts.withColumn("range", F.lit(0)), keys))


def sweep_rows(rows: DataFrame, keys: list[str], reduction: Reduction, plan: Plan | None) -> DataFrame:
    """The counts at each distinct score. Without a plan, each curve is one range."""
    located = plan.located(plan.roster.numbered(rows)) if plan else rows.withColumn("range", F.lit(0))
    # Not by `series`: where that is a constant, Spark fails to see the partitioning and shuffles again.
    spread_by = [*(key for key in keys if key != "series"), *(["range"] if plan else [])] or keys
    # A huge tie must be added up before it meets in one task. Other ties can wait, which spares a shuffle.
    collapses_first = plan is not None and plan.has_huge_tie
    if not collapses_first:
        located = located.repartition(*spread_by)
    counts = located.groupBy(*keys, "range", "score").agg(
        *(F.sum(side).alias(side) for side in ("pos", "neg")),
        *(F.sum(reduction.mass(F.col(side))).alias(f"{side}_mass") for side in ("pos", "neg")),
        F.lit(0.0).alias("unsure_pairs"),
    )
    if plan is None:
        return _unplanned(_running_sums(counts, keys))
    # Spark radix-sorts by one key several times as fast as it sorts by two, and leaves the window little to reorder.
    presorted = (counts.repartition(*spread_by) if collapses_first else counts).sortWithinPartitions(F.desc("score"))
    return _planned(_running_sums(presorted, keys), plan, reduction.weighted)


def reduce_sweep(swept: DataFrame, keys: list[str], reduction: Reduction, sign: Column) -> DataFrame:
    """One row per segment. The rows are already partitioned by range, so nothing is shuffled or sorted again."""
    named = {field.name: F.col(field.name) for field in fields(Sweep) if field.name not in ("ops", "sign")}
    at = Sweep(OPS, sign=sign, **named)
    totals = {name: F.sum(term) for name, term in reduction.sums(at).items()}
    totals |= {name: F.max(term) for name, term in reduction.maxima(at).items()}
    totals |= {name: F.max(name) for name in RANGE_FACTS}
    totals |= {"thresholds": F.count("score").cast("double"), "unsure_pairs": F.sum("unsure_pairs")}
    totals["first_score"] = F.max("score")

    segment = [F.col(key) for key in (*keys, "range")]
    if reduction.points:
        may_be_whole = F.col("known_thresholds") < reduction.points
        segment += [reduction.cell(at).alias("cell"), F.when(may_be_whole, F.col("score")).alias("alone")]
        totals |= {"first_tp": F.min("tp"), "first_fp": F.min("fp")}
        totals |= {"last_score": F.min("score"), "last_tp": F.max("tp"), "last_fp": F.max("fp")}

    whole_range = _descending(keys).rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    best = {}
    for position, rule in enumerate(reduction.rules):
        # Found by a window, because aggregating structs would make Spark sort the rows a second time.
        ranked = candidate(rule, rule.key(at, reduction.weighted), at.score, at.tp, at.fp)
        best[f"best{position}"] = F.max(ranked).over(whole_range)
        totals |= {f"best{position}_{name}": F.max(f"best{position}.{name}") for name in ("key", *POINT)}

    segments = (swept.withColumns(best) if best else swept).groupBy(*segment)
    return segments.agg(*(total.alias(name) for name, total in totals.items())).drop("range", "alone")


def candidate(rule: Rule, key: Column, score: Column, tp: Column, fp: Column) -> Column:
    """A threshold as a struct that is greatest for the one the rule picks."""
    depth = [tp, fp, -score] if rule.prefers_lowest else [-tp, -fp, score]
    tie_breaks = [value.alias(f"tie_break{position}") for position, value in enumerate(depth)]
    return F.struct(key.alias("key"), *tie_breaks, score.alias("score"), tp.alias("tp"), fp.alias("fp"))


def _descending(keys: list[str]) -> WindowSpec:
    return Window.partitionBy(*keys, "range").orderBy(F.desc("score"))


def _running_sums(counts: DataFrame, keys: list[str]) -> DataFrame:
    so_far = _descending(keys).rowsBetween(Window.unboundedPreceding, Window.currentRow)
    whole = _descending(keys).rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    return counts.withColumns(
        {
            "running_pos": F.sum("pos").over(so_far),
            "running_neg": F.sum("neg").over(so_far),
            "range_pos": F.sum("pos").over(whole),
            "range_neg": F.sum("neg").over(whole),
            "range_thresholds": F.count("score").over(whole),
        }
    )


def _unplanned(running: DataFrame) -> DataFrame:
    return running.withColumns(
        {
            "tp": F.col("running_pos"),
            "fp": F.col("running_neg"),
            "positives": F.col("range_pos"),
            "negatives": F.col("range_neg"),
            "fp_above": F.lit(0.0),
            "tp_end": F.col("range_pos"),
            "known_thresholds": F.col("range_thresholds"),
        }
    )


def _planned(running: DataFrame, plan: Plan, weighted: bool) -> DataFrame:
    zero, pos, neg = F.lit(0.0), F.col("range_pos"), F.col("range_neg")
    outside_the_plan = {"tp_above": zero, "fp_above": zero}
    outside_the_plan |= dict.fromkeys(("planned_pos", "tp_end", "positives"), pos)
    outside_the_plan |= dict.fromkeys(("planned_neg", "fp_end", "negatives"), neg)
    joined = plan.with_offsets(running, *outside_the_plan, "known_thresholds")
    offset = joined.withColumns({name: F.coalesce(name, value) for name, value in outside_the_plan.items()})
    as_planned = agrees(pos, F.col("planned_pos"), weighted) & agrees(neg, F.col("planned_neg"), weighted)
    return offset.where(unchanged(as_planned)).withColumns(
        {
            "tp": pinned(OPS, F.col("running_pos"), pos, F.col("tp_above"), F.col("tp_end")),
            "fp": pinned(OPS, F.col("running_neg"), neg, F.col("fp_above"), F.col("fp_end")),
            "known_thresholds": F.greatest("known_thresholds", "range_thresholds"),
        }
    )
