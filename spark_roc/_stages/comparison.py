"""The paired DeLong test of each challenger against the baseline."""

import math

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines import paired
from spark_roc._metrics import delong, figures
from spark_roc._metrics.reduction import SHIFT_SUMS, Reduction
from spark_roc._metrics.sweep import DRIFT, agrees
from spark_roc._settings import Settings
from spark_roc._stages import series
from spark_roc._stages.holding import unchanged
from spark_roc._stages.observations import ParsedRows
from spark_roc._stages.ranges import Plan
from spark_roc._stages.unions import union

_CROSS_CHECK = 1e-9


def compare_scores(rows: ParsedRows, plan: Plan, reduction: Reduction, curves: DataFrame) -> DataFrame:
    settings, keys = rows.settings, plan.roster.keys
    shifts = [
        paired.shifts(rows.pairs(challenger), plan, reduction, challenger).withColumn(
            "series", F.col("series") + challenger
        )
        for challenger in range(1, len(settings.score))
    ]
    known = _with_baseline(curves, settings)
    together = union([known, *shifts])
    sums = together.groupBy(*keys).agg(
        *(F.max(name).alias(name) for name in known.columns if name not in keys),
        *(F.coalesce(F.sum(name), F.lit(0.0)).alias(name) for name in SHIFT_SUMS),
    )
    return _test(_cross_checked(sums, settings), settings)


def _with_baseline(curves: DataFrame, settings: Settings) -> DataFrame:
    is_baseline = F.col("series") % len(settings.score) == 0
    group = Window.partitionBy(*series.group_keys(settings), series.is_overall(settings))
    whole = group.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    return curves.select(
        *series.curve_keys(settings),
        *("positives", "negatives", "pos_rows", "neg_rows"),
        figures.auc().alias("auc"),
        F.max(F.when(is_baseline, figures.auc())).over(whole).alias("baseline_auc"),
    ).where(~is_baseline)


def _cross_checked(sums: DataFrame, settings: Settings) -> DataFrame:
    """Each class's mean shift must be the difference that the two curves gave, in their own read of the input."""
    pairs, difference = F.col("positives") * F.col("negatives"), F.col("auc") - F.col("baseline_auc")
    holds = agrees(F.col("pos"), F.col("positives"), settings.weighted)
    holds &= agrees(F.col("neg"), F.col("negatives"), settings.weighted)
    for shift in (-F.col("pos_shift"), F.col("neg_shift")):
        holds &= ~figures.is_defined() | (F.abs(shift - difference * pairs) <= pairs * _CROSS_CHECK)
    return sums.where(unchanged(holds))


def _test(sums: DataFrame, settings: Settings) -> DataFrame:
    drift = DRIFT if settings.weighted else 0.0
    errors = {}
    for side, rivals in (("pos", "negatives"), ("neg", "positives")):
        spread = delong.squared_errors(side, F.try_divide(F.col(f"{side}_shift"), F.col(side)))
        is_real = spread > F.col(f"{side}_m0") * F.pow(F.col(rivals) * drift, 2)
        errors[f"{side}_errors"] = F.when(is_real, spread).otherwise(0.0)
    error = delong.standard_error(sampling=settings.weight_kind == "sampling")
    measured = sums.withColumns(errors).withColumns(
        {
            # Not auc - baseline_auc: past 2^53 pairs, those round differently even for the same ranking.
            "difference": F.try_divide(F.col("neg_shift"), F.col("positives") * F.col("negatives")),
            "difference_se": F.when(F.lit(settings.has_variance), error),
        }
    )
    difference, error = F.col("difference"), F.col("difference_se")
    is_none = (error == 0) & (F.abs(difference) <= drift)
    z = F.when(is_none, 0.0).when(error == 0, difference * math.inf).otherwise(difference / error)
    low, high = delong.interval(F.when(is_none, 0.0).otherwise(difference), error, settings.confidence)
    tested = measured.withColumns({"difference_ci_low": low, "difference_ci_high": high, "z": z})
    return tested.select(
        *series.curve_keys(settings),
        *("auc", "baseline_auc", "difference", "difference_se", "difference_ci_low", "difference_ci_high", "z"),
        delong.two_sided_p(F.col("z")).alias("p_value"),
    )
