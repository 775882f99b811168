"""Tallies: the counts of a set of observations. A histogram has one per bucket, a census one per curve."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._settings import Settings
from spark_roc._stages import grid
from spark_roc._stages.observations import has_weight

_EXTREMES = {"lowest": F.min, "highest": F.max, "marks": F.bit_or}
# Without weights these equal `pos` and `neg`, and are not worth a scan's time.
_WEIGHTED_ONLY = {"pos_rows": "pos", "neg_rows": "neg", "pos_squares": "pos", "neg_squares": "neg"}
_COUNTS = ("rows", "rows_dropped", "pos", "neg", *_WEIGHTED_ONLY)


def tally(observations: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    is_valid, rows = F.col("score").isNotNull(), F.count("score")
    threshold = F.when(has_weight(settings.weighted), F.col("score"))
    counts = {"rows": rows, "rows_dropped": F.count(F.lit(1)) - rows, "marks": F.bit_or("marks")}
    counts |= {"lowest": F.min(threshold), "highest": F.max(threshold)}
    for side in ("pos", "neg"):
        weight = F.when(is_valid, F.col(side)).otherwise(0.0)
        counts[side] = F.sum(weight)
        if settings.weighted:
            counts[f"{side}_rows"] = F.count_if(weight > 0).cast("double")
            counts[f"{side}_squares"] = F.sum(weight * weight)
    if not settings.weighted:
        counts["neg"] = rows - counts["pos"]  # one sum less for every row
    return observations.groupBy(*keys).agg(*(count.alias(name) for name, count in counts.items()))


def histogram(observations: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    """Rows that make no threshold, being invalid or weightless, are tallied under the bucket -1."""
    bucket = F.when(has_weight(settings.weighted), grid.bucket(F.col("score"))).otherwise(-1)
    return tally(observations.withColumn("bucket", bucket), [*keys, "bucket"], settings)


def combine(tallies: DataFrame, keys: list[str], *more: Column) -> DataFrame:
    merges = [
        _EXTREMES.get(name, F.sum)(name).alias(name) for name in tallies.columns if name in (*_EXTREMES, *_COUNTS)
    ]
    return tallies.groupBy(*keys).agg(*merges, *more)


def completed(tallies: DataFrame) -> DataFrame:
    """With the columns that only weighted tallies count."""
    if "pos_rows" in tallies.columns:
        return tallies
    return tallies.withColumns({name: F.col(same) for name, same in _WEIGHTED_ONLY.items()})


def is_mixed() -> Column:
    """Whether a tally holds more than one distinct score."""
    return F.col("lowest") < F.col("highest")
